-- The ten commonest partners of :item, for Postgres and SQLite. Each pair is stored once, so look on both sides.
-- A table made with per_item= needs only: WHERE left_item = :item ORDER BY rank.
SELECT right_item AS partner, support_count, confidence, lift
FROM item_pairs WHERE left_item = :item
UNION ALL
SELECT left_item, support_count, CAST(support_count AS double precision) / right_count, lift
FROM item_pairs WHERE right_item = :item
ORDER BY support_count DESC, partner
LIMIT 10;
