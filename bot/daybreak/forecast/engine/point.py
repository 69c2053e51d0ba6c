"""The point forecast on a transformed scale: calendar patterns, plus the filters, plus a learnt correction."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.forecast.engine.bank import sparse_bank, usual_bank
from daybreak.forecast.engine.filters import run_bank
from daybreak.forecast.engine.hints import list_hints
from daybreak.forecast.engine.patterns import learn_patterns
from daybreak.forecast.engine.stacking import correct
from daybreak.forecast.engine.timeline import Timeline

# An occasion's standard deviation, as room against the verdict on outliers.
DOUBT = 1.5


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
    rhythm = timeline.rhythm
    bank = usual_bank(timeline.longest_lead, rhythm.gains)
    filtered = run_bank(adjusted, doubts, np.zeros_like(doubts), rhythm.warm_up, rhythm.shift_run, bank, queries)
    hints, *priors = zip(*list_hints(adjusted, filtered, patterns, timeline), strict=True)
    expected = correct(values, filtered.forecasts + calendar, hints, np.array(priors), queries)
    if np.isfinite(furthest):
        now = (expected - calendar)[queries.starts[:-1]][queries.origins] + calendar
        expected = now + furthest * np.tanh((expected - now) / furthest)
    return Point(expected, patterns.variance, filtered.weights, filtered.shifts)


def sparse_forecast(values: Floats, size: Floats, timeline: Timeline) -> Point:
    """The slow mean of a series that is often zero. Only a value far above the usual `size` (dates,) is an outlier."""
    room, bank = np.where(size > 0, 2 * size, np.inf), sparse_bank(timeline.longest_lead)
    filtered = run_bank(values, np.zeros_like(size), room, 1, timeline.rhythm.shift_run, bank, timeline.queries)
    return Point(filtered.forecasts, np.zeros_like(filtered.forecasts), filtered.weights, filtered.shifts)
