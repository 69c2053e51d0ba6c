"""Scores first-time buyers. Reports read only what an earlier scoring stored."""
