-- What pairs(min_count=:min_count) computes, in plain SQL, for Postgres and SQLite.
-- Equally common items go by value. For text, fpcore goes by code point: in Postgres add COLLATE "C".
WITH lines AS (
    SELECT DISTINCT order_id, sku FROM order_lines WHERE order_id IS NOT NULL AND sku IS NOT NULL
), items AS (
    SELECT sku, count(*) AS n, row_number() OVER (ORDER BY count(*) DESC, sku) AS rank
    FROM lines GROUP BY sku HAVING count(*) >= :min_count
), ranked AS MATERIALIZED (
    SELECT order_id, rank FROM lines JOIN items USING (sku)
), counted AS (
    SELECT l.rank AS left_rank, r.rank AS right_rank, count(*) AS n
    FROM ranked l JOIN ranked r ON l.order_id = r.order_id AND l.rank > r.rank
    GROUP BY l.rank, r.rank HAVING count(*) >= :min_count
), total AS (
    SELECT count(DISTINCT order_id) AS n FROM order_lines
)
SELECT l.sku AS left_item, r.sku AS right_item, counted.n AS support_count, l.n AS left_count, r.n AS right_count,
    CAST(counted.n AS double precision) / total.n AS support,
    CAST(counted.n AS double precision) / l.n AS confidence,
    CAST(counted.n * total.n AS double precision) / (l.n * r.n) AS lift
FROM counted JOIN items l ON l.rank = left_rank JOIN items r ON r.rank = right_rank CROSS JOIN total
ORDER BY counted.n DESC, left_rank, right_rank;
