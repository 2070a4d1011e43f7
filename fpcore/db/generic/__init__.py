"""Reads plain rows from any database that SQLAlchemy can reach."""
