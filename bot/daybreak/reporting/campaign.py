"""What an event did to a metric, against the forecast made before it began."""

from dataclasses import astuple, replace
from datetime import datetime, timedelta

from daybreak.brief.figures import EventEffect, Phase
from daybreak.core.calendar import Event
from daybreak.core.period import midnight
from daybreak.dataset.series import MetricSeries
from daybreak.forecast.models import DEFAULT
from daybreak.reporting.compare import band, gap, points

_DAY = timedelta(days=1)
BEFORE, AFTER = 28 * _DAY, 14 * _DAY


def event_effect(series: MetricSeries, event: Event, until: datetime) -> EventEffect | None:
    """None where the metric has no values both before the event and during it."""
    # The baseline is what would have happened without the event, even where earlier ones taught the engine its effect.
    others = tuple(other for other in series.calendar.events if other != event)
    series = replace(series, calendar=replace(series.calendar, events=others))
    start, known_until = midnight(event.first_day), min(until, series.panel.end)
    end = min(midnight(event.last_day) + _DAY, known_until)
    after_end = min(end + AFTER, known_until)
    first = max(start - BEFORE, series.panel.dates[0].to_pydatetime())
    if not first < start < end:
        return None
    before, during = _phase(series, first, start, None), _phase(series, start, end, start)
    after = _phase(series, end, after_end, start) if end < after_end else None
    if before is None or during is None:
        return None
    segment, baseline = series.segments[0], series.before(start).forecast((after_end - start).days, DEFAULT)
    chart = points(series.panel.between(first, after_end).series(segment), baseline.table(segment))
    return EventEffect(metric=series.metric.name, before=before, during=during, after=after, points=chart)


def _phase(series: MetricSeries, start: datetime, end: datetime, origin: datetime | None) -> Phase | None:
    """The daily mean, against the forecast from before `origin` if there is one."""
    arithmetic = series.metric.arithmetic
    actual = series.actual(start, end, arithmetic.per_date)
    if actual is None:
        return None
    phase = Phase(first_day=start.date(), last_day=(end - _DAY).date(), actual=actual)
    expected = band(astuple(series.expected(start, end, origin, arithmetic.per_date))) if origin else None
    if expected is None:
        return phase
    dates = series.panel.between(start, end).series(series.segments[0]).count()
    lift = {
        "band": expected,
        "lift": gap(actual, expected.expected),
        "lift_range": (actual - expected.hi_95, actual - expected.lo_95),
        "total_lift": float((actual - expected.expected) * dates) if arithmetic.accumulates else None,
    }
    return phase.model_copy(update=lift)
