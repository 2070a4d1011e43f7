-- The itemsets that hold :item, commonest first.
SELECT items, support_count FROM itemsets
WHERE :item IN (SELECT value FROM json_each(items)) ORDER BY support_count DESC, size;
