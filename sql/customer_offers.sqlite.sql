-- The table that customer_offers(...).to_sql(db, "customer_offers") creates. Keys and items keep their source's types.
CREATE TABLE customer_offers (
    customer     INTEGER NOT NULL,
    "rank"       INTEGER NOT NULL,
    item         TEXT NOT NULL,
    probability  REAL,
    times_bought INTEGER NOT NULL,
    days_since   REAL,
    because      TEXT,
    PRIMARY KEY (customer, "rank")
) WITHOUT ROWID;
