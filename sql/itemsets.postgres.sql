-- The table that itemsets(...).to_sql(db, "itemsets") creates. Give the items your source's type.
CREATE TABLE itemsets (
    id            bigint NOT NULL,
    items         text[] NOT NULL,
    size          bigint NOT NULL,
    support_count bigint NOT NULL,
    support       double precision NOT NULL,
    PRIMARY KEY (id)
);
