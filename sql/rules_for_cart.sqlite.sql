-- The rules that fire for :cart, a JSON array, and suggest something that is not in it yet.
WITH cart AS (SELECT value FROM json_each(:cart))
SELECT left_items, right_items, confidence, lift
FROM rules
WHERE NOT EXISTS (SELECT 1 FROM json_each(left_items) WHERE value NOT IN cart)
    AND EXISTS (SELECT 1 FROM json_each(right_items) WHERE value NOT IN cart)
ORDER BY confidence DESC, support_count DESC, id;
