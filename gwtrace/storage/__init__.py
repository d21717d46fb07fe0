"""Journals, and their safe passage into Parquet."""
