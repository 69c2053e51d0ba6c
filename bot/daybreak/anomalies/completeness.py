"""Whether data is whole: loads that stopped, first readings that run short, and restatements."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from daybreak.anomalies.verdict import Verdict
from daybreak.core.arrays import Floats
from daybreak.core.panel import Panel

WEEKS_COMPARED = 4
FEWEST_MISSED = 20
"""Chance alone almost never empties hours that have always held this many events."""
SMALLEST_SHARE = 0.02
FEWEST_READINGS = 3
READINGS_KEPT = 28
SMALLEST_SHORTFALL = 0.005
LARGEST_SHORTFALL = 0.5


def stopped_early(hourly_events: pd.Series, last_event: datetime, end: datetime) -> bool:
    """Whether the whole hours from the last event up to `end` are usually busy on that weekday."""
    silent_from, hour = pd.Timestamp(last_event).floor("h") + timedelta(hours=1), timedelta(hours=1)
    if silent_from >= end:
        return False
    weeks = [timedelta(weeks=back) for back in range(1, WEEKS_COMPARED + 1)]
    days = [(hourly_events[end - back - timedelta(days=1) : end - back - hour], back) for back in weeks]
    counts = [(day[silent_from - back :].sum(), day.sum()) for day, back in days if day.sum()]
    if not counts:
        return False
    missed, whole = np.quantile(counts, 0.25, axis=0)
    return bool(missed >= max(FEWEST_MISSED, SMALLEST_SHARE * whole))


@dataclass(frozen=True, eq=False)
class Shortfall:
    """How far the newest date is likely to be from its final value."""

    share: float = 0.0
    spread: float = 0.0
    first_readings: Floats | None = None
    """The newest date's values as they were read, before `lift`."""

    def lift(self, panel: Panel) -> Panel:
        """The panel with its newest date raised to what it will probably settle at. Counts stay whole."""
        if not self.share:
            return panel
        tops = (panel.values if panel.numerators is None else panel.numerators).copy()
        raised = tops[:, -1] / (1 - self.share)
        tops[:, -1] = np.where(tops[:, -1] % 1 == 0, raised.round(), raised)
        if panel.denominators is None:
            return replace(panel, values=tops)
        return Panel.ratio(panel.dates, tops, panel.denominators, panel.segments, panel.grain)


NO_SHORTFALL = Shortfall()


def usual_shortfall(panel: Panel, first_readings: Mapping[datetime, float]) -> Shortfall:
    """The median share by which the total's recent first readings fell short. None, unless three in four did."""
    settled = panel.series().iloc[:-1]
    shares = (1 - pd.Series(first_readings, dtype=float) / settled[settled > 0]).dropna().tail(READINGS_KEPT)
    if len(shares) < FEWEST_READINGS:
        return NO_SHORTFALL
    low, usual, high = np.quantile(shares, [0.25, 0.5, 0.75]).tolist()
    if low <= 0 or not SMALLEST_SHORTFALL <= usual <= LARGEST_SHORTFALL:
        return NO_SHORTFALL
    return Shortfall(usual, (high - low) / 1.35 / (1 - usual), panel.values[:, -1])


def is_restated(before: Verdict, value: float) -> bool:
    """Whether a value moved, beyond its usual shortfall, by a quarter of its band. Less could only tip a close call."""
    old = before.reading
    if old.value is None or old.lo_95 is None or old.hi_95 is None:
        return False
    return abs(value - old.value / (1 - before.shortfall)) > (old.hi_95 - old.lo_95) / 4
