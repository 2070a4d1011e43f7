-- The table that customer_offers(...).evaluate(held_out).to_sql(db, "offer_precisions") creates.
CREATE TABLE offer_precisions (
    task           text NOT NULL,
    "precision"    double precision NOT NULL,
    low            double precision NOT NULL,
    high           double precision NOT NULL,
    recall         double precision NOT NULL,
    ndcg           double precision NOT NULL,
    best_sellers   double precision NOT NULL,
    own_favourites double precision,
    customers      bigint NOT NULL,
    PRIMARY KEY (task)
);
