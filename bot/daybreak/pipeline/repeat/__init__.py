"""Scores first-time buyers. Reports read only what an earlier scoring stored."""

from daybreak.pipeline.repeat.scheduled import retrain
from daybreak.pipeline.repeat.stored import repeat_summary

__all__ = ["repeat_summary", "retrain"]
