"""Each metric in the report's period, against what was expected and against earlier periods."""

from datetime import datetime, timedelta
from typing import Any, get_args

import numpy as np
import pandas as pd

from daybreak.alerting.watch import Watched
from daybreak.anomalies.assessment import Assessment, Observation
from daybreak.brief.compare import band, gap
from daybreak.brief.figures import Band, Point, Reading, Status
from daybreak.brief.spans import Spans
from daybreak.core.closed import closed_on
from daybreak.core.period import Grain, Period
from daybreak.core.rollup import gaps
from daybreak.core.segment import Segment
from daybreak.reporting.view import View

_CHART_LENGTH: dict[Grain, int] = {"hour": 72, "day": 35, "week": 13, "month": 13}


def readings(view: View) -> tuple[Reading, ...]:
    """A metric that a young log cannot have yet, such as day-30 retention, is unjudged and no failure."""
    return tuple(
        _reading(view, name) if name in view.watched else Reading(metric=name, status="unjudged", period=None)
        for name in view.names
        if name in view.watched or name in view.snapshot.too_young
    )


def _reading(view: View, name: str) -> Reading:
    watched, spans = view.watched[name], view.spans(name)
    grain = max(view.period.grain, watched.metric.grain, key=get_args(Grain).index)
    due_end = min(view.period.end, view.snapshot.end - timedelta(days=watched.metric.lag_days))
    due = Period.last_complete(due_end, grain, view.calendar.week_start)
    period = Period.last_complete(min(due_end, spans.end), grain, view.calendar.week_start)
    if period.start < spans.panel.dates[0]:
        return Reading(metric=name, status="late" if name in view.watch.late else "unjudged", period=None)

    figures = _one_date(view, watched, period) if grain == watched.metric.grain else _several(view, name, spans, period)
    if period != due:
        figures["status"] = "late"
    actual, expected = figures["actual"], figures["band"]
    back = timedelta(weeks=1)
    previous = period.previous() if view.is_long else Period(period.start - back, period.end - back, grain)
    last_year = period.year_before()
    part = spans.panel.since(period.start).before(period.end)
    is_retention = name.startswith("retention_d") and name not in view.project.settings.metrics
    return Reading(
        metric=name,
        period=period,
        cohort_size=np.nansum(part.denominators) if is_retention and part.denominators is not None else None,
        closed=actual is None and bool(closed_on(spans.panel, part.dates).all()),
        against_expected=gap(actual, expected and expected.expected),
        against_previous=gap(actual, spans.actual(previous.start, previous.end)),
        against_last_year=gap(actual, spans.actual(last_year.start, last_year.end)),
        **figures,
    )


def judged_points(watched: Watched, segment: Segment, end: datetime) -> tuple[Point, ...]:
    """The dates that lead up to `end`, as each was judged."""
    dates = watched.panel.before(end).dates[-_CHART_LENGTH[watched.metric.grain] :]
    return tuple(_point(verdict) for verdict in _verdicts(watched, segment, dates))


def band_of(judged: Observation) -> Band | None:
    return band((judged.expected, judged.lo_80, judged.hi_80, judged.lo_95, judged.hi_95))


def _one_date(view: View, watched: Watched, period: Period) -> dict[str, Any]:
    verdict = watched.verdict(view.segment, period.start)
    return {
        "status": "expected" if verdict.status == "normal" else verdict.status,
        "actual": verdict.reading.value,
        "band": band_of(verdict.reading),
        "special": bool(watched.replay.special[watched.scores.column_of[period.start]]),
        "provisional": verdict.provisional,
        "history": judged_points(watched, view.segment, period.end),
    }


def _several(view: View, name: str, spans: Spans, period: Period) -> dict[str, Any]:
    """A period of several dates is judged against the forecast made before it began."""
    actual = spans.actual(period.start, period.end)
    expected = None
    if period.start > spans.panel.dates[0]:
        expected = spans.expected(spans.seen_from(period.start, period.end), period.start, period.end)
    verdicts = _verdicts(view.watched[name], view.segment, spans.panel.since(period.start).before(period.end).dates)
    status: Status = "unjudged"
    if actual is not None and expected is not None:
        off: Status = "alert" if any(verdict.status == "alert" for verdict in verdicts) else "unusual"
        ends_in_incident = verdicts[-1].status == "alert"
        status = "expected" if expected.lo_95 <= actual <= expected.hi_95 and not ends_in_incident else off

    mark = status if status == "alert" or status == "unusual" else None
    history, earlier = [Point(at=period.start, value=actual, band=expected, mark=mark)], period.previous()
    while len(history) < _CHART_LENGTH[period.grain] and earlier.start >= spans.panel.dates[0]:
        history.insert(0, Point(at=earlier.start, value=spans.actual(earlier.start, earlier.end)))
        earlier = earlier.previous()
    return {
        "status": status,
        "basis": spans.basis,
        "actual": actual,
        "band": expected,
        "provisional": any(verdict.provisional for verdict in verdicts),
        "unusual_days": len({v.reading.date.date() for v in verdicts if v.status in ("unusual", "alert")}),
        "missing_days": len(gaps(spans.panel, period.start, period.end)) if spans.basis == "total" else 0,
        "history": tuple(history),
    }


def _verdicts(watched: Watched, segment: Segment, dates: pd.DatetimeIndex) -> list[Assessment]:
    return [watched.verdict(segment, date) for date in dates.to_pydatetime()]


def _point(verdict: Assessment) -> Point:
    mark = verdict.status if verdict.status == "alert" or verdict.status == "unusual" else None
    return Point(at=verdict.reading.date, value=verdict.reading.value, band=band_of(verdict.reading), mark=mark)
