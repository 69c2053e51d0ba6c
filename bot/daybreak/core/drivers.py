"""Numbers that move a metric, such as spend, a price or a promotion flag."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats
from daybreak.core.segment import Segment

if TYPE_CHECKING:
    from daybreak.core.panel import Panel

_AS_PLANNED = 0.2  # share of the plan by which an actual value may miss it


@dataclass(frozen=True, eq=False)
class Driver:
    """Its panels have the metric's grain, but dates and segments of their own. Either may run into the future."""

    name: str
    actual: "Panel"
    plan: "Panel | None" = None

    def values(self, segment: Segment, dates: pd.DatetimeIndex) -> Floats:
        """What was measured, or else what is planned. NaN where it is neither."""
        actual = _on(self.actual, segment, dates)
        return np.where(np.isnan(actual), _on(self.plan, segment, dates), actual)

    def as_planned(self, segment: Segment, dates: pd.DatetimeIndex) -> Flags:
        """Whether each date has a plan, which no actual value has missed."""
        plan = _on(self.plan, segment, dates)
        return np.abs(self.values(segment, dates) - plan) <= _AS_PLANNED * np.abs(plan)


def _on(panel: "Panel | None", segment: Segment, dates: pd.DatetimeIndex) -> Floats:
    """A segment takes the narrowest row that holds it: spend in the US serves Android in the US."""
    if panel is None:
        return np.full(len(dates), np.nan)
    holders = [segment] if segment in panel.row_of else [*filter(segment.is_within, panel.segments)]
    if not holders:
        return np.full(len(dates), np.nan)
    row = panel.values[panel.row_of[max(holders, key=len)]]
    found: Floats = np.append(row, np.nan)[panel.dates.get_indexer(dates)]
    return found
