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


def advance(lookout: Lookout, incidents: Iterable[Incident], columns: range) -> tuple[list[Incident], list[Change]]:
    """Take the step on each of a run of dates, skipping those on which nothing can happen."""
    current, dates, signals = list(incidents), lookout.scores.dates, lookout.signals
    over: list[Incident] = []
    changes: list[Change] = []
    has_thresholds = lookout.metric.alert_below is not None or lookout.metric.alert_above is not None
    busy_until = datetime.max
    for t in columns if lookout.metric.alerts else ():
        if not has_thresholds:
            if t not in signals and dates[t] > busy_until:
                continue
            over += [incident for incident in current if _is_over(incident, dates[t])]
            current = [incident for incident in current if not _is_over(incident, dates[t])]
        current, changed = step(lookout, current, t)
        changes += changed
        busy_until = max((i.baseline_ends if i.closed else datetime.max for i in current), default=datetime.min)
    return sorted(over + current, key=lambda incident: incident.opened), changes


def _is_over(incident: Incident, date: datetime) -> bool:
    """Whether it can explain no more signals. A drift that began in its aftermath may take as long again to show."""
    return incident.closed is not None and date - incident.closed > 2 * AFTERMATH
