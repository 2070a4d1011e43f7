-- The table that customer_offers(...).evaluate(held_out).to_sql(db, "offer_precisions") creates.
CREATE TABLE offer_precisions (
    task           TEXT NOT NULL,
    "precision"    REAL NOT NULL,
    low            REAL NOT NULL,
    high           REAL NOT NULL,
    recall         REAL NOT NULL,
    ndcg           REAL NOT NULL,
    best_sellers   REAL NOT NULL,
    own_favourites REAL,
    customers      INTEGER NOT NULL,
    PRIMARY KEY (task)
) WITHOUT ROWID;
