-- The table that attach_rates(...).to_sql(db, "attach_rates") creates. Give the items your source's type.
CREATE TABLE attach_rates (
    item          TEXT NOT NULL,
    category      TEXT NOT NULL,
    support_count INTEGER NOT NULL,
    left_count    INTEGER NOT NULL,
    right_count   INTEGER NOT NULL,
    support       REAL NOT NULL,
    confidence    REAL NOT NULL,
    lift          REAL NOT NULL,
    PRIMARY KEY (item, category)
) WITHOUT ROWID;
