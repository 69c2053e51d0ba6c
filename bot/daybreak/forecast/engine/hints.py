"""What the filters cannot see, offered to the regression in `stacking.py`."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.echoes import trailing_median
from daybreak.forecast.engine.filters import Filtered
from daybreak.forecast.engine.patterns import Patterns
from daybreak.forecast.engine.robust import clip
from daybreak.forecast.engine.timeline import Queries, Timeline

# In one-step errors, times the root of the lead.
CAP = 1.5


class Hint(NamedTuple):
    values: Floats
    """(queries,)"""
    mean: float
    """The hint's weight before any evidence."""
    spread: float
    """The standard deviation of that belief."""


def list_hints(adjusted: Floats, filtered: Filtered, patterns: Patterns, timeline: Timeline) -> list[Hint]:
    """`adjusted` is the series without its calendar patterns, which `filtered` forecasts."""
    recent, home = (trailing_median(adjusted, window) for window in timeline.rhythm.level_windows)
    gaps = _gaps(
        filtered, recent, home, patterns.drift, timeline.year_ago[0], timeline.rhythm.level_windows, timeline.queries
    )
    to_recent, down_to_home, up_to_home, to_year_ago, drift, doubted_rise, noise = gaps
    return [
        # The season or a cycle may be stronger or weaker now than it usually is.
        Hint(patterns.season, 0, 0.6),
        Hint(patterns.season_lately, 0.3, 0.3),
        Hint(patterns.cycles, 0, 0.6),
        Hint(drift, 0.4, 0.3),
        Hint(to_year_ago, 0.1, 0.15),
        # A jump up tends to linger, which a drop does not.
        Hint(doubted_rise, 0.15, 0.4),
        Hint(to_recent, 0, 0.2),
        Hint(down_to_home, 0.04, 0.04),
        Hint(up_to_home, 0.08, 0.06),
        # Skewed errors put the median to one side of the filters' mean.
        Hint(noise, 0, 0.1),
    ]


@kernel
def _gaps(
    filtered: Filtered,
    recent: Floats,
    home: Floats,
    drift: Floats,
    year_ago: Integers,
    windows: tuple[int, int],
    queries: Queries,
) -> Floats:
    """(7, queries), in the order that `list_hints` names them.

    Gaps are capped, so that the forecast neither undoes a true shift nor repeats last year's.
    """
    out = np.empty((7, len(drift)))
    for q in range(len(drift)):
        t, d, level = queries.origins[q], queries.targets[q], filtered.forecasts[q]
        noise = filtered.noise[t] * np.sqrt(d - t + 1)
        # The level around the target a year earlier, plus the growth of the usual level since.
        growth = home[t] - home[year_ago[t]] if year_ago[t] >= windows[1] // 2 else np.nan
        last_year = recent[min(year_ago[d] + windows[0] // 2 + 1, t)] + growth
        to_home = _capped(home[t] - level, noise)
        out[0, q], out[1, q], out[2, q] = _capped(recent[t] - level, noise), min(to_home, 0), max(to_home, 0)
        out[3, q], out[4, q] = _capped(last_year - level, noise), _capped(drift[q], noise)
        out[5, q], out[6, q] = max(filtered.doubted[t], 0), noise
    return out


@helper
def _capped(gap: float, noise: float) -> float:
    return 0.0 if np.isnan(gap) else clip(gap, CAP * noise)
