"""Turns a gap into an incident once it proves real: later dates have loaded, and its own are still empty."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby

import numpy as np

from daybreak.anomalies.incident import Change, Incident, incident_id
from daybreak.anomalies.monitor import Monitor
from daybreak.dataset.states import DateState, DateStates


def follow_gaps(
    monitor: Monitor,
    states: DateStates,
    stored: Sequence[Incident],
    since: datetime,
    judged: datetime | None,
    is_late: bool,
) -> tuple[list[Incident], list[Change]]:
    """The gaps that ended from `since` on, and the news of those that ended after the date last `judged`.

    One is open on the first date after it, and then closes without a word. One that is backfilled is withdrawn.
    """
    if not monitor.metric.alerts or monitor.metric.retention:  # Its log's other metrics tell of the same days.
        return [], []
    dates, known = monitor.scores.dates, {incident.id: incident for incident in stored}
    is_gap, with_values = states.are(DateState.GAP)[0], np.flatnonzero(states.are(DateState.VALUE)[0])
    # Lost days on both sides of a closed one are one gap, which ends with the next value.
    runs = groupby(np.flatnonzero(is_gap).tolist(), key=lambda t: int(with_values.searchsorted(t)))
    ends = ((list(lost), int(with_values[after])) for after, lost in runs if after < len(with_values))
    found = [_incident(monitor, lost, end) for lost, end in ends if dates[end] >= since]
    incidents, changes = [], []
    for incident in (each for each in found if each.headline.expected is not None):
        if incident.id not in known and incident.opened > (judged or dates[-2]):
            changes.append(replace(Change.to(incident, "opened"), date=incident.opened))
        incident = known.pop(incident.id, incident)
        is_over = incident.state == "open" and (incident.opened < dates[-1] or is_late)
        incidents.append(replace(incident, state="recovered", closed=incident.opened) if is_over else incident)
    for incident in (each for each in known.values() if since <= each.opened <= dates[-1]):
        if incident.state != "corrected" and not is_gap[monitor.scores.column_of.get(incident.start, 0)]:
            incident = replace(incident, state="corrected", closed=incident.opened)
            changes.append(replace(Change.to(incident, "corrected"), date=dates[-1]))
        incidents.append(incident)
    return incidents, changes


def _incident(monitor: Monitor, lost: Sequence[int], end: int) -> Incident:
    """Its readings have no value, and say what was expected before it."""
    scores, metric = monitor.scores, monitor.metric
    readings = tuple(scores.observation(monitor.rows[0], lost[0], t) for t in lost)
    name = incident_id(metric, monitor.scope, monitor.scope, scores.dates[end], 0)
    return Incident(
        id=name,
        group=name,
        metric=metric.name,
        grain=metric.grain,
        segment=monitor.scope,
        direction="down",
        harmful=True,
        trigger="gap",
        start=readings[0].date,
        opened=scores.dates[end],
        origin=readings[0].date,
        focus=monitor.scope,
        readings=readings,
        abnormal=tuple(reading.date for reading in readings),
        announced=0.0,
        scope=monitor.scope,
        threshold=metric.alert_below if (metric.alert_below or 0) > 0 else None,
    )
