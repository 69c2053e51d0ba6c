"""Arithmetic on the retention triangle. Nothing here is estimated."""

from dataclasses import replace

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.core.cohorts import AGES, Cohorts

UNSURE_DAYS = 28
_MORE_LOYAL = 1.1
_RECENT_HALF_LIFE = 14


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


def with_usual_ages(cohorts: Cohorts) -> Cohorts:
    """Follow cohorts for `AGES` ages, unless the data hands them to the old pool sooner."""
    days, ages = cohorts.active.shape
    if ages < min(days, AGES):
        return cohorts
    active = np.pad(cohorts.active, ((0, 0), (0, max(AGES - ages, 0))), constant_values=np.nan)[:, :AGES]
    older = delayed(np.cumsum(cohorts.sizes), AGES) - delayed(np.cumsum(cohorts.sizes), ages)
    return replace(
        cohorts, active=active, old_active=dau(cohorts) - by_day(active), old_sizes=cohorts.old_sizes + older
    )


def delayed(values: Floats, days: int) -> Floats:
    return np.concatenate([np.zeros(days), values])[: len(values)]


def recency(days: int, half_life: float) -> Floats:
    """A weight for each day, which is 1 for the last."""
    return 0.5 ** (np.arange(days)[::-1] / half_life)


def recent_ratio(numerators: Floats, denominators: Floats) -> float:
    weights = recency(len(numerators), _RECENT_HALF_LIFE)
    total = float(denominators @ weights)
    return max(float(numerators @ weights) / total, 0) if total > 1e-9 else 1.0


def left_censored_days(cohorts: Cohorts) -> int:
    """How many leading days have "new" users who look like long-standing users, seen for the first time.

    They give themselves away by returning more than the later cohorts do at the same ages. There are none when users
    from before the first day are known, as they are with sign-up dates.
    """
    count = min(UNSURE_DAYS, len(cohorts.days) // 3)
    if cohorts.old_sizes[0] > 0 or not cohorts.sizes[:count].any():
        return 0
    early, later = cohorts.active[:count, 1:], cohorts.active[count:, 1:]
    later_users = cohorts.sizes[count:] @ np.isfinite(later)
    reached = later_users > 0
    usual = cohorts.sizes[:count].sum() * (np.nansum(later, axis=0)[reached] / later_users[reached]).sum()
    return count if not reached.any() or early[:, reached].sum() > _MORE_LOYAL * usual else 0


def from_day(cohorts: Cohorts, start: int) -> Cohorts:
    """The days from `start` on. Earlier cohorts join the old pool, so that each day's DAU is unchanged."""
    active = cohorts.active[start:]
    earlier = np.cumsum(np.where(np.arange(len(cohorts.days)) < start, cohorts.sizes, 0))
    old_sizes = cohorts.old_sizes + earlier - delayed(earlier, active.shape[1])
    old_active = dau(cohorts)[start:] - by_day(active)
    return Cohorts(cohorts.days[start:], cohorts.sizes[start:], active, old_active, old_sizes[start:])
