-- The table that attach_rates(...).to_sql(db, "attach_rates") creates. Give the items your source's type.
CREATE TABLE attach_rates (
    item          text NOT NULL,
    category      text NOT NULL,
    support_count bigint NOT NULL,
    left_count    bigint NOT NULL,
    right_count   bigint NOT NULL,
    support       double precision NOT NULL,
    confidence    double precision NOT NULL,
    lift          double precision NOT NULL,
    PRIMARY KEY (item, category)
);
