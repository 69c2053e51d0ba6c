"""Arithmetic on the retention triangle. Nothing here is estimated."""

from dataclasses import replace

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.core.cohorts import Cohorts

UNSURE_DAYS = 28


def calendar_days(cells: Floats) -> Integers:
    """The day on which each (cohort, age) cell falls."""
    days: Integers = np.add.outer(np.arange(cells.shape[0]), np.arange(cells.shape[1]))
    return days


def by_day(cells: Floats) -> Floats:
    """Sum (cohorts, ages) cells along their diagonals, up to the last cohort's first day."""
    sums = np.bincount(calendar_days(cells).ravel(), np.nan_to_num(cells).ravel())
    return sums[: len(cells)].astype(float)


def dau(cohorts: Cohorts) -> Floats:
    return by_day(cohorts.active) + cohorts.old_active


def first_days(cohorts: Cohorts, count: int) -> Cohorts:
    """What was known after the first `count` days."""
    active = cohorts.active[:count]
    return Cohorts(
        cohorts.days[:count],
        cohorts.sizes[:count],
        np.where(calendar_days(active) < count, active, np.nan),
        cohorts.old_active[:count],
        cohorts.old_sizes[:count],
    )


def unsure_days(cohorts: Cohorts) -> int:
    """How many leading days have "new" users who may be long-standing users, seen for the first time.

    There are none when users from before the first day are known, as they are with sign-up dates.
    """
    return 0 if cohorts.old_sizes[0] > 0 else min(UNSURE_DAYS, len(cohorts.days) // 3)


def from_day(cohorts: Cohorts, start: int) -> Cohorts:
    """The days from `start` on. Earlier cohorts join the old pool, so that each day's DAU is unchanged."""
    later = Cohorts(
        cohorts.days[start:],
        cohorts.sizes[start:],
        cohorts.active[start:],
        cohorts.old_active[start:],
        cohorts.old_sizes[start:],
    )
    last_to_age_out = np.arange(start, len(cohorts.days)) - cohorts.active.shape[1]
    earlier = np.concatenate([[0], np.cumsum(cohorts.sizes[:start])])
    still_young = earlier[-1] - earlier[np.clip(last_to_age_out + 1, 0, start)]
    return replace(
        later, old_active=dau(cohorts)[start:] - by_day(later.active), old_sizes=later.old_sizes + still_young
    )
