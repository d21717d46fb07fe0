"""Holds nothing but `sitecustomize`, since it is put on the path of other programs."""
