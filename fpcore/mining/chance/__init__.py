"""What chance alone would give if every basket kept its size and every item its count, and tests against that."""
