"""Splits the gap between an actual and an expected value by segment, by mix and rate, and by factor."""

from daybreak.anomalies.explain.cost import cost_of
from daybreak.anomalies.explain.gap import explain
from daybreak.anomalies.explain.splits import movers

__all__ = ["cost_of", "explain", "movers"]
