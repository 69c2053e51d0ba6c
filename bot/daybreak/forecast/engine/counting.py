"""The noise that a value must have because of what it is: a small count, or a ratio of few cases."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.bands import Noise
from daybreak.forecast.engine.echoes import trailing_median
from daybreak.forecast.engine.scale import POWERS, SPARSE, restore, slope
from daybreak.forecast.engine.survey import Survey
from daybreak.forecast.engine.timeline import Timeline


def known_noise(
    expected: Floats, occasion: Floats, scale: int, facts: Survey, cases: Floats, timeline: Timeline
) -> Noise:
    """The variance is μ for a count, μ(1 − μ)/n for a rate of n `cases`, and μ²/n for any other ratio.

    A sparse series is taken as a count of lumps of its typical size.
    """
    origins, power = timeline.queries.origins, POWERS[scale]
    mean, is_rate = np.abs(restore(expected, power)), (facts.highest == 1)[origins]
    if len(cases):
        each = 1 / _cases(cases, timeline)
        unit, tolerance = is_rate * each, is_rate * each / 100
        mean = np.maximum(mean, unit / 2)
        variance = each * mean * np.where(is_rate, np.maximum(1 - mean, unit / 2), mean)
    else:
        unit, tolerance = np.maximum(facts.whole, facts.size * (scale == SPARSE))[origins], facts.whole[origins] / 2
        mean = np.maximum(mean, tolerance)
        variance = unit * mean
    # A handful of values that happen to agree do not make a series certain, and nothing is ever known exactly.
    share = np.maximum(0.5 / np.maximum(facts.opened, 1) ** 2, 3e-4)[origins]
    least = np.maximum(0.4 * unit, share * np.where(is_rate, mean * abs(1 - mean) + 1e-3 * mean, mean))
    stretch = slope(np.maximum(mean, 1e-100), power)
    return Noise(variance * stretch**2, occasion, np.maximum(least, 1e-100) * stretch, tolerance * stretch)


def _cases(denominators: Floats, timeline: Timeline) -> Floats:
    """(queries,): the date's own denominator one step ahead, where it is judged; further on, the recent median."""
    known = np.where(denominators > 0, denominators, np.nan)
    cases = trailing_median(known, 29)[timeline.queries.origins]
    judged = np.column_stack([timeline.one_step, timeline.paths[:, :1]])
    cases[judged] = np.where(np.isnan(known), cases[timeline.one_step], known)[:, None]
    return np.nan_to_num(cases, nan=np.inf)
