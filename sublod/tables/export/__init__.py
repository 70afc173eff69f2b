"""Imputations, completed tables and estimates, as CSV, xlsx, Parquet and JSON."""
