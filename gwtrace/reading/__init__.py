"""From files, as people save them, to one typed table of events."""
