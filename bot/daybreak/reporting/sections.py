"""The sections that a report can choose. Each gives the fields of the Brief that it fills."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import pandas as pd

from daybreak.anomalies.explain import movers
from daybreak.brief.compare import gap, points
from daybreak.brief.figures import MetricOutlook, Mover
from daybreak.brief.model import Accounts
from daybreak.brief.record import WINDOW, accuracy
from daybreak.brief.spans import basis_of, daily_mean
from daybreak.core.arrays import known
from daybreak.core.closed import closed_on
from daybreak.core.rollup import narrow
from daybreak.core.segment import Segment
from daybreak.dataset.outlook import metric_outlook
from daybreak.dataset.targets import judge_targets
from daybreak.growth.attribution import outlook_change, weak_cohort
from daybreak.growth.views import dau_by_cohort, retention_curves, retention_heat_map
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
        if target.metric in view.watched
        and target.segment.is_within(view.segment)
        and target.last_day >= view.period.first_day
    ]
    return {"targets": judge_targets(view.snapshot, view.calendar, targets, view.cohorts)}


def _outlooks(view: View) -> Fields:
    daily = [name for name, watched in view.watched.items() if watched.metric.grain == "day"]
    change = outlook_change(view.cohorts) if view.is_long and view.cohorts else None
    return {"outlooks": tuple(filter(None, (_outlook(view, name) for name in daily))), "outlook_change": change}


def _outlook(view: View, name: str) -> MetricOutlook | None:
    watched, horizon = view.watched[name], LONG_HORIZON if view.is_long else SHORT_HORIZON
    is_default = watched.metric.model == "default" and not (name == "dau" and view.cohorts)
    if is_default:
        forecast, segment = watched.replay.ahead, view.segment
    else:
        cohorts = view.cohorts if name == "dau" else None
        forecast = cohorts.dau if cohorts else metric_outlook(view.snapshot, view.calendar, name, view.segment, horizon)
        segment = forecast.segments[0]
    ahead, actuals = forecast.table(segment).head(horizon), watched.panel.series(view.segment)
    spans, latest = view.spans(name), actuals.tail(_WEEK)
    current = spans.actual(latest.index[0], spans.end) if spans.basis == "weighted" else known(latest.mean())
    level = daily_mean(ahead["forecast"].tail(_WEEK), like=latest)
    if level is None:
        return None
    moved = None
    if is_default and len(actuals) > _WEEK:
        a_week_ago = watched.replay.forecast_from(len(actuals) - _WEEK, _WEEK + horizon, segment).table(segment)
        moved = gap(level, daily_mean(a_week_ago["forecast"].tail(_WEEK), like=latest))
    is_open = ~closed_on(spans.panel, ahead.index)[0]
    return MetricOutlook(
        metric=name,
        model=forecast.models[forecast.segments.index(segment)],
        points=points(actuals.tail(max(horizon, 4 * _WEEK)), ahead[is_open].reindex(ahead.index)),
        last_day=ahead.index[-1].date(),
        ahead=level,
        against_now=gap(level, current),
        against_last_forecast=moved,
    )


def _accounting(view: View) -> Fields:
    activity = view.snapshot.activity
    if not activity or "dau" not in view.watched:
        return {}
    table = activity.accounting.get(view.segment, {}).get(view.period.grain, pd.DataFrame(index=pd.DatetimeIndex([])))
    # A half-loaded period would show its missing users as churned.
    end = min(view.period.end, view.spans("dau").end)
    last = view.period.last_complete(end, view.period.grain, view.calendar.week_start)
    rows = table.loc[: last.start].tail(_ACCOUNTING_PERIODS).dropna()
    return {"accounting": tuple(Accounts(start=start.date(), **row) for start, row in rows.to_dict("index").items())}


def _retention(view: View) -> Fields:
    if not view.cohorts:
        return {}
    week_start = view.calendar.week_start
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
    for name, watched in view.watched.items():
        is_count = basis_of(watched.metric) == "total" or watched.metric.kind == "level"
        is_periods_users = (name, view.period.grain) in (("wau", "week"), ("mau", "month"))
        if not (is_count or is_periods_users) or view.spans(name).end < view.period.end:
            continue
        observed = narrow(view.snapshot.metrics[name], view.segment)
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
    as_of = (view.snapshot.end - timedelta(seconds=1)).date()
    return {"repeat": repeat_summary(view.project.settings.output, as_of, view.segment)}


def _record(view: View) -> Fields:
    scores = []
    with view.project.state.connect() as connection:
        for name, watched in view.watched.items():
            issued = next_step_forecasts(connection, watched.metric, view.segment, view.period.end - WINDOW)
            replayed = watched.replay.past.table(view.segment)
            scores.append(accuracy(name, watched.panel.series(view.segment), issued, replayed, view.period.end))
    return {"record": tuple(filter(None, scores))}


SECTIONS: dict[str, Callable[[View], Fields]] = {
    "targets": _targets,
    "outlook": _outlooks,
    "accounting": _accounting,
    "retention": _retention,
    "cohorts": _cohorts,
    "movers": _movers,
    "repeat": _repeat,
    "record": _record,
}
