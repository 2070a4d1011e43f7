-- The table that partners(...).as_lists().to_sql(db, "also_bought_lists") creates. Give the items your source's type.
CREATE TABLE also_bought_lists (
    left_item text NOT NULL,
    items     text[] NOT NULL,
    scores    double precision[] NOT NULL,
    PRIMARY KEY (left_item)
);
