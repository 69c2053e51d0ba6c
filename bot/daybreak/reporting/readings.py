"""Each metric in the report's period, against what was expected and against earlier periods."""

from collections.abc import Iterable
from dataclasses import astuple
from datetime import datetime, timedelta
from typing import Any, get_args

import numpy as np
import pandas as pd

from daybreak.alerting.evaluate import ScoredMetric
from daybreak.anomalies.assessment import Assessment, Observation
from daybreak.anomalies.incident import Incident
from daybreak.anomalies.scores import history_needed
from daybreak.brief.figures import Assumption, Band, DriverNote, Gap, Point, Reading, Status
from daybreak.core.cohorts import WINDOWS
from daybreak.core.kinds import Arithmetic
from daybreak.core.metric import Metric
from daybreak.core.period import Grain, Period, is_shorter
from daybreak.core.segment import Segment
from daybreak.dataset.drivers import effects_between
from daybreak.dataset.series import MetricSeries
from daybreak.dataset.states import DateState
from daybreak.reporting.compare import band, gap
from daybreak.reporting.view import View

_CHART_LENGTH: dict[Grain, int] = {"hour": 72, "day": 35, "week": 13, "month": 13, "quarter": 9}
_WINDOW_DAYS = {**WINDOWS, "stickiness": WINDOWS["mau"]}
_MINOR = 0.05
"""Share of the expected value: in a metric that does not alert, a smaller miss is not worth a line."""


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
    if grain == "hour" and name not in view.dataset.late:  # An hour is not due before it has usually loaded.
        due_end = min(due_end, series.panel.end)
    calendar = view.dataset.calendar_of(name)
    if scored.metric.grain == "week":  # A month is not due before the week that holds its last day is.
        due_end = min(due_end, calendar.containing(view.dataset.end - scored.metric.lag, "week").start)
    due = calendar.last_complete(due_end, grain)
    period = calendar.last_complete(min(due_end, series.panel.end), grain)
    if period.start < series.panel.dates[0]:
        return Reading(metric=name, status="late" if name in view.dataset.late else "unjudged", period=None)

    figures = _one_date(view, scored, period) if grain == scored.metric.grain else _several(view, name, series, period)
    columns = series.panel.columns(period.start, period.end)
    lost = series.panel.dates[columns][series.gaps[0, columns]]
    is_zero = bool(series.states.are(DateState.ZERO)[0, columns].all())
    is_closed = bool(series.states.are(DateState.CLOSED)[0, columns].all())
    if is_closed:
        figures |= {"status": "unjudged", "actual": None, "band": None}
    is_lost_cohort = bool(scored.metric.retention and len(lost)) and grain == scored.metric.grain
    is_short = not is_closed and (is_lost_cohort or rests_on_lost_days(view, scored.metric, period))
    if (len(lost) and figures["status"] != "alert") or (is_short and figures["actual"] is None):
        figures["status"] = "gap"
    if period != due:
        figures["status"] = "late"
    actual, expected = figures["actual"], figures["band"]
    miss, back = gap(actual, expected and expected.expected), timedelta(weeks=1)
    a_week_earlier = Period(period.start - back, period.end - back, grain)
    previous = calendar.previous(period) if is_shorter("day", grain) else a_week_earlier
    last_year = calendar.year_before(period)
    part = series.panel.between(period.start, period.end)

    def against(earlier: Period) -> Gap | None:
        is_comparable = actual is not None and not (
            is_zero or is_short or rests_on_lost_days(view, scored.metric, earlier)
        )
        return gap(comparable(series, period), comparable(series, earlier)) if is_comparable else None

    return Reading(
        metric=name,
        period=period,
        cohort_size=np.nansum(part.parts[1]) if scored.metric.retention else None,
        closed=is_closed,
        short=is_short,
        too_young=series.panel.before(period.end).series(view.segment).count() < history_needed(scored.metric.grain),
        is_due=period.end + scored.metric.lag > view.period.start or grain == view.period.grain,
        minor=figures["status"] == "unusual" and not scored.metric.alerts and abs((miss and miss.change) or 1) < _MINOR,
        missing_days=lost.normalize().nunique() if grain != scored.metric.grain else 0,
        drivers=_driver_notes(view, series, period) if actual is not None else (),
        against_expected=miss,
        against_previous=against(previous),
        against_last_year=against(last_year),
        **figures,
    )


