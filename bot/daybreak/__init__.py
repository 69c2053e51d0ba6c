"""Daybreak: the morning brief for a product's metrics. The Python functions are in `daybreak.api`."""
