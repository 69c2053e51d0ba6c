"""Runs each job once per period: claims, the schedule, the worker, resending and pruning."""
