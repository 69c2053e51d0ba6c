"""Exact splits: of a day's miss into its users, and of a changed outlook into its causes."""

from datetime import date

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.growth.choice import outlook_by
from daybreak.growth.findings import MissSplit, OutlookChange, Part
from daybreak.growth.model import MIN_DAYS, forecast_cohorts
from daybreak.growth.outlook import Outlook, Parts
from daybreak.growth.triangle import by_day, from_day, with_usual_ages


def split_miss(outlook: Outlook, day: date, expected: float) -> MissSplit | None:
    """DAU on `day` against `expected`, in new, retained and old users. Expected parts use earlier days only."""
    history = outlook.history
    earlier_days = (pd.Timestamp(day) - history.cohorts.days[0]).days
    if not MIN_DAYS <= earlier_days < len(history.dau):
        return None
    before = forecast_cohorts(history.first(earlier_days), 1)
    planned = before.projection.parts(before.new_users.expected[0]).scaled_to(np.array([expected]))
    actual = _actual_parts(outlook, before, earlier_days + 1)
    gap = float(history.dau[earlier_days] - expected)

    def part(values: Floats, forecast: Floats) -> tuple[float, float, float, float | None]:
        miss = float(values[-1] - forecast[0])
        return float(values[-1]), float(forecast[0]), miss, miss / gap if gap else None

    parts = (
        Part("new", *part(actual.new, planned.new)),
        Part("retained", *part(actual.retained, planned.retained)),
        Part("old", *part(actual.old, planned.old)),
    )
    return MissSplit(day, gap, tuple(sorted(parts, key=lambda part: -(part.share or 0))))


def _actual_parts(outlook: Outlook, before: Outlook, days: int) -> Parts:
    """The parts of the first `days` days, with the old pool drawn where `before` drew it."""
    history = outlook.history.first(days)
    start = history.cohorts.days.get_loc(before.projection.cohorts.days[0])
    cohorts = from_day(with_usual_ages(history.cohorts), start)
    new = cohorts.active[:, 0]
    return Parts(new, by_day(cohorts.active) - new, cohorts.old_active).scaled_to(history.dau[start:])


def outlook_change(outlook: Outlook, days: int = 7) -> OutlookChange | None:
    """Why the forecast differs from that of `days` ago, for the last day that both cover.

    That forecast is made again from the data up to that day, by the model that made this one.
    New users are credited with the returns that they bring, at the retention that was expected then.
    """
    known, horizon = len(outlook.history.dau), len(outlook.dates)
    if known - days < MIN_DAYS or horizon <= days:
        return None
    before = outlook_by(outlook.total_model or outlook.projection.model, outlook.history.first(known - days), horizon)
    then, now = before.parts, outlook.parts
    sizes = np.concatenate([outlook.history.cohorts.sizes[-days:], outlook.new_users.expected[0]])[:horizon]
    with_intake = before.projection.parts(sizes).total - before.projection.parts(before.new_users.expected[0]).total
    was, is_now = float(then.total[-1]), float(now.total[-1 - days])
    new_users, old_users = float(with_intake[-1]), float(now.old[-1 - days] - then.old[-1])
    return OutlookChange(
        day=before.dates[-1].date(),
        since=outlook.history.cohorts.days[-1 - days].date(),
        before=was,
        after=is_now,
        change=is_now - was,
        relative_change=is_now / was - 1 if was else None,
        new_users=new_users,
        retention=is_now - was - new_users - old_users,
        old_users=old_users,
    )
