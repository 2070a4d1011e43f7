"""Reading baskets from, and writing results to, SQL databases. `dialects.py` lists the kinds of database."""
