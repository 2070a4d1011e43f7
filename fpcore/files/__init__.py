"""Reading baskets from, and writing results to, files."""
