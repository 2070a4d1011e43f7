-- The table that rules(...).to_sql(db, "rules") creates. Give the items your source's type.
CREATE TABLE rules (
    id            bigint NOT NULL,
    left_items    text[] NOT NULL,
    right_items   text[] NOT NULL,
    support_count bigint NOT NULL,
    left_count    bigint NOT NULL,
    right_count   bigint NOT NULL,
    support       double precision NOT NULL,
    confidence    double precision NOT NULL,
    lift          double precision NOT NULL,
    PRIMARY KEY (id)
);
