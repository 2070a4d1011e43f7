-- A product page's list for :item, best first, from a table of whole lists. It reads one row by the primary key.
SELECT items, scores
FROM also_bought_lists
WHERE left_item = :item;
