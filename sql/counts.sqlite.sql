-- The table that count(...).to_sql(db, "counts") creates. Lists are JSON arrays.
CREATE TABLE counts (
    id            INTEGER NOT NULL,
    items         TEXT NOT NULL,
    size          INTEGER NOT NULL,
    support_count INTEGER NOT NULL,
    support       REAL NOT NULL,
    PRIMARY KEY (id)
);
