"""Running the SQL in `validators/` over a trace, in batches of whole runs."""
