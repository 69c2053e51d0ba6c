"""Evaluates a Dataset, commits the result, and records what people say about it."""
