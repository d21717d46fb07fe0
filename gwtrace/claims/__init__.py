"""The workspace report that a vendor publishes: reading it, drafting it, and holding it to traces."""
