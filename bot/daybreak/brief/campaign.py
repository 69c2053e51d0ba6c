"""What an event did to a metric, against the forecast made before it began."""

from dataclasses import replace
from datetime import datetime, timedelta

from daybreak.brief.compare import gap, points
from daybreak.brief.figures import Band, EventEffect, Phase
from daybreak.brief.spans import Spans
from daybreak.core.calendar import Event
from daybreak.core.period import midnight

_DAY = timedelta(days=1)
BEFORE, AFTER = 28 * _DAY, 14 * _DAY


def event_effect(metric: str, spans: Spans, event: Event, until: datetime) -> EventEffect | None:
    """None where the metric has no values both before the event and during it."""
    adds = spans.basis == "total"
    # The baseline is what would have happened without the event, even where earlier ones taught the engine its effect.
    others = tuple(other for other in spans.calendar.events if other != event)
    spans = replace(
        spans,
        basis="weighted" if spans.basis == "weighted" else "daily_mean",
        calendar=replace(spans.calendar, events=others),
    )
    start, known_until = midnight(event.first_day), min(until, spans.end)
    end = min(midnight(event.last_day) + _DAY, known_until)
    after_end = min(end + AFTER, known_until)
    first = max(start - BEFORE, spans.panel.dates[0].to_pydatetime())
    if not first < start < end:
        return None
    seen = spans.seen_from(start, after_end)
    before = _phase(spans, first, start, None, adds)
    during = _phase(spans, start, end, spans.expected(seen, start, end), adds)
    after = _phase(spans, end, after_end, spans.expected(seen, end, after_end), adds) if end < after_end else None
    if before is None or during is None:
        return None
    segment = spans.panel.segments[0]
    chart = points(spans.panel.since(first).before(after_end).series(segment), seen.ahead.table(segment))
    return EventEffect(metric=metric, before=before, during=during, after=after, points=chart)


def _phase(spans: Spans, start: datetime, end: datetime, band: Band | None, adds: bool) -> Phase | None:
    actual = spans.actual(start, end)
    if actual is None:
        return None
    phase = Phase(first_day=start.date(), last_day=(end - _DAY).date(), actual=actual)
    if band is None:
        return phase
    dates = spans.panel.since(start).before(end).series(spans.panel.segments[0]).count()
    lift = {
        "band": band,
        "lift": gap(actual, band.expected),
        "lift_range": (actual - band.hi_95, actual - band.lo_95),
        "total_lift": float((actual - band.expected) * dates) if adds else None,
    }
    return phase.model_copy(update=lift)
