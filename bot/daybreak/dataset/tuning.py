"""The numbers that decide each date's state. They were set by reasoning and on simulated mornings."""

from daybreak.core.period import Grain

# Closed dates
CYCLES: dict[Grain, tuple[int, ...]] = {"hour": (24, 168), "day": (7,), "week": (), "month": (), "quarter": ()}
"""Dates: the lengths of the cycles on which a series can be closed."""
CYCLES_COMPARED = 5
"""Cycles: a weekday or hour is closed if it was empty in most of this many."""
WARM_UP_CYCLES = 3
"""Cycles: the first dates are judged together, since none has a history yet. No alert is possible that early."""
BY_CHANCE = 0.002
"""Probability: empty dates are a schedule only if random gaps would line up like that less often than this."""
LONGEST_BREAK = 21
"""Days: a longer run of empty days around a holiday is a hole in the history, and no holiday break."""
RECENT: dict[Grain, int] = {"hour": 672, "day": 182, "week": 52, "month": 24, "quarter": 12}
"""Dates: how far back the rate of empty dates is measured."""

# Zero or gap
FEW = 7
"""Things a date: a count this small on average is sometimes zero by chance."""
SEVERAL = 100
"""Things a date: a count above this on average is never zero by chance, however much it varies."""
SMALL_VALUE, SMALL_VALUES = 1 / 3, 0.08
"""Shares: a sum is made of a few lumps if this many of its values are under this share of their weekday's mean."""
SOMETIMES_EMPTY, OFTEN_EMPTY = 0.02, 1 / 3
"""Shares of dates: a lumpy sum that is sometimes empty is sparse, and so is any sum that is often empty."""
FEWEST_EMPTY_RUNS = 3
"""Runs of empty dates: a series is not sparse before it has had this many."""
LEAST_ZERO_RATE, LONGEST_ZEROS = 0.1, 1e-4
"""Probabilities: a run of empty dates becomes a gap when, at no less than this rate, it is this unlikely."""
LOST_SHARE = 0.25
"""Share of a week's or a month's days: with this many lost, who came back in it is unknown."""
STRAY_SHARE = 0.1
"""Share of a usual date: rows before an empty stretch that add up to less are strays, and start no history."""

# Scoring
MOST_SEGMENTS = 1000
"""Segments: only a metric's largest are scored. Explanations still search them all."""

# A day that stopped early
WEEKS_COMPARED = 4
"""Weeks: the silent hours are compared with the same hours of this many weeks."""
FEWEST_MISSED, SMALLEST_MISSED = 20, 0.02
"""Events, and a share of the day's: chance alone almost never empties hours that have always held this many."""
