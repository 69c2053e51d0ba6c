"""What the filters cannot see, offered to the regression in `stacking.py`."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.echoes import trailing_median
from daybreak.forecast.engine.filters import Filtered
from daybreak.forecast.engine.patterns import Patterns
from daybreak.forecast.engine.timeline import Timeline

# In one-step errors, times the root of the lead.
CAP = 1.5


class Hint(NamedTuple):
    values: Floats
    """(queries,). NaN counts as zero."""
    mean: float
    """The hint's weight before any evidence."""
    spread: float
    """The standard deviation of that belief."""


def list_hints(adjusted: Floats, filtered: Filtered, patterns: Patterns, timeline: Timeline) -> list[Hint]:
    """`adjusted` is the series without its calendar patterns, which `filtered` forecasts."""
    origins, level = timeline.queries.origins, filtered.forecasts
    recent, home = (trailing_median(adjusted, window) for window in timeline.rhythm.level_windows)
    noise = filtered.noise[origins] * np.sqrt(timeline.queries.targets - origins + 1)
    pulls = [
        recent[origins] - level,
        home[origins] - level,
        _year_ago_level(recent, home, timeline) - level,
        patterns.drift,
    ]
    # Capped, so that the forecast neither undoes a true shift nor repeats last year's.
    to_recent, to_home, to_year_ago, drift = (np.maximum(np.minimum(pull, CAP * noise), -CAP * noise) for pull in pulls)
    return [
        # The season or a cycle may be stronger or weaker now than it usually is.
        Hint(patterns.season, 0, 0.6),
        Hint(patterns.season_lately, 0.3, 0.3),
        Hint(patterns.cycles, 0, 0.6),
        Hint(drift, 0.4, 0.3),
        Hint(to_year_ago, 0.1, 0.15),
        # A jump up tends to linger, which a drop does not.
        Hint(np.maximum(filtered.doubted, 0)[origins], 0.15, 0.4),
        Hint(to_recent, 0, 0.2),
        Hint(np.minimum(to_home, 0), 0.04, 0.04),
        Hint(np.maximum(to_home, 0), 0.08, 0.06),
        # Skewed errors put the median to one side of the filters' mean.
        Hint(noise, 0, 0.1),
    ]


def _year_ago_level(recent: Floats, home: Floats, timeline: Timeline) -> Floats:
    """(queries,): the level around the target a year earlier, plus the growth of the usual level since."""
    origins, targets, year_ago = timeline.queries.origins, timeline.queries.targets, timeline.year_ago[0]
    recent_window, home_window = timeline.rhythm.level_windows
    then = year_ago[: len(home)]
    growth = np.where(then >= home_window // 2, home - home[then], np.nan)
    level: Floats = recent[np.minimum(year_ago[targets] + recent_window // 2 + 1, origins)] + growth[origins]
    return level
