"""Who came back, by first day and age."""

from dataclasses import dataclass

import pandas as pd

from daybreak.core.arrays import Floats

AGES = 92
"""A log's cohorts are followed from age 0 to 13 weeks. Older users join the old pool."""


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
