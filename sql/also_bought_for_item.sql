-- A product page's list for :item, for Postgres and SQLite. It reads one short range of the primary key.
SELECT right_item, filled
FROM also_bought
WHERE left_item = :item
ORDER BY "rank";
