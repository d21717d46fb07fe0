"""Running the rules, and saying what they found."""
