-- The table that evaluate(...).to_sql(db, "hit_rates") creates.
CREATE TABLE hit_rates (
    task         text NOT NULL,
    hit_rate     double precision NOT NULL,
    low          double precision NOT NULL,
    high         double precision NOT NULL,
    best_sellers double precision NOT NULL,
    coverage     double precision NOT NULL,
    baskets      bigint NOT NULL,
    PRIMARY KEY (task)
);
