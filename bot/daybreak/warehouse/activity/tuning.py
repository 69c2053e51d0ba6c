"""The numbers that decide which retention a report shows by default."""

FEWEST_BACK_DAILY = 5
"""Users: daily retention is shown if a day's cohort has this many back on day 1, on average."""
FEWEST_BACK_WEEKLY = 10
"""Users: failing that, weekly retention is shown if a week's cohort has this many back in week 1."""
CURVES_MARGIN = 4
"""Times `FEWEST_BACK_DAILY`: with more users back than this, heat maps by week and month are not counted."""
