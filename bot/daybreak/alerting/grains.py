"""Ties together a log's hourly incidents and its daily ones, which are judged apart."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from daybreak.anomalies.incident import Incident
from daybreak.core.period import Period
from daybreak.core.segment import Segment


def continue_groups(new: Sequence[Incident], others: Sequence[Incident]) -> list[Incident]:
    """Each new group that shows the same move as an incident of the other grain joins that one's, and so its thread."""
    fresh, joined = {incident.id for incident in new}, dict[str, str]()
    for other in sorted(others, key=lambda other: other.opened):
        for incident in new:
            if incident.group in fresh and _is_same_move(incident, other):
                joined.setdefault(incident.group, other.group)
    return [replace(incident, group=joined.get(incident.group, incident.group)) for incident in new]


def _is_same_move(one: Incident, other: Incident) -> bool:
    """Whether they overlap in time and in the segments that they are put down to, and are news of one kind."""
    if one.scope != other.scope or other.state == "corrected" or other.held:
        return False
    is_alike = one.sign == other.sign if one.metric == other.metric else one.harmful == other.harmful
    overlaps = any(ours.overlaps(theirs) for ours in _segments(one) for theirs in _segments(other))
    return is_alike and overlaps and one.start < _end(other) and other.start < _end(one)


def _end(incident: Incident) -> datetime:
    """An open daily incident may be going on today, although its last date was yesterday."""
    last = Period.starting(incident.last_abnormal, incident.grain)
    return (last.following() if incident.state == "open" else last).end


def _segments(incident: Incident) -> list[Segment]:
    causes = incident.explanation.causes if incident.explanation else ()
    return [cause.segment for cause in causes] or [incident.segment]
