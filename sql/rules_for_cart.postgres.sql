-- The rules that fire for :cart, an array, and suggest something that is not in it yet.
SELECT left_items, right_items, confidence, lift
FROM rules
WHERE left_items <@ CAST(:cart AS text[]) AND NOT right_items <@ CAST(:cart AS text[])
ORDER BY confidence DESC, support_count DESC, id;
