"""The point forecast on a transformed scale: calendar patterns, plus the filters, plus a learnt correction."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.forecast.engine.bank import sparse_bank, usual_bank
from daybreak.forecast.engine.echoes import trailing_median
from daybreak.forecast.engine.filters import run_bank
from daybreak.forecast.engine.patterns import learn_patterns
from daybreak.forecast.engine.stacking import correct
from daybreak.forecast.engine.timeline import Timeline

DOUBT = 1.5
M_FAST = 0.3
S_FAST = 0.3
M_DRIFT = 0.6
S_DRIFT = 0.3
M_UP = 0.15
S_UP = 0.4
S_DOWN = 0.1
M_ABOVE = 0.08
S_ABOVE = 0.04
M_BELOW = 0.08
S_BELOW = 0.06
S_WEEK = 0.6
S_YEAR = 0.2
S_CYC = 0.6
HOME_POWER = 0.0


class Point(NamedTuple):
    expected: Floats
    """(queries,)"""
    variance: Floats
    """(queries,): what is not yet known about the target's holiday or event."""
    weights: Floats
    shifts: Flags


def point_forecast(values: Floats, timeline: Timeline, furthest: float) -> Point:
    """A trend may carry the level by at most `furthest`, which it nears smoothly."""
    queries, patterns = timeline.queries, learn_patterns(values, timeline)
    calendar, one_step = patterns.total, timeline.one_step
    adjusted, doubts = values - calendar[one_step], DOUBT * np.sqrt(patterns.variance[one_step])
    filtered = run_bank(adjusted, doubts, usual_bank(timeline.longest_lead), queries)
    level = filtered.forecasts
    if np.isfinite(furthest):
        now = level[queries.starts[:-1]][queries.origins]
        level = now + furthest * np.tanh((level - now) / furthest)
    doubted = np.append(0, filtered.doubted)[queries.origins]
    to_home = np.nan_to_num(trailing_median(adjusted, timeline.rhythm.home_window)[queries.origins] - level)
    to_home *= ((queries.targets - queries.origins + 1) / 7).clip(max=2) ** HOME_POWER
    # Each hint, with the mean and the standard deviation of its weight before any evidence.
    hints, *priors = zip(
        (patterns.season, 0, S_WEEK),
        (patterns.season_lately, M_FAST, S_FAST),
        (patterns.cycles, 0, S_CYC),
        (patterns.year, 0, S_YEAR),
        (patterns.drift, M_DRIFT, S_DRIFT),
        (np.maximum(doubted, 0), M_UP, S_UP),
        (np.minimum(doubted, 0), 0, S_DOWN),
        (np.minimum(to_home, 0), M_ABOVE, S_ABOVE),
        (np.maximum(to_home, 0), M_BELOW, S_BELOW),
        strict=True,
    )
    expected = correct(values, level + calendar, np.column_stack(hints), np.array(priors), queries)
    return Point(expected, patterns.variance, filtered.weights, filtered.shifts)


def sparse_forecast(values: Floats, size: Floats, timeline: Timeline) -> Point:
    """The slow mean of a series that is often zero. Only a value far above the usual `size` (dates,) is an outlier."""
    filtered = run_bank(
        values, np.where(size > 0, 2 * size, np.inf), sparse_bank(timeline.longest_lead), timeline.queries
    )
    return Point(filtered.forecasts, np.zeros_like(filtered.forecasts), filtered.weights, filtered.shifts)
