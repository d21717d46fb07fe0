"""Tracing a program's frameworks with no change to its code.

What `gwtrace run` loads before the program imports almost nothing: a module that is loaded early would
hide the program's own module of the same name.
"""
