"""Reads stored incidents, moves them on, explains and groups them, and writes them back with their changes."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from daybreak.alerting.lookouts import budget_of, lookout_for, scopes_of
from daybreak.alerting.watched import Watched
from daybreak.anomalies.assessment import Observation
from daybreak.anomalies.causes import join_groups, with_explanation
from daybreak.anomalies.incident import Change, Incident, Mute
from daybreak.anomalies.judging import assess
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.restatements import replay_history, resume
from daybreak.core.calendar import Calendar
from daybreak.core.explanation import Explanation
from daybreak.core.observed import Snapshot
from daybreak.core.segment import Segment
from daybreak.dataset.completeness import is_first_reading
from daybreak.project import Project
from daybreak.state import incidents as store
from daybreak.state.verdicts import Reported, forget_verdicts, read_verdicts, save_verdicts
from daybreak.warehouse.metrics import metrics_of

RECENT = timedelta(days=100)
"""How long closed incidents are shown."""
EXPLAINED = timedelta(days=40)
"""How far back a replay explains them: enough for a monthly report."""
CORRECTABLE = timedelta(days=35)
"""How long reported verdicts are kept."""

Series = tuple[str, Segment]
"""A metric's name and a scope."""


@dataclass
class Tracker:
    project: Project
    snapshot: Snapshot
    metrics: Mapping[str, Watched]
    calendar: Calendar
    mutes: Sequence[Mute]
    connection: Connection
    live: bool
    _writable: set[Series] = field(default_factory=set)
    _explanations: dict[tuple[str, tuple[Observation, ...]], Explanation | None] = field(default_factory=dict)

    def track(self) -> tuple[list[Incident], list[Change]]:
        stored = self._read()
        incidents, changes = [i for i in stored if i.metric not in self.metrics and i.opened < self.snapshot.end], []
        for name, watched in self.metrics.items():
            reported = read_verdicts(self.connection, watched.metric)
            for scope in filter(watched.panel.row_of.__contains__, scopes_of(self.project, name)):
                lookout = lookout_for(watched.metric, watched.scores, scope, budget_of(self.project, name))
                own = [incident for incident in stored if (incident.metric, incident.scope) == (name, scope)]
                moved, changed = self._move_on(lookout, own, reported.get(scope, {}))
                incidents += moved
                changes += changed
        final = self._completed(incidents, {incident.id for incident in stored})
        released = [i for i in final.values() if i.held and i.state == "open" and not self._is_muted(i)]
        told = self._told(changes, final) + [Change.to(replace(i, held=False), "opened") for i in released]
        final |= {incident.id: replace(incident, held=False) for incident in released}
        return list(final.values()), self._write(set(final.values()) - set(stored), told)

    def _read(self) -> list[Incident]:
        """Incidents of a series that no longer exists, because the config changed, are closed without a word."""
        configured, definitions = metrics_of(self.project.settings), store.read_definitions(self.connection)
        current = []
        for incident in store.read_incidents(self.connection, self.snapshot.end - 2 * RECENT):
            watched = self.metrics.get(incident.metric)
            exists = incident.metric in configured and incident.scope in scopes_of(self.project, incident.metric)
            is_same = watched is None or watched.metric.definition == definitions[incident.id]
            if exists and is_same and configured[incident.metric].alerts:
                current.append(incident)
                self._explanations[_explained_part(incident)] = incident.explanation
            elif self.live and incident.state == "open":
                store.save_incidents(self.connection, [incident.closed_as("expired")], {})
        return current

    def _move_on(
        self, lookout: Monitor, stored: Sequence[Incident], reported: Mapping[datetime, Reported]
    ) -> tuple[list[Incident], list[Change]]:
        newest = lookout.scores.dates[-1]
        is_behind = bool(reported) and max(reported) > newest
        if reported and not is_behind:
            incidents, changes = resume(lookout, stored, {date: r.verdict for date, r in reported.items()})
        else:
            incidents, changes = replay_history(lookout, stored)
            incidents = [i for i in incidents if i.closed is None or i.closed >= newest - RECENT]
            changes = [change for change in changes if change.date == newest]
        if self.live and not is_behind:
            if not reported:
                changes = [Change.to(incident, "opened") for incident in incidents if incident.state == "open"]
            self._writable.add((lookout.metric.name, lookout.scope))
            self._save_verdicts(lookout, incidents, changes, reported)
        return incidents, changes

    def _save_verdicts(
        self,
        lookout: Monitor,
        incidents: Sequence[Incident],
        changes: Sequence[Change],
        reported: Mapping[datetime, Reported],
    ) -> None:
        """Those of the dates just judged or corrected."""
        scores, metric, newest = lookout.scores, lookout.metric, lookout.scores.dates[-1]
        judged = scores.dates[bisect(scores.dates, max(reported)) :] if reported else [newest]
        corrected = [change.date for change in changes if change.correction and change.date in reported]
        verdicts = [assess(scores, incidents, lookout.rows[0], scores.column_of[date]) for date in corrected + judged]
        is_first = is_first_reading(self.project, self.snapshot, metric, newest)
        rows = [Reported(v, v.reading.value if is_first and v.reading.date == newest else None) for v in verdicts]
        save_verdicts(self.connection, metric, lookout.scope, rows)
        forget_verdicts(self.connection, metric, newest - CORRECTABLE)

    def _completed(self, incidents: Sequence[Incident], known: set[str]) -> dict[str, Incident]:
        """By id, with explanations. A new one joins a group, and under a mute it is held back until the mute ends."""
        explained = [self._explained(incident) for incident in incidents]
        old = [incident for incident in explained if incident.id in known]
        new = join_groups((i for i in explained if i.id not in known), old, metrics_of(self.project.settings))
        return {i.id: i for i in old} | {i.id: replace(i, held=self._is_muted(i)) for i in new}

    def _told(self, changes: Sequence[Change], final: Mapping[str, Incident]) -> list[Change]:
        """The changes that are not held back, explained and in time order. A group's first incident leads."""
        told = [change for change in changes if change.incident is None]
        for change in changes:
            if change.incident and not final[change.incident.id].held:
                incident = replace(self._explained(change.incident), group=final[change.incident.id].group)
                told.append(replace(change, incident=incident))

        def place(change: Change) -> tuple[datetime, bool]:
            noticed = change.date + timedelta(days=self.metrics[change.metric].metric.lag_days)
            return noticed, change.incident is not None and change.incident.id != change.incident.group

        return sorted(told, key=place)

    def _explained(self, incident: Incident) -> Incident:
        key, watched = _explained_part(incident), self.metrics.get(incident.metric)
        is_shown = incident.closed is None or incident.closed >= self.snapshot.end - EXPLAINED
        if watched and is_shown and key not in self._explanations:
            found = with_explanation(incident, watched.panel, self.snapshot.metrics, self.calendar)
            self._explanations[key] = found.explanation
        return replace(incident, explanation=self._explanations.get(key, incident.explanation))

    def _is_muted(self, incident: Incident) -> bool:
        return any(mute.covers(incident.metric, incident.scope) for mute in self.mutes)

    def _write(self, incidents: set[Incident], changes: list[Change]) -> list[Change]:
        if not self.live:
            return changes
        definitions = {name: watched.metric.definition for name, watched in self.metrics.items()}
        own = [incident for incident in incidents if (incident.metric, incident.scope) in self._writable]
        store.save_incidents(self.connection, own, definitions)
        return store.append_changes(self.connection, [c for c in changes if (c.metric, c.scope) in self._writable])


def _explained_part(incident: Incident) -> tuple[str, tuple[Observation, ...]]:
    return incident.id, tuple(reading for reading in incident.readings if reading.date <= incident.last_abnormal)
