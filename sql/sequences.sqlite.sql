-- The table that sequences(...).to_sql(db, "sequences") creates. Steps are JSON arrays of arrays.
CREATE TABLE sequences (
    id         INTEGER NOT NULL,
    steps      TEXT NOT NULL,
    size       INTEGER NOT NULL,
    customers  INTEGER NOT NULL,
    support    REAL NOT NULL,
    confidence REAL,
    PRIMARY KEY (id)
);
