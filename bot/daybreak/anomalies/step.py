"""The one step that moves incidents forward by a date. `detect` and the bot both take it."""

from collections.abc import Iterable
from datetime import datetime

from daybreak.anomalies.following import follow
from daybreak.anomalies.incident import Change, Incident
from daybreak.anomalies.opening import open_incidents
from daybreak.anomalies.signals import AFTERMATH, Lookout


def step(lookout: Lookout, incidents: Iterable[Incident], t: int) -> tuple[list[Incident], list[Change]]:
    """The incidents after date t, given those before it, and what changed."""
    after, changes = [], []
    for incident in incidents:
        followed, kind = follow(lookout, incident, t) if incident.state == "open" else (incident, None)
        after.append(followed)
        if kind:
            changes.append(Change.to(followed, kind))
    for incident in open_incidents(lookout, after, t):
        after.append(incident)
        changes.append(Change.to(incident, "opened"))
    return after, changes


def _is_over(incident: Incident, date: datetime) -> bool:
    """A drift that began in an incident's aftermath may take as long again to show."""
    return incident.closed is not None and date - incident.closed > 2 * AFTERMATH


def advance(lookout: Lookout, incidents: Iterable[Incident], columns: range) -> tuple[list[Incident], list[Change]]:
    """Take the step on each of a run of dates."""
    current = list(incidents)
    over: list[Incident] = []
    changes: list[Change] = []
    if not lookout.metric.alerts:
        return current, changes
    has_thresholds = lookout.metric.alert_below is not None or lookout.metric.alert_above is not None
    dates = lookout.scores.dates
    for t in columns:
        if not (current or has_thresholds or t in lookout.signals):
            continue
        current, changed = step(lookout, current, t)
        changes += changed
        if not has_thresholds:  # Old incidents explain nothing more, so the step need not see them.
            over += [i for i in current if _is_over(i, dates[t])]
            current = [i for i in current if not _is_over(i, dates[t])]
    return sorted(over + current, key=lambda incident: incident.opened), changes
