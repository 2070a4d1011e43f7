-- The table that avoided_pairs(...).to_sql(db, "avoided_pairs") creates. Give the items your source's type.
CREATE TABLE avoided_pairs (
    left_item      TEXT NOT NULL,
    right_item     TEXT NOT NULL,
    support_count  INTEGER NOT NULL,
    left_count     INTEGER NOT NULL,
    right_count    INTEGER NOT NULL,
    expected_count REAL NOT NULL,
    adjusted_lift  REAL NOT NULL,
    q_value        REAL NOT NULL,
    PRIMARY KEY (left_item, right_item)
) WITHOUT ROWID;
