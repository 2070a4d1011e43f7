-- The table that count(...).to_sql(db, "counts") creates. Give the items your source's type.
CREATE TABLE counts (
    id            bigint NOT NULL,
    items         text[] NOT NULL,
    size          bigint NOT NULL,
    support_count bigint NOT NULL,
    support       double precision NOT NULL,
    PRIMARY KEY (id)
);
