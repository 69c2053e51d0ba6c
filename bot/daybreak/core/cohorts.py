"""Who came back, by first day and age."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.period import Grain

WINDOWS = {"wau": 7, "mau": 30}
"""The days over which each counts active users."""
AGES = 92
"""A log's cohorts are followed from age 0 to 13 weeks. Older users join the old pool."""
CURVE_AGES: dict[Grain, int] = {"day": 90, "week": 12, "month": 6}
"""How many periods after its own a cohort is followed for the heat map and the curves."""


@dataclass(frozen=True, eq=False)
class Cohorts:
    """The retention triangle. DAU on day t is `old_active[t]` plus the sum of `active[t - age, age]` over ages."""

    days: pd.DatetimeIndex
    sizes: Floats
    """(days,) new users on each day."""
    active: Floats
    """(days, ages) users of each cohort who were active at each age from 0. NaN where that day is still to come."""
    old_active: Floats
    """(days,) active users who are in no cell of `active`: older than its last age, or first seen before `days`."""
    old_sizes: Floats
    """(days,) the size of the pool that `old_active` comes from."""


@dataclass(frozen=True, eq=False)
class PeriodCohorts:
    """The triangle behind a retention metric that goes by calendar weeks or months, or by one event."""

    grain: Grain
    starts: pd.DatetimeIndex
    """The first day of each complete period."""
    sizes: Floats
    """(periods,) new users in each."""
    back: Floats
    """(periods, ages) users of each cohort who were back at each age from 1. NaN where that period has not ended."""

    def before(self, end: datetime) -> Self:
        """As it was known when the period that ends at `end` did."""
        count = int(self.starts.searchsorted(end))
        is_known = np.add.outer(np.arange(count), np.arange(1, self.back.shape[1] + 1)) < count
        back = np.where(is_known, self.back[:count], np.nan)
        return replace(self, starts=self.starts[:count], sizes=self.sizes[:count], back=back)
