"""Each metric in the report's period, against what was expected and against earlier periods."""

from dataclasses import astuple
from datetime import datetime, timedelta
from typing import Any, get_args

import numpy as np
import pandas as pd

from daybreak.alerting.evaluate import ScoredMetric
from daybreak.anomalies.assessment import Assessment, Observation
from daybreak.brief.figures import Band, Point, Reading, Status
from daybreak.core.closed import closed_on
from daybreak.core.period import Grain, Period
from daybreak.core.rollup import gaps
from daybreak.core.segment import Segment
from daybreak.dataset.series import MetricSeries
from daybreak.reporting.compare import band, gap
from daybreak.reporting.view import View

_CHART_LENGTH: dict[Grain, int] = {"hour": 72, "day": 35, "week": 13, "month": 13, "quarter": 9}


def readings(view: View) -> tuple[Reading, ...]:
    """A metric that a young log cannot have yet, such as day-30 retention, is unjudged and no failure."""
    return tuple(
        _reading(view, name) if name in view.scored else Reading(metric=name, status="unjudged", period=None)
        for name in view.names
        if name in view.scored or name in view.dataset.too_young
    )


def _reading(view: View, name: str) -> Reading:
    scored, series = view.scored[name], view.series[name]
    grain = max(view.period.grain, scored.metric.grain, key=get_args(Grain).index)
    due_end = min(view.period.end, view.dataset.end - scored.metric.lag)
    due = Period.last_complete(due_end, grain, view.dataset.calendar.week_start)
    period = Period.last_complete(min(due_end, series.panel.end), grain, view.dataset.calendar.week_start)
    if period.start < series.panel.dates[0]:
        return Reading(metric=name, status="late" if name in view.dataset.late else "unjudged", period=None)

    figures = _one_date(view, scored, period) if grain == scored.metric.grain else _several(view, name, series, period)
    if period != due:
        figures["status"] = "late"
    actual, expected = figures["actual"], figures["band"]
    back = timedelta(weeks=1)
    previous = (
        period.previous() if grain in ("week", "month") else Period(period.start - back, period.end - back, grain)
    )
    last_year = period.year_before()
    part = series.panel.since(period.start).before(period.end)
    return Reading(
        metric=name,
        period=period,
        cohort_size=np.nansum(part.parts[1]) if scored.metric.retention else None,
        closed=actual is None and bool(closed_on(series.panel, part.dates).all()),
        against_expected=gap(actual, expected and expected.expected),
        against_previous=gap(actual, series.actual(previous.start, previous.end)),
        against_last_year=gap(actual, series.actual(last_year.start, last_year.end)),
        **figures,
    )


def judged_points(scored: ScoredMetric, segment: Segment, end: datetime) -> tuple[Point, ...]:
    """The dates that lead up to `end`, as each was judged."""
    dates = scored.series.panel.before(end).dates[-_CHART_LENGTH[scored.metric.grain] :]
    return tuple(_point(assessment) for assessment in _assessments(scored, segment, dates))


def band_of(judged: Observation) -> Band | None:
    return band((judged.expected, judged.lo_80, judged.hi_80, judged.lo_95, judged.hi_95))


def _one_date(view: View, scored: ScoredMetric, period: Period) -> dict[str, Any]:
    assessment = scored.assessment(view.segment, period.start)
    return {
        "status": "expected" if assessment.status == "normal" else assessment.status,
        "actual": assessment.reading.value,
        "band": band_of(assessment.reading),
        "special": bool(scored.scores.replay.special[scored.scores.column_of[period.start]]),
        "provisional": assessment.provisional,
        "history": judged_points(scored, view.segment, period.end),
    }


def _several(view: View, name: str, series: MetricSeries, period: Period) -> dict[str, Any]:
    """A period of several dates is judged against the forecast made before it began."""
    actual = series.actual(period.start, period.end)
    expected = None
    if period.start > series.panel.dates[0]:
        expected = band(astuple(series.expected(period.start, period.end)))
    assessments = _assessments(
        view.scored[name], view.segment, series.panel.since(period.start).before(period.end).dates
    )
    status: Status = "unjudged"
    if actual is not None and expected is not None:
        off: Status = "alert" if any(assessment.status == "alert" for assessment in assessments) else "unusual"
        ends_in_incident = assessments[-1].status == "alert"
        status = "expected" if expected.lo_95 <= actual <= expected.hi_95 and not ends_in_incident else off

    mark = status if status == "alert" or status == "unusual" else None
    history, earlier = [Point(at=period.start, value=actual, band=expected, mark=mark)], period.previous()
    while len(history) < _CHART_LENGTH[period.grain] and earlier.start >= series.panel.dates[0]:
        history.insert(0, Point(at=earlier.start, value=series.actual(earlier.start, earlier.end)))
        earlier = earlier.previous()
    return {
        "status": status,
        "basis": series.metric.arithmetic.basis,
        "actual": actual,
        "band": expected,
        "provisional": any(assessment.provisional for assessment in assessments),
        "unusual_days": len({v.reading.date.date() for v in assessments if v.status in ("unusual", "alert")}),
        "missing_days": len(gaps(series.panel, period.start, period.end))
        if series.metric.arithmetic.accumulates
        else 0,
        "history": tuple(history),
    }


def _assessments(scored: ScoredMetric, segment: Segment, dates: pd.DatetimeIndex) -> list[Assessment]:
    return [scored.assessment(segment, date) for date in dates.to_pydatetime()]


def _point(assessment: Assessment) -> Point:
    mark = assessment.status if assessment.status == "alert" or assessment.status == "unusual" else None
    return Point(
        at=assessment.reading.date, value=assessment.reading.value, band=band_of(assessment.reading), mark=mark
    )
