"""Takes forecasts back to a series' own units, and keeps them to the values that it can have."""

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast.engine.scale import restore
from daybreak.forecast.engine.survey import Survey
from daybreak.forecast.engine.timeline import Queries

# On the log scale, a band reaches at most e⁵ times from the expected value.
FURTHEST_BAND = 5
BEYOND_HIGHS = np.array([[0.1], [0.025]])


def bounded(expected: Floats, power: float, asked: Integers, facts: Survey, queries: Queries) -> Floats:
    """The expected values of the `asked` queries."""
    origins = queries.origins[asked]
    values = restore(expected[asked], power).clip(facts.lowest[origins], facts.highest[origins])
    return np.where(facts.closed[asked] | (facts.stopped > 0)[origins], 0, values)


def bounded_bands(
    expected: Floats, spread: Floats, power: float, asked: Integers, facts: Survey, queries: Queries
) -> Floats:
    """(5, asked): the expected values and their bands. `spread` is what `track_bands` returns."""
    origins, middle = queries.origins[asked], bounded(expected, power, asked, facts, queries)
    offsets = spread[1:, asked].clip(-FURTHEST_BAND, FURTHEST_BAND) if power == 0 else spread[1:, asked]
    edges = restore(expected[asked] + offsets, power).clip(facts.lowest[origins], facts.highest[origins])
    edges = np.where(facts.whole[origins], np.rint(edges), edges)
    lows, highs = edges[::2], edges[1::2]
    np.minimum(lows, np.where(facts.sparse[origins], np.minimum(middle, 0), middle), out=lows)
    if (stopped := facts.stopped[origins]).any():
        # After r zeros, the chance that a series is back within h dates is taken as h / (r + h).
        leads = queries.targets[asked] - origins + 1
        highs *= leads / (stopped + leads) > BEYOND_HIGHS
    np.maximum(highs, middle, out=highs)
    return np.vstack([middle, np.where(facts.closed[asked], 0, edges)])
