"""Where each target stands on a snapshot."""

from collections.abc import Iterable
from dataclasses import astuple
from datetime import date, timedelta

import numpy as np
import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.calendar import Calendar
from daybreak.core.closed import closed_as_zero
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.observed import Snapshot
from daybreak.core.panel import Panel
from daybreak.core.rollup import narrow, roll_up
from daybreak.core.segment import TOTAL
from daybreak.core.target import Target
from daybreak.dataset.cohorts import cohort_outlook
from daybreak.forecast.estimate import Estimate
from daybreak.growth.findings import TargetStatus
from daybreak.growth.outlook import Outlook
from daybreak.growth.targets import first_day_of, target_status, with_levers

_FURTHEST_DAYS = Limits().max_horizon


def judge_targets(
    snapshot: Snapshot, calendar: Calendar, targets: Iterable[Target], outlook: Outlook | None = None
) -> tuple[TargetStatus, ...]:
    """One status for each target. One that cannot be judged says why, and does not hold back the others.

    `outlook` saves a second fit where it has a DAU target's segment and reaches its deadline.
    """
    statuses = []
    for target in targets:
        try:
            statuses.append(_judge(snapshot, calendar, target, outlook))
        except InputError as error:
            statuses.append(TargetStatus(target, "unknown", note=str(error)))
    return tuple(statuses)


def _judge(snapshot: Snapshot, calendar: Calendar, target: Target, outlook: Outlook | None) -> TargetStatus:
    if target.metric not in snapshot.metrics:
        raise InputError(snapshot.failures.get(target.metric, f"{target.metric} has not been read."))
    observed = snapshot.metrics[target.metric]
    metric, panel = observed.metric, narrow(roll_up(observed, "day"), target.segment).total
    if not len(panel.dates):
        raise InputError(f"{metric.title} has no complete day yet.")
    first_day, days_left = first_day_of(target, metric), (target.last_day - panel.dates[-1].date()).days
    if first_day < panel.dates[0].date():
        raise InputError(f"The data begins on {panel.dates[0]:%Y-%m-%d}, after the target's first day.")
    if days_left > _FURTHEST_DAYS:
        raise InputError(f"The deadline is over {_FURTHEST_DAYS:,} days away, which is too far to forecast.")
    if days_left <= 0:
        return target_status(target, metric, panel, None)

    own_calendar = calendar.for_metric(metric.name)
    if metric.name != "dau" or not snapshot.activity:
        return target_status(target, metric, panel, _estimate(metric, panel, own_calendar, first_day, target.last_day))
    if not outlook or outlook.history.segment != target.segment or outlook.dates[-1].date() < target.last_day:
        outlook = cohort_outlook(snapshot, calendar, target.segment, days_left)
    if first_day == target.last_day:
        estimate = Estimate.at(outlook.dau, target.last_day, target.segment)
    else:
        days = pd.concat([panel.series(), outlook.dau.table(target.segment)["forecast"]])
        mean = days[pd.Timestamp(first_day) : pd.Timestamp(target.last_day)].mean()
        estimate = _moved(_estimate(metric, panel, own_calendar, first_day, target.last_day), mean)
    return with_levers(target_status(target, metric, panel, estimate), outlook)


def _estimate(metric: Metric, panel: Panel, calendar: Calendar, first: date, last: date) -> Estimate:
    """The metric's value over those days. Only the default engine has bands for a period, so it makes those."""
    from daybreak.forecast.engine import replay
    from daybreak.forecast.models import forecast_with

    days_left = (last - panel.dates[-1].date()).days
    if first == last:
        return Estimate.at(forecast_with(metric.model, panel, days_left, calendar), last)
    if metric.kind == "sum":
        # A past day with no value adds nothing to the final total, so it adds nothing to its forecast.
        rest = replay(closed_as_zero(panel), calendar).total(max(first, last - timedelta(days=days_left - 1)), last)
        return _moved(rest, rest.expected + np.nansum(panel.since(first).values))
    replayed = replay(panel, calendar, days_left)
    total = replayed.total(first, last)
    period = slice(pd.Timestamp(first), pd.Timestamp(last))
    values = pd.concat([panel.series(), replayed.ahead.table(TOTAL)["forecast"]])[period].to_numpy()
    weights = np.ones(len(panel.dates) + days_left)
    if panel.denominators is not None:
        sizes = forecast_with("default", Panel(panel.dates, panel.denominators), days_left, calendar)
        weights = np.concatenate([panel.denominators[0], sizes.expected[0]])
    weights = pd.Series(weights, panel.dates.append(replayed.ahead.dates))[period].to_numpy()
    known = np.isfinite(values * weights)
    mean = np.average(values[known], weights=weights[known]) if weights[known].any() else np.nan
    return _moved(Estimate(*(edge / len(values) for edge in astuple(total))), mean)


def _moved(estimate: Estimate, expected: float) -> Estimate:
    return Estimate(*(float(edge - estimate.expected + expected) for edge in astuple(estimate)))
