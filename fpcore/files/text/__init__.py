"""Reads text files: a block of lines at a time where that is safe, and otherwise row by row."""
