"""Which of a date's signals are news."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from daybreak.anomalies.excuses import is_excused
from daybreak.anomalies.following import BAND, GONE
from daybreak.anomalies.incident import Incident
from daybreak.anomalies.signals import AFTERMATH, Lookout, Signal
from daybreak.core.segment import Segment


def overlap(one: Segment, other: Segment) -> bool:
    """Whether two segments can share members."""
    values = dict(one)
    return all(values.get(dimension, value) == value for dimension, value in other)


def open_incidents(lookout: Lookout, incidents: Sequence[Incident], t: int) -> list[Incident]:
    """The incidents that date t opens, given the open and the recent ones."""
    signals = [*lookout.signals.get(t, ()), *_repeats(lookout, incidents, t)]
    news = [s for s in signals if not (any(_explains(lookout, i, s) for i in incidents) or is_excused(lookout, s))]
    opened: list[Incident] = []
    while news:
        lead = min(news, key=lambda s: (len(lookout.segment(s.row)), -abs(s.score)))
        widest = lookout.segment(lead.row)
        inside = [s for s in news if s.sign == lead.sign and lookout.segment(s.row).is_within(widest)]
        focus = max(inside, key=lambda s: abs(s.score))
        opened.append(_incident(lookout, lead, lookout.segment(focus.row)))
        news = [s for s in news if s not in inside and not _explains(lookout, opened[-1], s)]
    return opened + list(_threshold_incidents(lookout, [*incidents, *opened], t))


def _repeats(lookout: Lookout, incidents: Sequence[Incident], t: int) -> Iterator[Signal]:
    """The forecast may have followed an incident down, so a quick repeat is judged against the older one."""
    scores = lookout.scores
    for incident in incidents:
        row, origin = scores.panel.row_of.get(incident.segment), scores.column_of.get(incident.origin)
        is_bent = incident.latest.date < scores.dates[t] <= incident.baseline_ends
        if is_bent and row is not None and origin is not None:
            score = scores.score(row, origin, t)
            if incident.sign * score >= lookout.limit(row, incident.sign, t):
                yield Signal(row, t, t, origin, score)


def _explains(lookout: Lookout, incident: Incident, signal: Signal) -> bool:
    """Whether the signal is a part of this incident, or its echo."""
    scores, segment = lookout.scores, lookout.segment(signal.row)
    origin, focus = scores.column_of.get(incident.origin), scores.panel.row_of.get(incident.focus)
    if origin is None or focus is None or incident.state == "corrected" or not overlap(segment, incident.segment):
        return False
    if incident.closed and scores.dates[signal.start] - incident.closed > AFTERMATH:
        return False
    start = scores.dates[signal.start]
    if signal.sign != incident.sign:  # A return to the old forecast is no news, least of all while the new one is bent.
        is_bent = incident.state != "recovered" or start <= incident.baseline_ends
        needed = lookout.limit(signal.row, signal.sign, signal.t) if is_bent else BAND
        return start > incident.start and not signal.sign * scores.score(signal.row, origin, signal.t) >= needed
    if incident.state == "recovered" or (incident.closed and _came_back(lookout, incident, signal)):
        return start <= incident.last_abnormal
    if incident.closed:
        return _is_no_worse(lookout, incident, signal)
    if segment.is_within(incident.focus) or segment == incident.segment:
        return True
    if start <= incident.opened and segment.is_within(incident.segment):
        return True
    # An overlapping series is explained only if the focus makes up half of its gap.
    gap = scores.gap(signal.row, signal.origin, signal.t)
    return overlap(segment, incident.focus) and abs(gap) <= 2 * abs(scores.gap(focus, origin, signal.t))


def _came_back(lookout: Lookout, incident: Incident, signal: Signal) -> bool:
    """Whether the series came back, after its incident was accepted or expired and before this signal."""
    scores = lookout.scores
    origin, last = scores.column_of[incident.origin], scores.column_of[incident.latest.date]
    misses = [incident.sign * scores.miss(signal.row, origin, t) for t in range(last, signal.t)]
    return any(miss <= GONE * misses[0] for miss in misses[1:])


def _is_no_worse(lookout: Lookout, incident: Incident, signal: Signal) -> bool:
    """The incident became the new level, so only a further move is news."""
    scores, row = lookout.scores, signal.row
    origin, last = scores.column_of[incident.origin], scores.column_of[incident.latest.date]
    further = signal.sign * (scores.miss(row, origin, signal.t) - scores.miss(row, origin, last))
    return not further >= lookout.limit(row, signal.sign, signal.t) * scores.spread(row, origin)


def _threshold_incidents(lookout: Lookout, incidents: Sequence[Incident], t: int) -> Iterator[Incident]:
    """A plain threshold opens an incident unless one has been open or accepted ever since it was passed."""
    for sign in (-1, 1):
        if lookout.threshold_passed(t, sign) is None:
            continue
        own = [i for i in incidents if i.segment == lookout.scope and i.sign == sign]
        if not any(i.state == "open" or (i.state == "accepted" and _never_ended(lookout, i, t)) for i in own):
            incident = _incident(lookout, Signal(lookout.rows[0], t, t, t, sign), lookout.scope)
            yield replace(incident, trigger="threshold", harmful=True)


def _never_ended(lookout: Lookout, incident: Incident, t: int) -> bool:
    since = lookout.scores.column_of.get(incident.latest.date, 0)
    values = lookout.scores.panel.values[lookout.rows[0], since:t]
    return incident.threshold is not None and not (incident.sign * (values - incident.threshold) <= 0).any()


def _incident(lookout: Lookout, signal: Signal, focus: Segment) -> Incident:
    scores, metric, segment = lookout.scores, lookout.metric, lookout.segment(signal.row)
    opened = scores.dates[signal.t]
    identity = (metric.name, metric.definition, lookout.scope.key, segment.key, opened.isoformat(), signal.sign)
    name = hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    return Incident(
        id=name,
        group=name,
        metric=metric.name,
        grain=scores.panel.grain,
        segment=segment,
        direction="up" if signal.sign > 0 else "down",
        harmful=lookout.is_harmful(signal.sign),
        trigger="jump" if signal.start == signal.t else "drift",
        start=scores.dates[signal.start],
        opened=opened,
        origin=scores.dates[signal.origin],
        focus=focus,
        readings=tuple(scores.reading(signal.row, signal.origin, t) for t in range(signal.start, signal.t + 1)),
        abnormal=(opened,),
        announced=max(0.0, signal.sign * scores.miss(signal.row, signal.origin, signal.t)),
        scope=lookout.scope,
        threshold=lookout.threshold_passed(signal.t, signal.sign) if segment == lookout.scope else None,
    )
