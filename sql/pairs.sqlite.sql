-- The table that pairs(...).to_sql(db, "item_pairs") creates. Give the items your source's type.
CREATE TABLE item_pairs (
    left_item     TEXT NOT NULL,
    right_item    TEXT NOT NULL,
    support_count INTEGER NOT NULL,
    left_count    INTEGER NOT NULL,
    right_count   INTEGER NOT NULL,
    support       REAL NOT NULL,
    confidence    REAL NOT NULL,
    lift          REAL NOT NULL,
    PRIMARY KEY (left_item, right_item)
) WITHOUT ROWID;
