"""Rating the markers M1 to M6: SQL gives facts for each run, the facts add up, and a rubric reads them."""
