-- The table that followed_by(...).to_sql(db, "bought_next") creates. Give the items your source's type.
CREATE TABLE bought_next (
    left_item         text NOT NULL,
    right_item        text NOT NULL,
    customers         bigint NOT NULL,
    left_customers    bigint NOT NULL,
    confidence        double precision NOT NULL,
    reverse_customers bigint NOT NULL,
    median_days       double precision NOT NULL,
    adjusted_lift     double precision NOT NULL,
    q_value           double precision NOT NULL,
    PRIMARY KEY (left_item, right_item)
);
