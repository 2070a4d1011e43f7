-- The table that itemsets(...).to_sql(db, "itemsets") creates. Lists are JSON arrays.
CREATE TABLE itemsets (
    id            INTEGER NOT NULL,
    items         TEXT NOT NULL,
    size          INTEGER NOT NULL,
    support_count INTEGER NOT NULL,
    support       REAL NOT NULL,
    PRIMARY KEY (id)
);