def rests_on_lost_days(view: View, metric: Metric, period: Period) -> bool:
    """Whether a log's trailing window, or a day's cohort, takes in a day that the log has lost."""
    log, days = view.dataset.states.get("dau"), 1 if metric.retention else _WINDOW_DAYS.get(metric.name)
    if (
        not log
        or not days
        or metric.name in view.project.settings.metrics
        or (metric.retention and period.grain != "day")
    ):
        return False
    window = slice(*log.dates.searchsorted([period.end - timedelta(days=days), period.end]))
    return bool(log.are(DateState.GAP)[0, window].any())


def _driver_notes(view: View, series: MetricSeries, period: Period) -> tuple[DriverNote, ...]:
    return tuple(
        DriverNote(label=view.dataset.metrics[each.driver].metric.title, against_usual=moved, effect=effect)
        for each in effects_between(series, period.start, period.end)
        if (moved := gap(each.value, each.usual)) and (effect := gap(each.expected, each.expected_if_usual))
    )


def comparable(series: MetricSeries, period: Period, arithmetic: Arithmetic | None = None) -> float | None:
    """The period's value, unless it is a total that lacks some of its dates, which compares with nothing."""
    has_gap = series.gaps[0, series.panel.columns(period.start, period.end)].any()
    is_short = has_gap and series.metric.arithmetic.accumulates
    return None if is_short else series.actual(period.start, period.end, arithmetic)


def assumption(incidents: Iterable[Incident], name: str, segment: Segment, ahead: pd.Series) -> Assumption | None:
    """What a series' forecast takes for granted about its open incident, going by the first week ahead."""
    for incident in incidents:
        seen = incident.headline
        if (incident.metric, incident.state) == (name, "open") and incident.segment == segment and seen.gap:
            step = ahead[ahead.index.day_of_week == seen.date.weekday()] if incident.grain == "day" else ahead
            coming = next(iter(step.dropna()), ahead.mean())
            return "persistence" if (coming - (seen.expected or 0)) / seen.gap > 0.5 else "recovery"
    return None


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
        # Where one metric alerts, the holiday is no excuse for its siblings either.
        "special": bool(scored.scores.replay.special[scored.scores.column_of[period.start]])
        and not any(period.start in i.abnormal for i in view.evaluation.incidents if i.scope == view.segment),
        "provisional": assessment.provisional,
        "history": judged_points(scored, view.segment, period.end),
    }


def _several(view: View, name: str, series: MetricSeries, period: Period) -> dict[str, Any]:
    """A period of several dates is judged against the forecast made before it began."""
    actual = series.actual(period.start, period.end)
    expected = None
    if period.start > series.panel.dates[0]:
        expected = band(astuple(series.expected(period.start, period.end)))
    assessments = _assessments(view.scored[name], view.segment, series.panel.between(period.start, period.end).dates)
    status: Status = "unjudged"
    if actual is not None and expected is not None:
        off: Status = "alert" if any(assessment.status == "alert" for assessment in assessments) else "unusual"
        ends_in_incident = assessments[-1].status == "alert"
        status = "expected" if expected.lo_95 <= actual <= expected.hi_95 and not ends_in_incident else off

    calendar = view.dataset.calendar_of(name)
    mark = status if status == "alert" or status == "unusual" else None
    history, earlier = [Point(at=period.start, value=actual, band=expected, mark=mark)], calendar.previous(period)
    while len(history) < _CHART_LENGTH[period.grain] and earlier.start >= series.panel.dates[0]:
        history.insert(0, Point(at=earlier.start, value=comparable(series, earlier)))
        earlier = calendar.previous(earlier)
    return {
        "status": status,
        "basis": series.metric.arithmetic.basis,
        "actual": actual,
        "band": expected,
        "provisional": any(assessment.provisional for assessment in assessments),
        "unusual_days": len({v.reading.date.date() for v in assessments if v.status in ("unusual", "alert")}),
        "history": tuple(history),
    }


def _assessments(scored: ScoredMetric, segment: Segment, dates: pd.DatetimeIndex) -> list[Assessment]:
    return [scored.assessment(segment, date) for date in dates.to_pydatetime()]


def _point(assessment: Assessment) -> Point:
    mark = assessment.status if assessment.status == "alert" or assessment.status == "unusual" else None
    return Point(
        at=assessment.reading.date, value=assessment.reading.value, band=band_of(assessment.reading), mark=mark
    )
