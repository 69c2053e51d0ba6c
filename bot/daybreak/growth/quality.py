"""How well some cohorts stay, against those before them at the same ages and with each day's effect taken out."""

from datetime import date, timedelta

import numpy as np

from daybreak.core.arrays import Flags, divide
from daybreak.core.cohorts import Cohorts
from daybreak.growth.findings import CohortCost, CohortStay
from daybreak.growth.outlook import Outlook
from daybreak.growth.retention import fit_retention
from daybreak.growth.triangle import calendar_days

BEFORE_DAYS = 28
COST_DAYS = 30
_QUOTED_AGES = (1, 7, 30)
_CLEAR = 3.0  # standard errors; high, because a daily report asks this every day
_WORTH_TELLING = 0.05


def cohort_stay(outlook: Outlook, first_day: date, last_day: date) -> CohortStay | None:
    """None until the cohorts have had a day to return, or when those before them give nothing to compare with."""
    cohorts = outlook.projection.cohorts
    days = cohorts.days.date
    chosen = (days >= first_day) & (days <= last_day)
    before = (days >= first_day - timedelta(days=BEFORE_DAYS)) & (days < first_day)
    if not (comparison := _compare(cohorts, chosen, before)):
        return None
    change, error = comparison
    rates, rates_before = (_pooled_rates(cohorts, members) for members in (chosen, before))
    ages = tuple(age for age in rates if age in rates_before)
    return CohortStay(
        first_day,
        last_day,
        users=float(cohorts.sizes[chosen].sum()),
        users_before=float(cohorts.sizes[before].sum()),
        ages=ages,
        rates=tuple(rates[age] for age in ages),
        rates_before=tuple(rates_before[age] for age in ages),
        change=change,
        is_clear=abs(change) > _CLEAR * error + 1e-6,
    )


def weak_cohort(outlook: Outlook, days: int = 7) -> CohortCost | None:
    """What the last `days` cohorts with a return day will cost in DAU 30 days on, if they are clearly weak."""
    cohorts = outlook.projection.cohorts
    today = cohorts.days[-1].date()
    stay = cohort_stay(outlook, today - timedelta(days=days), today - timedelta(days=1))
    if not stay or not stay.is_clear or stay.change > -_WORTH_TELLING:
        return None
    retention, ages = fit_retention(cohorts), COST_DAYS + np.arange(days, 0, -1)
    before, weak = slice(-1 - days - BEFORE_DAYS, -1 - days), slice(-1 - days, -1)
    usual = np.average(retention.fitted_rates(int(ages[0]))[before], axis=0, weights=cohorts.sizes[before])
    loss = float(cohorts.sizes[weak] @ usual[ages - 1]) * stay.change
    return CohortCost(stay.first_day, stay.last_day, stay.users, stay.change, today + timedelta(days=COST_DAYS), loss)


def _compare(cohorts: Cohorts, chosen: Flags, before: Flags) -> tuple[float, float] | None:
    """The chosen cohorts' returns over those that the earlier cohorts' curve predicts, less 1, and its error."""
    returns = np.nan_to_num(cohorts.active[:, 1:])
    effects = np.pad(np.nan_to_num(fit_retention(cohorts).day_effects), (0, cohorts.active.shape[1]))
    exposure = cohorts.sizes[:, None] * effects[calendar_days(cohorts.active)[:, 1:]]
    curve = divide(returns[before].sum(axis=0), exposure[before].sum(axis=0))
    ages = np.isfinite(curve) & (exposure[chosen].sum(axis=0) > 0)
    actual, expected = returns[:, ages].sum(axis=1), exposure[:, ages] @ curve[ages]
    compared, reference = float(expected[chosen].sum()), float(expected[before].sum())
    if not compared or not reference:
        return None
    # One user returns many times and cohorts differ, so the earlier cohorts' own scatter measures the noise.
    noise = max(float(((actual - expected)[before] ** 2).sum()) / reference, 1)
    return float(actual[chosen].sum()) / compared - 1, float(np.sqrt(noise * (1 / compared + 1 / reference)))


def _pooled_rates(cohorts: Cohorts, members: Flags) -> dict[int, float]:
    active = cohorts.active[members]
    users = cohorts.sizes[members] @ np.isfinite(active)
    ages = (age for age in _QUOTED_AGES if age < len(users) and users[age])
    return {age: float(np.nansum(active[:, age]) / users[age]) for age in ages}
