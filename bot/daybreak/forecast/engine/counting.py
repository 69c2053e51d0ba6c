"""The noise that a value must have because of what it is: a small count, or a ratio of few cases."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.bands import Noise
from daybreak.forecast.engine.echoes import trailing_median
from daybreak.forecast.engine.scale import Survey, restore, slope
from daybreak.forecast.engine.timeline import Timeline


def known_noise(
    expected: Floats, occasion: Floats, power: float, facts: Survey, denominators: Floats | None, timeline: Timeline
) -> Noise:
    """Poisson variance μ for a count, binomial μ(1 − μ)/n for a rate, and μ²/n for any other ratio."""
    origins = timeline.queries.origins
    mean = np.abs(restore(expected, power))
    if denominators is None:
        unit = facts.whole[origins] * 1.0
        mean = np.maximum(mean, unit / 2)
        variance, tolerance = unit * mean, unit / 2
    else:
        is_rate, each = facts.highest[origins] == 1, 1 / _cases(denominators, timeline)
        unit = is_rate * each
        mean = np.maximum(mean, unit / 2)
        variance, tolerance = each * mean * np.where(is_rate, np.maximum(1 - mean, unit / 2), mean), unit / 100
    # A handful of values that happen to agree do not make a series certain.
    least = np.maximum(0.4 * unit, mean * np.maximum(0.5 / np.maximum(facts.opened[origins], 1) ** 2, 1e-6))
    stretch = slope(np.maximum(mean, 1e-100), power)
    return Noise(variance * stretch**2, occasion, np.maximum(least, 1e-100) * stretch, tolerance * stretch)


def _cases(denominators: Floats, timeline: Timeline) -> Floats:
    """(queries,): the date's own denominator one step ahead, where it is judged; further on, the recent median."""
    known = np.where(denominators > 0, denominators, np.nan)
    cases = trailing_median(known, 29)[timeline.queries.origins]
    judged = np.column_stack([timeline.one_step, timeline.paths[:, :1]])
    cases[judged] = np.where(np.isnan(known), cases[timeline.one_step], known)[:, None]
    return np.nan_to_num(cases, nan=np.inf)
