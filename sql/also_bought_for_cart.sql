-- Five offers for a live cart, for Postgres and SQLite. cart_lines stands for your own table of cart_id and sku.
-- It adds up the scores as recommend() does, and the best sellers of filled rows come last.
WITH cart AS (SELECT sku FROM cart_lines WHERE cart_id = :cart)
SELECT right_item, sum(score) AS total
FROM also_bought
WHERE left_item IN (SELECT sku FROM cart) AND right_item NOT IN (SELECT sku FROM cart)
GROUP BY right_item
ORDER BY total DESC, min("rank"), right_item
LIMIT 5;
