"""Looks at a log of events, and writes a first config for it."""
