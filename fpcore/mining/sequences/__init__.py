"""What customers buy after what: pairs in time, and sequential patterns."""
