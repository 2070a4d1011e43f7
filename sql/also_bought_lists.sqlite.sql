-- The table that partners(...).as_lists().to_sql(db, "also_bought_lists") creates. Give left_item your source's type.
-- The lists are JSON arrays.
CREATE TABLE also_bought_lists (
    left_item TEXT NOT NULL,
    items     TEXT NOT NULL,
    scores    TEXT NOT NULL,
    PRIMARY KEY (left_item)
);
