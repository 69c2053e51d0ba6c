"""How much of a log is counted by the hour."""

from datetime import timedelta

HISTORY = timedelta(weeks=6)
"""How far back hours are kept. A first read scans this much."""
OVERLAP = timedelta(hours=4)
"""A read starts at the midnight before the last read's newest event less this, for rows that came out of order."""
BACKFILL = timedelta(days=2)
"""How long a busy hour that came back empty is read again."""
BUSY_ROWS = 20
"""Rows: an empty hour may yet be filled if the same hour a week earlier had this many."""
MOST_VALUES = 8
"""Values of one dimension: the rest have too few events in an hour to judge, and fold into `(other)`."""
