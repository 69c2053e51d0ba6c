"""The verdict on one series and date."""

from collections.abc import Iterable
from datetime import datetime

from daybreak.anomalies.incident import Incident
from daybreak.anomalies.opening import REPEAT
from daybreak.anomalies.scores import Scores
from daybreak.anomalies.verdict import Status, Verdict


def judge(scores: Scores, incidents: Iterable[Incident], row: int, t: int) -> Verdict:
    """`incidents` are the metric's, oldest first."""
    date, segment = scores.dates[t], scores.panel.segments[row]
    own = [i for i in incidents if segment in (i.segment, i.focus) and i.opened <= date <= baseline_ends(i)]
    origin = scores.column_of.get(own[-1].origin, t) if own else t
    reading, value = scores.reading(row, origin, t), scores.panel.values[row, t]
    status: Status
    if reading.value is not None and any(i.state != "recovered" or date < i.latest.date for i in own):
        status = "alert"
    elif reading.value is None or reading.lo_95 is None or reading.hi_95 is None:
        status = "unjudged"
    else:
        status = "normal" if reading.lo_95 <= value <= reading.hi_95 else "unusual"
    return Verdict(reading, status, scores.shortfall.share if t == len(scores.dates) - 1 else 0.0)


def baseline_ends(incident: Incident) -> datetime:
    """The last date that is shown against the forecast from before the incident."""
    if incident.state == "corrected":
        return datetime.min
    bent_the_forecast = incident.state == "recovered" and len(incident.abnormal) > 1
    return incident.latest.date + REPEAT if bent_the_forecast else incident.latest.date
