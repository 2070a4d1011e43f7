"""Offers for each customer: how good they are, and how fast they are made."""
