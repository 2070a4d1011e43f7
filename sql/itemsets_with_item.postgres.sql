-- The itemsets that hold :item, commonest first.
SELECT items, support_count FROM itemsets WHERE :item = ANY (items) ORDER BY support_count DESC, size;
