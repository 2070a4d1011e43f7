-- The table that partners(...).recommend(carts).to_sql(db, "offers") creates. It starts with the carts' own key.
CREATE TABLE offers (
    cart_id INTEGER NOT NULL,
    "rank"  INTEGER NOT NULL,
    item    TEXT NOT NULL,
    score   REAL NOT NULL,
    PRIMARY KEY (cart_id, "rank")
) WITHOUT ROWID;
