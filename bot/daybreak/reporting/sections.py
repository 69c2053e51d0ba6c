"""The sections that a report can choose. Each gives the fields of the Brief that it fills."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import pandas as pd

from daybreak.anomalies.explain import movers
from daybreak.brief.figures import Gap, MetricOutlook, Mover
from daybreak.brief.model import Accounts
from daybreak.core.arrays import known
from daybreak.core.errors import InputError
from daybreak.core.period import MONTHS, midnight
from daybreak.core.rollup import narrow
from daybreak.core.segment import Segment
from daybreak.dataset.plan import targets_between
from daybreak.dataset.targets import judge_targets
from daybreak.forecast.models import DEFAULT
from daybreak.growth.attribution import outlook_change, weak_cohort
from daybreak.growth.views import dau_by_cohort, period_curves, period_heat_map, retention_curves, retention_heat_map
from daybreak.reporting import tuning
from daybreak.reporting.compare import gap, points
from daybreak.reporting.readings import assumption
from daybreak.reporting.record import WINDOW, accuracy
from daybreak.reporting.segments import segment_tables
from daybreak.reporting.tree import funnels, tree
from daybreak.reporting.trends import trends
from daybreak.reporting.view import LONG_HORIZON, SHORT_HORIZON, View
from daybreak.state.forecasts import next_step_forecasts
from daybreak.state.repeat import repeat_summary

Fields = dict[str, Any]
_WEEK = 7
_ACCOUNTING_PERIODS = 12
_MOVERS_PER_METRIC = 4
_HANDFUL = 10


def _targets(view: View) -> Fields:
    """A target stays in the report until the period in which its deadline passed.

    Of recurring ones, it shows the last to end within the period, and the one under way.
    """
    settings, first = view.project.settings, view.period.first_day
    targets, unread = [], []
    for goal in settings.targets:
        # A few weeks of a log's hours say nothing of a target for its days.
        is_shown = goal.metric in view.scored and not view.scored[goal.metric].metric.by_hour
        if is_shown and Segment.of(goal.segment).is_within(view.segment):
            try:
                calendar = view.dataset.calendar_of(goal.metric)
                found = targets_between(goal, calendar, first, max(view.dataset.last_day, first))
                ended = [target for target in found[:-1] if target.last_day <= view.period.last_day]
                targets += ended[-1:] + found[-1:]
            except InputError:  # Its text may quote the file, which is not for every reader.
                unread.append(goal.metric)
    still_open = tuple(incident for incident in view.evaluation.incidents if incident.state == "open")
    current = [target for target in targets if target.last_day >= first]
    statuses = judge_targets(replace(view.dataset, open_incidents=still_open), current)
    return {"targets": statuses, "unread_plans": tuple(dict.fromkeys(unread))}


def _outlooks(view: View) -> Fields:
    daily = [name for name, scored in view.scored.items() if scored.metric.grain == "day"]
    change = outlook_change(view.cohorts) if view.is_long and view.cohorts else None
    change = change if change and _is_open(view, change.day) else None
    return {"outlooks": tuple(filter(None, (_outlook(view, name) for name in daily))), "outlook_change": change}


def _is_open(view: View, day: date) -> bool:
    """DAU on a day that will be closed is not worth a sentence."""
    series = view.series["dau"]
    ahead = pd.date_range(series.panel.end, max(series.panel.end, midnight(day)))
    return not series.states.closed_ahead(ahead)[0, -1]


def _outlook(view: View, name: str) -> MetricOutlook | None:
    series, horizon = view.series[name], LONG_HORIZON if view.is_long else SHORT_HORIZON
    forecast = view.forecast(name)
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
    highest = max(actuals.tail(horizon).max(), ahead["forecast"].max())
    return MetricOutlook(
        metric=name,
        model=forecast.models[0],
        points=points(actuals.tail(max(horizon, 4 * _WEEK)), ahead),
        last_day=ahead.index[-1].date(),
        ahead=level,
        against_now=None if assumes else gap(level, current),
        assumes=assumes,
        against_last_forecast=moved,
        is_noise=bool(ahead["hi_95"].tail(_WEEK).median() > tuning.WIDEST_BAND * highest > 0),
    )


def _daily_mean(values: pd.Series, like: pd.Series) -> float | None:
    """The mean of `values` on the weekdays on which `like` has a value, so that closed days distort neither."""
    return known(values[values.index.day_of_week.isin(like.dropna().index.day_of_week)].mean())


def _accounting(view: View) -> Fields:
    activity = view.dataset.activity
    if not activity or "dau" not in view.scored:
        return {}
    grain = view.period.grain
    if grain in MONTHS:  # Distinct users are counted by the calendar's weeks and months only.
        grain = "week" if view.dataset.calendar.fiscal.weeks else "month"
    table = activity.accounting.get(view.segment, {}).get(grain, pd.DataFrame(index=pd.DatetimeIndex([])))
    # A half-loaded period would show its missing users as churned.
    end = min(view.period.end, view.series["dau"].panel.end)
    last = view.period.last_complete(end, grain, view.dataset.calendar.week_start)
    rows = table.loc[: last.start].tail(_ACCOUNTING_PERIODS).dropna()
    accounts = tuple(Accounts(start=start.date(), **row) for start, row in rows.to_dict("index").items())
    return {"accounting": accounts, "accounting_grain": None if grain == view.period.grain else grain}


def _retention(view: View) -> Fields:
    """The pictures follow the report's first retention metric."""
    week_start = view.dataset.calendar.week_start
    name = next((name for name, scored in view.scored.items() if scored.metric.retention), "")
    if cohorts := view.dataset.period_cohorts(name, view.segment):
        curves = period_curves(cohorts, name, week_start)
        back = pd.Series([row.size * rate for row in curves.rows for rate in row.rates if rate is not None])
        return {
            "retention_map": period_heat_map(cohorts, name, week_start),
            "retention_curves": curves if len(back) and back.median() >= tuning.FEWEST_ON_CURVE else None,
        }
    if not view.cohorts:
        return {}
    weak = weak_cohort(view.cohorts)
    return {
        "retention_map": retention_heat_map(
            view.cohorts, "month" if view.period.grain in MONTHS else "week", week_start
        ),
        "retention_curves": retention_curves(view.cohorts, "month", week_start),
        "weak_cohort": weak if weak and _is_open(view, weak.day) else None,
    }


