-- The table that sequences(...).to_sql(db, "sequences") creates. Steps differ in length, which an array cannot hold.
CREATE TABLE sequences (
    id         bigint NOT NULL,
    steps      jsonb NOT NULL,
    size       bigint NOT NULL,
    customers  bigint NOT NULL,
    support    double precision NOT NULL,
    confidence double precision,
    PRIMARY KEY (id)
);
