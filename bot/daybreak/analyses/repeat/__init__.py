"""Scores first-time buyers. Reports read only what an earlier scoring stored."""

from daybreak.analyses.repeat.scheduled import retrain
from daybreak.analyses.repeat.stored import repeat_summary

__all__ = ["repeat_summary", "retrain"]
