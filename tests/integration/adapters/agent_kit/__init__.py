"""A scripted model behind the real APIs, and the same small agent on each framework."""
