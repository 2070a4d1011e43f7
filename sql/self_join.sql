-- What pairs(min_count=:min_count) computes, in plain SQL, for Postgres and SQLite. Run it on one connection.
-- Repeats and rare items go first, and the join runs on small integers.
-- Equally common items go by value. For text, fpcore goes by code point: in Postgres add COLLATE "C".
CREATE TEMPORARY TABLE distinct_lines AS
SELECT DISTINCT order_id, sku FROM order_lines WHERE order_id IS NOT NULL AND sku IS NOT NULL;

CREATE TEMPORARY TABLE items AS
SELECT sku, count(*) AS n, row_number() OVER (ORDER BY count(*) DESC, sku) AS rank
FROM distinct_lines GROUP BY sku HAVING count(*) >= :min_count;

CREATE UNIQUE INDEX items_by_sku ON items (sku);
CREATE UNIQUE INDEX items_by_rank ON items (rank);

CREATE TEMPORARY TABLE ranked AS
SELECT dense_rank() OVER (ORDER BY order_id) AS basket, rank FROM distinct_lines JOIN items USING (sku);

CREATE INDEX ranked_by_basket ON ranked (basket, rank);
ANALYZE ranked;

WITH counted AS MATERIALIZED (
    SELECT l.rank AS left_rank, r.rank AS right_rank, count(*) AS n
    FROM ranked l JOIN ranked r ON l.basket = r.basket AND l.rank > r.rank
    GROUP BY l.rank, r.rank HAVING count(*) >= :min_count
), total AS (
    SELECT count(DISTINCT order_id) AS n FROM order_lines
)
SELECT l.sku AS left_item, r.sku AS right_item, counted.n AS support_count, l.n AS left_count, r.n AS right_count,
    CAST(counted.n AS double precision) / total.n AS support,
    CAST(counted.n AS double precision) / l.n AS confidence,
    CAST(counted.n * total.n AS double precision) / (l.n * r.n) AS lift
FROM total CROSS JOIN counted JOIN items l ON l.rank = left_rank JOIN items r ON r.rank = right_rank
ORDER BY counted.n DESC, left_rank, right_rank;
