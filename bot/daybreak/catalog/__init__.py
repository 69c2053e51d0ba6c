"""The metrics that a config describes, and their rules in words. It reads no data."""
