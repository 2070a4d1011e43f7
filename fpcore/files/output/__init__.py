"""Writes a mined table to a file: text, Parquet or a workbook."""
