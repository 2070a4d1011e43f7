-- The table that evaluate(...).to_sql(db, "hit_rates") creates.
CREATE TABLE hit_rates (
    task         TEXT NOT NULL,
    hit_rate     REAL NOT NULL,
    low          REAL NOT NULL,
    high         REAL NOT NULL,
    best_sellers REAL NOT NULL,
    coverage     REAL NOT NULL,
    baskets      INTEGER NOT NULL,
    PRIMARY KEY (task)
);
