"""The sections that a report can choose. Each gives the fields of the Brief that it fills."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pandas as pd

from daybreak.anomalies.explain import movers
from daybreak.brief.figures import MetricOutlook, Mover
from daybreak.brief.model import Accounts
from daybreak.core.arrays import known
from daybreak.core.rollup import narrow
from daybreak.core.segment import Segment
from daybreak.dataset.targets import judge_targets
from daybreak.forecast.models import DEFAULT
from daybreak.growth.attribution import outlook_change, weak_cohort
from daybreak.growth.views import dau_by_cohort, period_curves, period_heat_map, retention_curves, retention_heat_map
from daybreak.reporting.compare import gap, points
from daybreak.reporting.readings import assumption
from daybreak.reporting.record import WINDOW, accuracy
from daybreak.reporting.tree import funnels, tree
from daybreak.reporting.view import LONG_HORIZON, SHORT_HORIZON, View
from daybreak.state.forecasts import next_step_forecasts
from daybreak.state.repeat import repeat_summary

Fields = dict[str, Any]
_WEEK = 7
_ACCOUNTING_PERIODS = 12
_MOVERS_PER_METRIC = 4
_HANDFUL = 10


def _targets(view: View) -> Fields:
    """A target stays in the report until the period in which its deadline passed."""
    targets = [
        target
        for target in (settings.target for settings in view.project.settings.targets)
        if target.metric in view.scored
        and target.segment.is_within(view.segment)
        and target.last_day >= view.period.first_day
    ]
    still_open = tuple(incident for incident in view.evaluation.incidents if incident.state == "open")
    return {"targets": judge_targets(replace(view.dataset, open_incidents=still_open), targets)}


def _outlooks(view: View) -> Fields:
    daily = [name for name, scored in view.scored.items() if scored.metric.grain == "day"]
    change = outlook_change(view.cohorts) if view.is_long and view.cohorts else None
    return {"outlooks": tuple(filter(None, (_outlook(view, name) for name in daily))), "outlook_change": change}


def _outlook(view: View, name: str) -> MetricOutlook | None:
    series, horizon = view.series[name], LONG_HORIZON if view.is_long else SHORT_HORIZON
    forecast = series.forecast(horizon)
    ahead, actuals = forecast.table(view.segment), series.panel.series(view.segment)
    latest = actuals.tail(_WEEK)
    current = series.actual(latest.index[0], series.panel.end, series.metric.arithmetic.per_date)
    level = _daily_mean(ahead["forecast"].tail(_WEEK), like=latest)
    if level is None:
        return None
    moved = None
    if forecast.models == (DEFAULT,) and len(actuals) > _WEEK:
        a_week_ago = series.before(latest.index[0]).forecast(_WEEK + horizon, DEFAULT).table(view.segment)
        moved = gap(level, _daily_mean(a_week_ago["forecast"].tail(_WEEK), like=latest))
    assumes = assumption(view.evaluation.incidents, name, view.segment, ahead["forecast"])
    return MetricOutlook(
        metric=name,
        model=forecast.models[0],
        points=points(actuals.tail(max(horizon, 4 * _WEEK)), ahead),
        last_day=ahead.index[-1].date(),
        ahead=level,
        against_now=None if assumes else gap(level, current),
        assumes=assumes,
        against_last_forecast=moved,
    )


def _daily_mean(values: pd.Series, like: pd.Series) -> float | None:
    """The mean of `values` on the weekdays on which `like` has a value, so that closed days distort neither."""
    return known(values[values.index.day_of_week.isin(like.dropna().index.day_of_week)].mean())


def _accounting(view: View) -> Fields:
    activity = view.dataset.activity
    if not activity or "dau" not in view.scored:
        return {}
    table = activity.accounting.get(view.segment, {}).get(view.period.grain, pd.DataFrame(index=pd.DatetimeIndex([])))
    # A half-loaded period would show its missing users as churned.
    end = min(view.period.end, view.series["dau"].panel.end)
    last = view.period.last_complete(end, view.period.grain, view.dataset.calendar.week_start)
    rows = table.loc[: last.start].tail(_ACCOUNTING_PERIODS).dropna()
    return {"accounting": tuple(Accounts(start=start.date(), **row) for start, row in rows.to_dict("index").items())}


def _retention(view: View) -> Fields:
    """The pictures follow the report's first retention metric."""
    week_start = view.dataset.calendar.week_start
    name = next((name for name, scored in view.scored.items() if scored.metric.retention), "")
    if cohorts := view.dataset.period_cohorts(name, view.segment):
        return {
            "retention_map": period_heat_map(cohorts, name, week_start),
            "retention_curves": period_curves(cohorts, name, week_start),
        }
    if not view.cohorts:
        return {}
    return {
        "retention_map": retention_heat_map(
            view.cohorts, "month" if view.period.grain == "month" else "week", week_start
        ),
        "retention_curves": retention_curves(view.cohorts, "month", week_start),
        "weak_cohort": weak_cohort(view.cohorts),
    }


def _cohorts(view: View) -> Fields:
    return {"cohort_stack": dau_by_cohort(view.cohorts) if view.cohorts else None}


def _movers(view: View) -> Fields:
    """Counts only: a small segment's rate swings widely and says little."""
    found = []
    for name, scored in view.scored.items():
        is_count = scored.metric.arithmetic.is_additive
        is_periods_users = (name, view.period.grain) in (("wau", "week"), ("mau", "month"))
        if not (is_count or is_periods_users) or view.series[name].panel.end < view.period.end:
            continue
        observed = narrow(view.dataset.metrics[name], view.segment)
        moved = []
        for cause in movers(observed, view.period, view.period.previous(), limit=_MOVERS_PER_METRIC):
            if cause.actual is not None and (change := gap(cause.actual, cause.expected)) and change.difference:
                segment = Segment.of(dict(view.segment) | dict(cause.segment))
                moved.append(Mover(metric=name, segment=segment, actual=cause.actual, against_previous=change))
        # One user in a small country is no mover, unless nothing moved much more.
        sizes = [abs(mover.against_previous.difference) for mover in moved]
        least = min(_HANDFUL, max(sizes, default=0) / _HANDFUL)
        found += [mover for mover, size in zip(moved, sizes, strict=True) if size >= least]
    return {"movers": tuple(found)}


def _repeat(view: View) -> Fields:
    if not view.project.settings.repeat:
        return {}
    # Scores are made on their own schedule, often between the period's end and the report.
    as_of = (view.dataset.end - timedelta(seconds=1)).date()
    return {"repeat": repeat_summary(view.project.output, as_of, view.segment)}


def _record(view: View) -> Fields:
    scores = []
    with view.project.state.connect() as connection:
        for name, scored in view.scored.items():
            issued = next_step_forecasts(connection, scored.metric, view.segment, view.period.end - WINDOW)
            replayed = scored.scores.replay.past.table(view.segment)
            scores.append(accuracy(name, scored.series.panel.series(view.segment), issued, replayed, view.period.end))
    return {"record": tuple(filter(None, scores))}


SECTIONS: dict[str, Callable[[View], Fields]] = {
    "tree": tree,
    "funnels": funnels,
    "targets": _targets,
    "outlook": _outlooks,
    "accounting": _accounting,
    "retention": _retention,
    "cohorts": _cohorts,
    "movers": _movers,
    "repeat": _repeat,
    "record": _record,
}
