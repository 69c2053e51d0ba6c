"""A simulated app and its warehouse."""