def _cohorts(view: View) -> Fields:
    return {"cohort_stack": dau_by_cohort(view.cohorts) if view.cohorts else None}


def _movers(view: View) -> Fields:
    """Counts only: a small segment's rate swings widely and says little."""
    found, period = [], view.period
    previous = view.dataset.calendar.previous(period)
    is_counted = period.grain == "week" or (period.is_calendar_months and previous.is_calendar_months)
    for name, scored in view.scored.items():
        is_count = scored.metric.arithmetic.is_additive
        is_periods_users = is_counted and (name, period.grain) in (("wau", "week"), ("mau", "month"))
        if not (is_count or is_periods_users) or view.series[name].panel.end < view.period.end:
            continue
        observed = narrow(view.dataset.metrics[name], view.segment)
        moved: list[Mover] = []
        for cause in movers(observed, period, previous, limit=_MOVERS_PER_METRIC):
            if cause.actual is not None and (change := gap(cause.actual, cause.expected)) and change.difference:
                segment = Segment.of(dict(view.segment) | dict(cause.segment))
                if not any(_is_twin(view, mover, segment, change) for mover in moved):
                    moved.append(Mover(metric=name, segment=segment, actual=cause.actual, against_previous=change))
        # One user in a small country is no mover, unless nothing moved much more.
        sizes = [abs(mover.against_previous.difference) for mover in moved]
        least = min(_HANDFUL, max(sizes, default=0) / _HANDFUL)
        found += [mover for mover, size in zip(moved, sizes, strict=True) if size >= least]
    return {"movers": tuple(found)}


def _is_twin(view: View, mover: Mover, segment: Segment, change: Gap) -> bool:
    """A group that holds one value moves just as that value does."""
    dimensions = {*mover.segment.dimensions, *segment.dimensions}
    groups = view.project.settings.groups.items()
    return mover.against_previous == change and any({name, group.of} <= dimensions for name, group in groups)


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
    "trends": trends,
    "segments": segment_tables,
    "targets": _targets,
    "outlook": _outlooks,
    "accounting": _accounting,
    "retention": _retention,
    "cohorts": _cohorts,
    "movers": _movers,
    "repeat": _repeat,
    "record": _record,
}
