"""Verdicts, incidents and their explanations."""
