-- The table that followed_by(...).to_sql(db, "bought_next") creates. Give the items your source's type.
CREATE TABLE bought_next (
    left_item         TEXT NOT NULL,
    right_item        TEXT NOT NULL,
    customers         INTEGER NOT NULL,
    left_customers    INTEGER NOT NULL,
    confidence        REAL NOT NULL,
    reverse_customers INTEGER NOT NULL,
    median_days       REAL NOT NULL,
    adjusted_lift     REAL NOT NULL,
    q_value           REAL NOT NULL,
    PRIMARY KEY (left_item, right_item)
) WITHOUT ROWID;
