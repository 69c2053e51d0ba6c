"""Arithmetic on the retention triangle, which has a row for each cohort and a column for each age."""

from dataclasses import replace

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers, divide
from daybreak.core.cohorts import AGES, Cohorts
from daybreak.growth import tuning

WEEK = 7


def calendar_days(cells: Floats) -> Integers:
    """The day on which each (cohort, age) cell falls."""
    days: Integers = np.add.outer(np.arange(cells.shape[0]), np.arange(cells.shape[1]))
    return days


def by_day(cells: Floats) -> Floats:
    """Sum (cohorts, ages) cells along their diagonals, up to the last cohort's first day."""
    sums = np.bincount(calendar_days(cells).ravel(), np.nan_to_num(cells).ravel())
    return sums[: len(cells)].astype(float)


def returns_by_day(returns: Floats) -> Floats:
    """The same for (cohorts, ages from 1) cells."""
    return delayed(by_day(returns), 1)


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


def without_days(cohorts: Cohorts, mask: Flags) -> Cohorts:
    """Activity on the masked calendar days becomes NaN. Their cohorts keep their sizes and their later returns."""
    active = np.where(mask[calendar_days(cohorts.active).clip(max=len(mask) - 1)], np.nan, cohorts.active)
    return replace(cohorts, active=active, old_active=np.where(mask, np.nan, cohorts.old_active))


def known_sizes(cohorts: Cohorts) -> Floats:
    """New users by day, with NaN on the days that `without_days` took out."""
    return np.where(np.isnan(cohorts.old_active), np.nan, cohorts.sizes)


def fill_by_weekday(values: Floats, mask: Flags) -> Floats:
    """Each masked value becomes the last unmasked one of its weekday, or NaN if there is none. Rows are days."""
    known = pd.DataFrame(np.where(mask, np.nan, values)).groupby(np.arange(len(values)) % WEEK)
    return np.where(mask, known.ffill().to_numpy().reshape(values.shape), values)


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
    """The ratio of two daily series' exponentially weighted sums, over the days on which both are known."""
    weights = recency(len(numerators), tuning.SCALE_HALF_LIFE) * np.isfinite(numerators + denominators)
    top, bottom = np.nan_to_num([numerators, denominators]) @ weights
    return max(float(top / bottom), 0) if bottom > 1e-9 else 1.0


def left_censored_days(cohorts: Cohorts) -> int:
    """How many leading days have "new" users who were already users before the log began.

    Such users return more often than later cohorts do at the same ages. With sign-up dates the users from before the
    first day are known, and no day is censored.
    """
    count = min(tuning.CENSORED_DAYS, int(np.isfinite(cohorts.old_active).sum()) // 3)
    if cohorts.old_sizes[0] > 0 or not cohorts.sizes[:count].any():
        return 0
    early, later = cohorts.active[:count, 1:], cohorts.active[count:, 1:]
    later_rates = divide(np.nansum(later, axis=0), cohorts.sizes[count:] @ np.isfinite(later))
    reached = np.isfinite(later_rates)
    usual = np.nansum(cohorts.sizes[:count] @ np.isfinite(early) * later_rates)
    return count if not reached.any() or np.nansum(early[:, reached]) > tuning.CENSORED_RETURN_RATIO * usual else 0


def from_day(cohorts: Cohorts, start: int) -> Cohorts:
    """The days from `start` on. Earlier cohorts join the old pool, so that each day's DAU is unchanged."""
    active = cohorts.active[start:]
    earlier = np.cumsum(np.where(np.arange(len(cohorts.days)) < start, cohorts.sizes, 0))
    old_sizes = cohorts.old_sizes + earlier - delayed(earlier, active.shape[1])
    old_active = dau(cohorts)[start:] - by_day(active)
    return Cohorts(cohorts.days[start:], cohorts.sizes[start:], active, old_active, old_sizes[start:])
