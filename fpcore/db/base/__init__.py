"""What every database dialect builds on. Nothing here is particular to one of them."""
