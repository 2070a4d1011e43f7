"""Reading baskets from, and writing results to, SQL databases."""
