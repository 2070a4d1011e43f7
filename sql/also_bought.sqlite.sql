-- The table that partners(...).to_sql(db, "also_bought") creates. Give the items your source's type.
CREATE TABLE also_bought (
    left_item     TEXT NOT NULL,
    "rank"        INTEGER NOT NULL,
    right_item    TEXT NOT NULL,
    score         REAL NOT NULL,
    support_count INTEGER NOT NULL,
    filled        INTEGER NOT NULL,
    PRIMARY KEY (left_item, "rank")
) WITHOUT ROWID;
