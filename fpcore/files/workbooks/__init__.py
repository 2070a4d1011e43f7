"""Reads the sheets of Excel and OpenDocument workbooks."""
