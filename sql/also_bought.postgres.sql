-- The table that partners(...).to_sql(db, "also_bought") creates. Give the items your source's type.
CREATE TABLE also_bought (
    left_item     text NOT NULL,
    "rank"        bigint NOT NULL,
    right_item    text NOT NULL,
    score         double precision NOT NULL,
    support_count bigint NOT NULL,
    filled        boolean NOT NULL,
    PRIMARY KEY (left_item, "rank")
);
