"""Resumes from stored incidents, and corrects them where the data was restated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from daybreak.anomalies import tuning
from daybreak.anomalies.assessment import Assessment, Correction
from daybreak.anomalies.incident import Change, Incident
from daybreak.anomalies.judging import assess
from daybreak.anomalies.lifecycle import advance, reread
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.scores import Scores


def resume(
    monitor: Monitor, stored: Sequence[Incident], reported: Mapping[datetime, Assessment]
) -> tuple[list[Incident], list[Change]]:
    """Correct what was reported, and then judge every later date."""
    dates = monitor.scores.panel.dates
    first = int(dates.searchsorted(max(reported), side="right"))
    incidents, corrections = _correct(monitor, stored, reported, range(first))
    incidents, changes, _ = advance(monitor, incidents, range(first, len(dates)))
    return incidents, corrections + changes


def replay_history(
    monitor: Monitor, stored: Sequence[Incident], since: datetime
) -> tuple[list[Incident], list[Change]]:
    """Replay all history, for the incidents that had not closed before `since`. One that was stored keeps its mark."""
    dates = monitor.scores.dates
    incidents, changes, _ = advance(monitor, [], range(len(dates)), since)
    by_id = {incident.id: incident for incident in stored}

    def with_mark(incident: Incident) -> Incident:
        old = by_id.get(incident.id, incident)
        return old if old.mark and old.closed and old.closed <= dates[-1] else replace(incident, mark=old.mark)

    return [with_mark(incident) for incident in incidents], changes


def _correct(
    monitor: Monitor, incidents: Sequence[Incident], reported: Mapping[datetime, Assessment], judged: range
) -> tuple[list[Incident], list[Change]]:
    """Bring incidents and reported assessments in line with the present values of the `judged` columns.

    If any was restated, history is replayed. An incident that the replay no longer finds is withdrawn, and one that it
    finds on a restated date is opened.
    """
    scores, total = monitor.scores, monitor.rows[0]
    restated = [date for date, assessment in reported.items() if _has_moved(scores, total, assessment)]
    suspect = [incident for incident in incidents if _opened_on_restated(scores, incident)]
    if not restated and not suspect:
        return [reread(scores, incident) for incident in incidents], []

    replayed, history, _ = advance(monitor, [], judged, min([*restated, *(i.start for i in suspect)]))
    withdrawn = [i for i in suspect if not any(_is_same_episode(i, other) for other in replayed)]
    kept = [incident for incident in incidents if incident not in withdrawn]
    found = [i for i in replayed if i.opened in restated and not any(_is_same_episode(i, other) for other in kept)]
    after = [reread(scores, incident) for incident in kept] + found

    changes = [_withdrawal(scores, incident, after) for incident in withdrawn]
    told = {date for incident in withdrawn if incident.segment == monitor.scope for date in incident.abnormal}
    for date in restated:
        correction = Correction(reported[date], assess(scores, after, total, scores.column_of[date]))
        if date not in told and _conclusion(correction.before) != _conclusion(correction.after):
            changes.append(Change("corrected", monitor.metric.name, date, None, correction, monitor.scope))
    changes += [change for change in history if change.incident and change.incident.id in {i.id for i in found}]
    gone = [incident.closed_as("corrected") for incident in withdrawn]
    return sorted(after + gone, key=lambda incident: incident.opened), changes


def _has_moved(scores: Scores, row: int, assessment: Assessment) -> bool:
    t = scores.column_of.get(assessment.reading.date)
    return t is not None and _is_restated(assessment, float(scores.panel.values[row, t]))


def _opened_on_restated(scores: Scores, incident: Incident) -> bool:
    """Whether a value that it opened on has changed."""
    row = scores.panel.row_of.get(incident.segment)
    if row is None or incident.state == "corrected" or incident.origin not in scores.column_of:
        return False
    opening = [reading for reading in incident.readings if reading.date <= incident.opened]
    return any(_has_moved(scores, row, Assessment(reading, "alert")) for reading in opening)


def _is_same_episode(one: Incident, other: Incident) -> bool:
    """Whether two incidents overlap in time and in segment, and go the same way."""
    at_once = one.start <= other.last_abnormal and other.start <= one.last_abnormal
    return at_once and one.sign == other.sign and one.segment.overlaps(other.segment) and other.state != "corrected"


def _conclusion(assessment: Assessment) -> tuple[str, bool]:
    """What a reader took from it: the status, and for an abnormal value whether it was high."""
    return assessment.status, assessment.status in ("unusual", "alert") and (assessment.reading.gap or 0) > 0


def _withdrawal(scores: Scores, incident: Incident, others: Sequence[Incident]) -> Change:
    before = next(reading for reading in incident.readings if reading.date == incident.opened)
    after = assess(scores, others, scores.panel.row_of[incident.segment], scores.column_of[incident.opened])
    change = Change.to(incident.closed_as("corrected"), "corrected")
    return replace(change, date=incident.opened, correction=Correction(Assessment(before, "alert"), after))


def _is_restated(before: Assessment, value: float) -> bool:
    """Whether a value has changed, beyond its usual shortfall, by enough of its band to be assessed again."""
    old = before.reading
    if old.value is None or old.lo_95 is None or old.hi_95 is None:
        return False
    return abs(value - old.value / (1 - before.shortfall)) > tuning.RESTATED_SHARE * (old.hi_95 - old.lo_95)
