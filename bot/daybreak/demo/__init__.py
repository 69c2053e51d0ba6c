"""A simulated shop app and its warehouse."""
