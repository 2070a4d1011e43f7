-- The table that customer_offers(...).to_sql(db, "customer_offers") creates. Keys and items keep their source's types.
CREATE TABLE customer_offers (
    customer     bigint NOT NULL,
    "rank"       bigint NOT NULL,
    item         text NOT NULL,
    probability  double precision,
    times_bought bigint NOT NULL,
    days_since   double precision,
    because      text,
    PRIMARY KEY (customer, "rank")
);
