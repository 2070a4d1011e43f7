"""The ways in which a table can hold baskets, each written once for text files, workbooks, Parquet and frames."""
