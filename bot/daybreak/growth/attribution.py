"""Why DAU moved: a day's residual by kind of user, a changed outlook by cause, and cohorts that retain worse."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, divide
from daybreak.core.cohorts import Cohorts
from daybreak.growth import tuning
from daybreak.growth.findings import CohortComparison, CohortCost, DauPart, OutlookChange, ResidualSplit
from daybreak.growth.metrics import RETENTION_AGES
from daybreak.growth.model import forecast_cohorts, outlook_by
from daybreak.growth.outlook import Outlook, Parts
from daybreak.growth.retention import fit_retention
from daybreak.growth.triangle import WEEK, by_day, calendar_days, from_day, with_usual_ages


def split_residual(outlook: Outlook, day: date, expected: float) -> ResidualSplit | None:
    """DAU on `day` against `expected`, in new, retained and old users. Expected parts use earlier days only."""
    history = outlook.history
    earlier_days = (pd.Timestamp(day) - history.cohorts.days[0]).days
    if not 0 < earlier_days < len(history.dau) or np.isnan(history.dau[earlier_days]):
        return None
    if history.first(earlier_days).usable_days < tuning.MIN_DAYS:
        return None
    before = forecast_cohorts(history.first(earlier_days), 1)
    planned = before.projection.parts(before.new_users.expected[0]).scaled_to(np.array([expected]))
    actual = _actual_parts(outlook, before, earlier_days + 1)
    gap = float(history.dau[earlier_days] - expected)

    parts = []
    for name in ("new", "retained", "old"):
        users, forecast = float(getattr(actual, name)[-1]), float(getattr(planned, name)[0])
        parts.append(DauPart(name, users, forecast, users - forecast, (users - forecast) / gap if gap else None))
    return ResidualSplit(day, gap, tuple(sorted(parts, key=lambda part: -(part.share or 0))))


def _actual_parts(outlook: Outlook, before: Outlook, days: int) -> Parts:
    """The parts of the first `days` days, with the same cohorts counted as old as in `before`."""
    history = outlook.history.first(days)
    start = history.cohorts.days.get_loc(before.projection.cohorts.days[0])
    cohorts = from_day(with_usual_ages(history.cohorts), start)
    new = cohorts.active[:, 0]
    return Parts(new, by_day(cohorts.active) - new, cohorts.old_active).scaled_to(history.dau[start:])


def outlook_change(outlook: Outlook) -> OutlookChange | None:
    """Why the forecast differs from that of a week ago, for the last day that both cover.

    That forecast is made again from the data up to that day, by the model that made this one.
    New users are credited with the returns that they bring, at the retention that was expected then.
    """
    known, horizon = len(outlook.history.dau), len(outlook.dates)
    if min(known, horizon) <= WEEK or outlook.history.first(known - WEEK).usable_days < tuning.MIN_DAYS:
        return None
    before = outlook_by(outlook.total_model or outlook.projection.model, outlook.history.first(known - WEEK), horizon)
    then, now = before.parts, outlook.parts
    sizes = np.concatenate([outlook.history.cohorts.sizes[-WEEK:], outlook.new_users.expected[0]])[:horizon]
    with_intake = before.projection.parts(sizes).total - before.projection.parts(before.new_users.expected[0]).total
    was, is_now = float(then.total[-1]), float(now.total[-1 - WEEK])
    new_users, old_users = float(with_intake[-1]), float(now.old[-1 - WEEK] - then.old[-1])
    return OutlookChange(
        day=before.dates[-1].date(),
        since=outlook.history.cohorts.days[-1 - WEEK].date(),
        before=was,
        after=is_now,
        change=is_now - was,
        relative_change=is_now / was - 1 if was else None,
        new_users=new_users,
        retention=is_now - was - new_users - old_users,
        old_users=old_users,
    )


COST_DAYS = 30


def compare_cohorts(outlook: Outlook, first_day: date, last_day: date) -> CohortComparison | None:
    """None until the cohorts have had a day to return, or when those before them give nothing to compare with."""
    cohorts = outlook.history.masked(outlook.projection.cohorts)
    days = cohorts.days.date
    chosen = (days >= first_day) & (days <= last_day)
    before = (days >= first_day - timedelta(days=tuning.REFERENCE_DAYS)) & (days < first_day)
    if not (compared := _compare(cohorts, chosen, before)):
        return None
    change, error = compared
    rates, rates_before = (_pooled_rates(cohorts, members) for members in (chosen, before))
    ages = tuple(age for age in rates if age in rates_before)
    return CohortComparison(
        first_day,
        last_day,
        users=float(cohorts.sizes[chosen].sum()),
        users_before=float(cohorts.sizes[before].sum()),
        ages=ages,
        rates=tuple(rates[age] for age in ages),
        rates_before=tuple(rates_before[age] for age in ages),
        change=change,
        is_clear=abs(change) > tuning.CLEAR_CHANGE * error + 1e-6,
    )


def weak_cohort(outlook: Outlook) -> CohortCost | None:
    """What the last week of cohorts with a return day will cost in DAU 30 days on, if they are clearly weak."""
    cohorts = outlook.history.masked(outlook.projection.cohorts)
    today = cohorts.days[-1].date()
    recent = compare_cohorts(outlook, today - timedelta(days=WEEK), today - timedelta(days=1))
    if not recent or not recent.is_clear or recent.change > -tuning.WEAK_COHORT_DROP:
        return None
    retention, ages = fit_retention(cohorts), COST_DAYS + np.arange(WEEK, 0, -1)
    before, weak = slice(-1 - WEEK - tuning.REFERENCE_DAYS, -1 - WEEK), slice(-1 - WEEK, -1)
    usual = np.average(retention.fitted_rates(int(ages[0]))[before], axis=0, weights=cohorts.sizes[before])
    loss = float(cohorts.sizes[weak] @ usual[ages - 1]) * recent.change
    day = today + timedelta(days=COST_DAYS)
    return CohortCost(recent.first_day, recent.last_day, recent.users, recent.change, day, loss)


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
    # Returns vary more than Poisson counts, so the earlier cohorts' residuals give the dispersion (Wedderburn 1974).
    dispersion = max(float(((actual - expected)[before] ** 2).sum()) / reference, 1)
    return float(actual[chosen].sum()) / compared - 1, float(np.sqrt(dispersion * (1 / compared + 1 / reference)))


def _pooled_rates(cohorts: Cohorts, members: Flags) -> dict[int, float]:
    active = cohorts.active[members]
    users = cohorts.sizes[members] @ np.isfinite(active)
    ages = (age for age in RETENTION_AGES if age < len(users) and users[age])
    return {age: float(np.nansum(active[:, age]) / users[age]) for age in ages}
