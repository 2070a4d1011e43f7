-- The table that pairs(...).to_sql(db, "item_pairs") creates. Give the items your source's type.
CREATE TABLE item_pairs (
    left_item     text NOT NULL,
    right_item    text NOT NULL,
    support_count bigint NOT NULL,
    left_count    bigint NOT NULL,
    right_count   bigint NOT NULL,
    support       double precision NOT NULL,
    confidence    double precision NOT NULL,
    lift          double precision NOT NULL,
    PRIMARY KEY (left_item, right_item)
);
