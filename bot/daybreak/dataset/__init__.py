"""Metrics that are ready to analyse."""
