"""The plain data that passes between stages: encoded baskets, a mined table with its schema, and the measures."""
