"""The SQL behind every verdict: shared views and one file per check."""
