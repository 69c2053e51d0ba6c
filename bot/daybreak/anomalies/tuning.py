"""The tuned numbers of detection and explanation."""

SERIES_SENSITIVITY = 2.0
"""False incidents a year for a series that is monitored by itself."""
