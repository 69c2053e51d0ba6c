"""What a new date means for an open incident."""

import math
from dataclasses import replace
from datetime import timedelta
from statistics import median

from daybreak.anomalies.incident import ChangeKind, Incident
from daybreak.anomalies.own_past import own_shares, weekly_lags
from daybreak.anomalies.scores import Scores
from daybreak.anomalies.signals import Lookout

LONGEST_OPEN = timedelta(days=14)
NEW_NORMAL = timedelta(days=3)
"""How long a welcome shift stays open."""
CALM_HOURS = timedelta(hours=6)
"""An hourly incident must stay away this long, or it would flap."""
STILL = 0.7
"""A date is still abnormal from this share of the score that opens an incident."""
BAND = 2.0
"""The score at the edge of the 95% band."""
GONE = 0.5
"""A recovery leaves at most this share of the miss that opened the incident."""
WORSE = 2.0
"""An incident escalates when its miss is this many times the one last announced."""
AS_BEFORE = 0.2
"""A series is as it was when less than this share of its miss shows against its own past."""
TRICKLE = 0.2
"""A date that expects less than this share of the incident's usual, such as a closed day, proves no recovery."""


def follow(lookout: Lookout, incident: Incident, t: int) -> tuple[Incident, ChangeKind | None]:
    """The incident after date t, and the change worth telling, if any."""
    scores, date = lookout.scores, lookout.scores.dates[t]
    row, origin = scores.panel.row_of.get(incident.segment), scores.column_of.get(incident.origin)
    if row is None or origin is None:  # The segment was folded away, or history was cut short.
        return incident.closed_as("expired"), "expired"
    incident = replace(incident, readings=(*incident.readings, scores.reading(row, origin, t)))
    threshold = lookout.threshold_passed(t, incident.sign) if row == lookout.rows[0] else None
    rows = {row, scores.panel.row_of.get(incident.focus, row)} if incident.trigger != "threshold" else set()
    rows = {r for r in rows if not _is_as_before(scores, r, origin, t)}
    strength = max(
        (incident.sign * scores.score(r, origin, t) / lookout.limit(r, incident.sign, t) for r in rows), default=0
    )
    if threshold is not None or strength >= STILL:
        incident = replace(incident, abnormal=(*incident.abnormal, date))
        miss = incident.sign * scores.miss(row, origin, t)
        is_much_worse = incident.harmful and strength >= 1 and miss >= WORSE * incident.announced > 0
        if is_much_worse or (threshold is not None and incident.threshold is None):
            return replace(incident, announced=miss, threshold=threshold), "escalated"
    elif _can_tell(incident) and all(_is_back(lookout, incident, r, origin, t) for r in rows):
        return incident.closed_as("recovered"), "recovered"
    if threshold is not None or incident.trigger == "threshold":
        return incident, None
    if not incident.harmful and date - incident.opened >= NEW_NORMAL:
        return incident.closed_as("accepted"), "accepted"
    if date - incident.opened >= LONGEST_OPEN:
        return incident.closed_as("expired"), "expired"
    return incident, None


def _is_as_before(scores: Scores, row: int, origin: int, t: int) -> bool:
    """Whether the series is where the weeks before the incident, and their growth, would put it.

    If the baseline still says otherwise, it was a bad forecast, and must not keep the incident open for weeks.
    """
    if not abs(scores.score(row, origin, t)) >= BAND:
        return False
    shares = own_shares(scores, row, origin, t, weekly_lags(scores.panel.grain, origin, t))
    return len(shares) > 1 and median(net for _, net in shares) < AS_BEFORE


def _can_tell(incident: Incident) -> bool:
    latest, usual = incident.latest, incident.headline.expected
    if latest.value is None or latest.date - incident.last_abnormal < CALM_HOURS:
        return False
    return incident.sign > 0 or not usual or abs(latest.expected or 0) >= TRICKLE * abs(usual)


def _is_back(lookout: Lookout, incident: Incident, row: int, origin: int, t: int) -> bool:
    """A band widens with time, so being inside it is not enough: most of the gap must have gone too."""
    scores, sign = lookout.scores, incident.sign
    opening_miss = scores.miss(row, origin, scores.column_of[incident.opened])
    if math.isnan(scores.score(row, origin, t)):
        return True
    has_shrunk = sign * scores.miss(row, origin, t) <= GONE * abs(opening_miss)
    return has_shrunk and sign * scores.score(row, origin, t) < BAND
