"""The verdict on one series and date."""

from collections.abc import Iterable

from daybreak.anomalies.incident import Incident
from daybreak.anomalies.scores import Scores
from daybreak.anomalies.verdict import Status, Verdict


def judge(scores: Scores, incidents: Iterable[Incident], row: int, t: int) -> Verdict:
    """`incidents` are the metric's, oldest first."""
    date, segment = scores.dates[t], scores.panel.segments[row]
    current = [i for i in incidents if i.opened <= date <= i.baseline_ends and bends(scores, i, row)]
    own = [incident for incident in current if segment in (incident.segment, incident.focus)]
    origin = scores.column_of.get(current[-1].origin, t) if current else t
    reading, value = scores.reading(row, origin, t), scores.panel.values[row, t]
    status: Status
    if reading.value is not None and any(i.state != "recovered" or date < i.latest.date for i in own):
        status = "alert"
    elif reading.value is None or reading.lo_95 is None or reading.hi_95 is None:
        status = "unjudged"
    else:
        status = "normal" if reading.lo_95 <= value <= reading.hi_95 else "unusual"
    return Verdict(reading, status, scores.shortfall.share if t == len(scores.dates) - 1 else 0.0)


def bends(scores: Scores, incident: Incident, row: int) -> bool:
    """Whether it is the incident's own series, or a wider one that it moved by more than its usual noise."""
    segment, own_row = scores.panel.segments[row], scores.panel.row_of.get(incident.segment)
    if segment in (incident.segment, incident.focus):
        return True
    origin, t = scores.column_of.get(incident.origin), scores.column_of.get(incident.opened)
    if own_row is None or origin is None or t is None or not incident.segment.is_within(segment):
        return False
    weight = 1 if scores.panel.denominators is None else scores.panel.denominators[row, t]
    noise = scores.spread(row, origin) * scores.expected(row, origin, t) * weight
    return bool(abs(scores.gap(own_row, origin, t)) >= abs(noise))
