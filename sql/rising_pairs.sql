-- The pairs whose support rose most from the month :earlier to the month :later, for Postgres and SQLite.
-- Fill the table with pairs(orient="value", ...).to_sql(db, "pair_history", partition={"month": ...}).
-- A pair that is absent from a month was below that month's threshold, not at zero: its rise is unknown.
-- Baskets.compare() counts each pair in both periods, and tests the change: see docs/analysis.md.
SELECT later.left_item, later.right_item, earlier.support AS earlier_support, later.support AS later_support,
    later.support - earlier.support AS rise,
    CASE WHEN earlier.support IS NULL THEN 'was below the threshold' ELSE 'rose' END AS trend
FROM pair_history later
LEFT JOIN pair_history earlier
    ON earlier.month = :earlier AND earlier.left_item = later.left_item AND earlier.right_item = later.right_item
WHERE later.month = :later AND (earlier.support IS NULL OR later.support > earlier.support)
ORDER BY rise DESC NULLS LAST, later.support DESC, later.left_item, later.right_item;
