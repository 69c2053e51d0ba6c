"""Each metric's last weeks and months, and its figures to date, against last year and the plan."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from datetime import datetime, timedelta
from typing import Any, get_args

import numpy as np

from daybreak.brief.figures import Band, ToDate, Trend, TrendPoint
from daybreak.core.calendar import Interval
from daybreak.core.errors import InputError
from daybreak.core.kinds import Arithmetic
from daybreak.core.period import Grain, Period, is_shorter
from daybreak.core.target import Target
from daybreak.dataset.plan import Plan, targets_between
from daybreak.reporting import tuning
from daybreak.reporting.compare import band, gap
from daybreak.reporting.readings import comparable, rests_on_lost_days
from daybreak.reporting.view import LONG_HORIZON, View

_INSTANT = timedelta(seconds=1)
_REACH = timedelta(days=400)


def trends(view: View) -> dict[str, Any]:
    """A metric that echoes another has one only if the report lists it, or it has a target."""
    asked = {*view.report.metrics, *(target.metric for target in view.project.settings.targets)}
    names = [name for name, scored in view.scored.items() if name in asked or not scored.metric.is_echo]
    return {"trends": tuple(_trend(view, name) for name in names)}


def _trend(view: View, name: str) -> Trend:
    plan = Plan(view.series[name], _targets(view, name))
    weeks = _points(view, name, plan, "week", *tuning.TREND_WEEKS)
    months = _points(view, name, plan, "month", *tuning.TREND_MONTHS)
    return Trend(
        metric=name,
        weeks=weeks,
        months=months,
        to_date=tuple(_to_date(view, name, plan)),
        is_noise=_is_noise(view, name, months or weeks),
    )


def _targets(view: View, name: str) -> list[Target]:
    settings, day, found = view.project.settings, view.period.last_day, []
    for goal in settings.targets:
        if (goal.metric, goal.segment) == (name, view.report.segment):
            with suppress(InputError):  # The targets section says that the plan cannot be read.
                found += targets_between(goal, view.dataset.calendar_of(name), day - _REACH, day + _REACH)
    return found


def _to_date(view: View, name: str, plan: Plan) -> Iterator[ToDate]:
    """Through the report's period, or a lagging metric's newest date. A week counts where its first day does."""
    series, calendar = view.series[name], view.dataset.calendar_of(name)
    metric, dates = series.metric, series.panel.dates
    end = calendar.containing(min(view.period.end, series.panel.end), max(metric.grain, "day", key=_length)).start
    if end <= dates[0]:
        return
    for interval in get_args(Interval):
        grain: Grain = "quarter" if interval == "year" else interval
        if is_shorter(grain, metric.grain):
            continue
        start, period_end = calendar.bounds(series.panel.before(end).dates[-1].to_pydatetime(), interval)
        if metric.grain == "week":
            start = calendar.containing(start - _INSTANT, "week").end
        span = Period(start, end, "week" if metric.grain == "week" else grain)
        # Only a whole week or month has a distinct count of its own, so part of one is compared like for like.
        arithmetic = None if end == period_end and interval in ("week", "month") else metric.arithmetic
        columns = slice(*dates.searchsorted([start, end]))
        lost, now = dates[columns][series.gaps[0, columns]], _value(view, name, span, arithmetic)
        actual = series.actual(start, end, arithmetic)
        yield ToDate(
            interval=interval,
            first_day=start.date(),
            last_day=span.last_day,
            actual=actual,
            lost_dates=0 if actual is None else lost.normalize().nunique(),
            against_last_year=gap(now, _value(view, name, calendar.year_before(span), arithmetic)),
            against_plan=gap(now, plan.over(start, end, period_end)),
        )


def _length(grain: Grain) -> int:
    return get_args(Grain).index(grain)


def _value(view: View, name: str, period: Period, arithmetic: Arithmetic | None = None) -> float | None:
    series = view.series[name]
    is_short = series.metric.arithmetic.takes_last and rests_on_lost_days(view, series.metric, period)
    return None if is_short else comparable(series, period, arithmetic)


def _points(view: View, name: str, plan: Plan, grain: Grain, past: int, ahead: int) -> tuple[TrendPoint, ...]:
    """The same periods for every metric. A total of weeks has no calendar months, which would hold four or five."""
    series, calendar = view.series[name], view.dataset.calendar_of(name)
    metric = series.metric
    is_uneven = (
        (metric.grain, grain) == ("week", "month") and metric.arithmetic.accumulates and not calendar.fiscal.weeks
    )
    if is_uneven or (grain == "week" and is_shorter("week", metric.grain)):
        return ()
    if grain == "month" and metric.grain == "quarter":
        grain, past, ahead = "quarter", past // 3, 1
    periods = [calendar.last_complete(view.dataset.end, grain)]
    while len(periods) < past:
        periods.insert(0, calendar.previous(periods[0]))
    while len(periods) < past + ahead:
        periods.append(calendar.containing(periods[-1].end, grain))
    return tuple(
        TrendPoint(
            period=period,
            value=(value := series.actual(period.start, period.end)),
            is_short=value is not None and _value(view, name, period) is None,
            band=_forecast(view, name, period.start, period.end),
            last_year=_value(view, name, calendar.year_before(period)),
            target=_target(plan, period),
        )
        for period in periods
    )


def _target(plan: Plan, period: Period) -> float | None:
    planned = plan.over(period.start, period.end)
    return plan.level_due(period.start, period.end) if planned is None else planned


def _forecast(view: View, name: str, start: datetime, end: datetime) -> Band | None:
    """A formula whose inputs are rolled up first has none, since its days would not combine into the same thing."""
    series = view.series[name]
    panel = series.panel
    is_in_reach = panel.dates[0] <= start and panel.end < end <= panel.end + timedelta(days=LONG_HORIZON)
    if not (view.is_long and is_in_reach) or panel.grain != "day" or series.metric.arithmetic.is_recomputed:
        return None
    return band(astuple(series.outcomes(view.forecast(name), start, end)[0].estimate))


def _is_noise(view: View, name: str, points: tuple[TrendPoint, ...]) -> bool:
    """Whether it is a share of so few users, even by the month, that chance decides its shape."""
    series, periods = view.series[name], [point.period for point in points if point.value is not None]
    if not (periods and (series.metric.retention or series.metric.steps or series.metric.funnel)):
        return False
    successes = [np.nansum(series.panel.between(period.start, period.end).parts[0]) for period in periods]
    return bool(np.median(successes) < tuning.FEWEST_SUCCESSES)
