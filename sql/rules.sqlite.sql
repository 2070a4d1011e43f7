-- The table that rules(...).to_sql(db, "rules") creates. Lists are JSON arrays.
CREATE TABLE rules (
    id            INTEGER NOT NULL,
    left_items    TEXT NOT NULL,
    right_items   TEXT NOT NULL,
    support_count INTEGER NOT NULL,
    left_count    INTEGER NOT NULL,
    right_count   INTEGER NOT NULL,
    support       REAL NOT NULL,
    confidence    REAL NOT NULL,
    lift          REAL NOT NULL,
    PRIMARY KEY (id)
);
