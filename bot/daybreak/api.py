"""Daybreak's functions for Python. They are the ones that the command line calls."""
