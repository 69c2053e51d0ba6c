"""The numbers that decide each date's state. They were set by reasoning and on simulated mornings."""

from datetime import timedelta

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

MOST_HOURLY_SEGMENTS = 24
"""Segments: the same for a log by the hour, where a small one has too few events to judge."""

# A day that stopped early
WEEKS_COMPARED = 4
"""Weeks: the silent hours are compared with the same hours of this many weeks."""
FEWEST_MISSED, SMALLEST_MISSED = 20, 0.02
"""Events, and a share of the day's: chance alone almost never empties hours that have always held this many."""

# Hours: how late a source usually is
SIGHTINGS_KEPT, FEWEST_SIGHTINGS = timedelta(days=7), 3
"""How long reads are remembered, and how many it takes to learn that hours go on growing."""
HOURS_SIGHTED = 6
"""Hours: a read remembers the sizes of this many, to see later whether they were whole."""
LONGEST_DELAY = timedelta(hours=26)
"""A longer delay than a nightly load's is never learnt as usual."""
SETTLED_SHARE, UNSETTLED_QUANTILE = 0.9, 0.75
"""Shares: an hour read at under nine tenths of its size was not whole. If a quarter of reads find one, runs wait."""
SCHEDULE_JITTER = timedelta(minutes=15)
"""How much later in the hour than usual a run may start, without taking an hour to have settled."""
FEW_UNSEEN = 5
"""Users: a log's hour has loaded if no more than this many usually come between its last event and the hour's end."""

# Hours: silence
DELAY_MARGIN, SHORTEST_SILENCE = 1.25, timedelta(minutes=30)
"""A log is silent once its newest event is older than this many usual delays, by this long."""
EDGE_SHARE = 0.8
"""Share of its usual users: with fewer, the hour next to a gap is part of the gap."""
FOLLOW_UP_WITHIN = timedelta(days=1)
"""How long after a silence ends a report still tells how it ended."""

# Drivers (drivers.py)
USUAL_DRIVER_CYCLES = 5  # weeks, or dates of a longer grain: a driver's usual value is its median over this many
NOTABLE_DRIVER = 0.05  # share of the expected value: a smaller effect of a driver is not worth a line
