"""Joins incidents that have one cause."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from daybreak.anomalies.incident import Incident
from daybreak.anomalies.opening import overlap
from daybreak.core.metric import Metric
from daybreak.core.segment import Segment

TOGETHER = timedelta(days=1)


def join_groups(new: Iterable[Incident], known: Iterable[Incident], metrics: Mapping[str, Metric]) -> list[Incident]:
    """Each new incident, in the group of the earliest one with the same cause. Ties go by the order of `metrics`."""
    order = {name: place for place, name in enumerate(metrics)}
    earlier, joined = [incident for incident in known if incident.metric in metrics], []
    for incident in sorted(new, key=lambda i: (_noticed(i, metrics), not i.harmful, order[i.metric])):
        match = next((other for other in earlier if _share_a_cause(incident, other, metrics)), incident)
        joined.append(replace(incident, group=match.group))
        earlier.append(joined[-1])
    return joined


def _share_a_cause(new: Incident, other: Incident, metrics: Mapping[str, Metric]) -> bool:
    """They were noticed together and no named cause parts them, or one named cause is behind both."""
    noticed = _noticed(new, metrics)
    lag = timedelta(days=metrics[other.metric].lag_days)
    if new.scope != other.scope or (other.closed and other.closed + lag <= noticed):
        return False
    ours, theirs = _causes(new), _causes(other)
    if any(a.is_within(b) or b.is_within(a) for a in ours for b in theirs):
        return True
    if abs(noticed - _noticed(other, metrics)) > TOGETHER:
        return False
    return not ours or not theirs or any(overlap(a, b) for a in ours for b in theirs)


def _noticed(incident: Incident, metrics: Mapping[str, Metric]) -> datetime:
    """Day-7 retention is dated by its cohort, but an outage hurts it seven days after that."""
    return incident.opened + timedelta(days=metrics[incident.metric].lag_days)


def _causes(incident: Incident) -> list[Segment]:
    named = [cause.segment for cause in incident.explanation.causes] if incident.explanation else []
    return [segment for segment in named or [incident.segment] if segment != incident.scope]
