-- The table that compare(...).to_sql(db, "comparison") creates. Give the items your source's type.
CREATE TABLE comparison (
    left_item            text NOT NULL,
    right_item           text NOT NULL,
    support_count        bigint NOT NULL,
    support_count_before bigint NOT NULL,
    adjusted_lift        double precision,
    adjusted_lift_before double precision,
    q_value              double precision NOT NULL,
    PRIMARY KEY (left_item, right_item)
);
