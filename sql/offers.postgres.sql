-- The table that partners(...).recommend(carts).to_sql(db, "offers") creates. It starts with the carts' own key.
CREATE TABLE offers (
    cart_id bigint NOT NULL,
    "rank"  bigint NOT NULL,
    item    text NOT NULL,
    score   double precision NOT NULL,
    PRIMARY KEY (cart_id, "rank")
);
