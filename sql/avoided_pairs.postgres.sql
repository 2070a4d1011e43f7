-- The table that avoided_pairs(...).to_sql(db, "avoided_pairs") creates. Give the items your source's type.
CREATE TABLE avoided_pairs (
    left_item      text NOT NULL,
    right_item     text NOT NULL,
    support_count  bigint NOT NULL,
    left_count     bigint NOT NULL,
    right_count    bigint NOT NULL,
    expected_count double precision NOT NULL,
    adjusted_lift  double precision NOT NULL,
    q_value        double precision NOT NULL,
    PRIMARY KEY (left_item, right_item)
);
