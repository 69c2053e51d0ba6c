"""Builds a configured project's Dataset, with what its state knows: notes, marks and first readings."""

from dataclasses import replace
from datetime import datetime

from daybreak.core.observed import Snapshot
from daybreak.core.segment import TOTAL
from daybreak.dataset.audience import SOURCE_FAILURE, Audience
from daybreak.dataset.completeness import is_first_reading
from daybreak.dataset.model import Dataset, Exclusion
from daybreak.project import Project
from daybreak.state.incidents import read_definitions, read_incidents
from daybreak.state.marks import read_notes
from daybreak.state.verdicts import read_verdicts


def project_dataset(project: Project, snapshot: Snapshot, audience: Audience | None = None) -> Dataset:
    """With an `audience`, it holds no text that they may not read. Its numbers are the same for everybody."""
    calendar = project.settings.calendar
    if audience:
        snapshot = replace(snapshot, failures={**snapshot.failures, **dict.fromkeys(snapshot.faults, SOURCE_FAILURE)})
    with project.state.connect() as connection:
        notes = read_notes(connection)
        noted = audience.events_of(notes) if audience else tuple(note.event for note in notes)
        calendar = replace(calendar, events=calendar.events + noted)
        dataset = Dataset.of(snapshot, calendar, project.settings.timezone)
        incidents, definitions = read_incidents(connection, datetime.min), read_definitions(connection)
        reported = {
            name: read_verdicts(connection, observed.metric).get(TOTAL, {})
            for name, observed in dataset.metrics.items()
            if is_first_reading(dataset, name, dataset.timezone)
        }
    current = {(name, observed.metric.definition) for name, observed in dataset.metrics.items()}
    # A marked incident that expired or was accepted is the new level, and is learnt.
    exclusions = tuple(
        Exclusion(i.metric, i.focus, i.start, i.last_abnormal if i.closed else None)
        for i in incidents
        if i.mark and i.state in ("open", "recovered") and (i.metric, definitions[i.id]) in current
    )
    first_readings = {
        name: {date: each.first_reading for date, each in dates.items() if each.first_reading is not None}
        for name, dates in reported.items()
    }
    still_open = tuple(i for i in incidents if i.state == "open" and (i.metric, definitions[i.id]) in current)
    return replace(dataset, exclusions=exclusions, open_incidents=still_open, first_readings=first_readings)
