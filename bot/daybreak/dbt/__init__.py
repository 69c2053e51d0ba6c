"""Translates the metrics of a dbt project's semantic layer into queries and formulas."""
