"""The noise that a value must have because of what it is: a small count, or a ratio of few cases."""

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast.engine.bands import Noise
from daybreak.forecast.engine.compiled import kernel
from daybreak.forecast.engine.echoes import trailing_median
from daybreak.forecast.engine.scale import LOG, POWERS, ROOT, SPARSE, restore
from daybreak.forecast.engine.survey import Survey
from daybreak.forecast.engine.timeline import Timeline


def known_noise(
    expected: Floats, occasion: Floats, scale: int, facts: Survey, denominators: Floats, timeline: Timeline
) -> Noise:
    """The variance is μ for a count, μ(1 − μ)/n for a rate of n cases, and μ²/n for any other ratio.

    A sparse series is taken as a count of lumps of its typical size.
    """
    cases = _cases(denominators, timeline) if len(denominators) else denominators
    means = restore(expected, POWERS[scale])
    counting, least, tolerance = _counting(means, cases, scale, facts, timeline.queries.origins)
    return Noise(counting, occasion, least, tolerance)


@kernel
def _counting(means: Floats, cases: Floats, scale: int, facts: Survey, origins: Integers) -> Floats:
    """(3, queries): the `counting`, `least` and `tolerance` of `Noise`."""
    out = np.empty((3, len(means)))
    for q in range(len(means)):
        t = origins[q]
        mean, is_rate = abs(means[q]), facts.highest[t] == 1
        if len(cases):
            unit = is_rate / cases[q]
            mean, tolerance = max(mean, unit / 2), unit / 100
            variance = mean * (max(1 - mean, unit / 2) if is_rate else mean) / cases[q]
        else:
            tolerance, unit = facts.whole[t] / 2, max(1.0 * facts.whole[t], facts.size[t] if scale == SPARSE else 0.0)
            mean = max(mean, tolerance)
            variance = unit * mean
        # A handful of values that happen to agree do not make a series certain, and nothing is ever known exactly.
        share = max(0.5 / max(facts.opened[t], 1) ** 2, 3e-4)
        least = max(0.4 * unit, share * mean * (abs(1 - mean) + 1e-3 if is_rate else 1.0), 1e-100)
        mean = max(mean, 1e-100)
        slope = 1 / mean if scale == LOG else 0.5 / np.sqrt(mean) if scale == ROOT else 1.0
        out[0, q], out[1, q], out[2, q] = variance * slope**2, least * slope, tolerance * slope
    return out


def _cases(denominators: Floats, timeline: Timeline) -> Floats:
    """(queries,): the date's own denominator one step ahead, where it is judged; further on, the recent median."""
    known = np.where(denominators > 0, denominators, np.nan)
    cases = trailing_median(known, 29)[timeline.queries.origins]
    judged = np.column_stack([timeline.one_step, timeline.paths[:, :1]])
    cases[judged] = np.where(np.isnan(known), cases[timeline.one_step], known)[:, None]
    return np.nan_to_num(cases, nan=np.inf)
