-- The table that compare(...).to_sql(db, "comparison") creates. Give the items your source's type.
CREATE TABLE comparison (
    left_item            TEXT NOT NULL,
    right_item           TEXT NOT NULL,
    support_count        INTEGER NOT NULL,
    support_count_before INTEGER NOT NULL,
    adjusted_lift        REAL,
    adjusted_lift_before REAL,
    q_value              REAL NOT NULL,
    PRIMARY KEY (left_item, right_item)
) WITHOUT ROWID;
