"""Allows for first readings that usually run short of their final values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from daybreak.anomalies import tuning
from daybreak.core.arrays import Floats
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL


@dataclass(frozen=True, eq=False)
class Shortfall:
    """How far the newest date is likely to be below its final value: a share of 0.03 is 3%."""

    share: float = 0.0
    deviation: float = 0.0
    """The standard deviation that the allowance adds to the newest residual."""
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
    """The median share by which the total's recent first readings fell short, if at least three in four did."""
    dates = sorted(first_readings)
    settled = np.append(panel.values[panel.row_of[TOTAL], :-1], [np.nan] * 2)[panel.dates.get_indexer(dates)]
    shares = 1 - np.array([first_readings[date] for date in dates])[settled > 0] / settled[settled > 0]
    shares = shares[-tuning.MOST_READINGS :]
    if len(shares) < tuning.FEWEST_READINGS:
        return NO_SHORTFALL
    low, usual, high = np.quantile(shares, [0.25, 0.5, 0.75]).tolist()
    if low <= 0 or not tuning.LEAST_SHORTFALL <= usual <= tuning.MOST_SHORTFALL:
        return NO_SHORTFALL
    # A normal variable's quartiles are 1.35 standard deviations apart.
    return Shortfall(usual, (high - low) / 1.35 / (1 - usual), panel.values[:, -1])
