"""Tries all that a run depends on. It sends only the test message, and only if asked to."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from itertools import islice

import pandas as pd

from daybreak.catalog.definitions import definitions
from daybreak.catalog.metrics import metrics_of
from daybreak.core.errors import StateError
from daybreak.core.finding import Finding, try_out
from daybreak.core.holidays import fuller_region
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.period import midnight
from daybreak.core.rollup import narrow
from daybreak.core.secrets import without_variables
from daybreak.core.segment import Segment
from daybreak.dataset.model import Dataset
from daybreak.dataset.plan import targets_between
from daybreak.dataset.snapshot import Inspection, inspect_sources
from daybreak.delivery.channels import check_channels
from daybreak.forecast.models import DEFAULT, check_model
from daybreak.jobs.due import next_runs
from daybreak.jobs.readiness import LOST_STATE, require_reports
from daybreak.jobs.sample import send_sample
from daybreak.project import Project, now
from daybreak.render.pages import check_style
from daybreak.render.typography import font_problem
from daybreak.reporting.tuning import OLD_DATA_DAYS
from daybreak.state.database import check_integrity
from daybreak.state.identity import replaces_lost_state
from daybreak.state.leases import try_writing

_RUNS_LISTED = 3
_ROOM_BYTES = 2_000_000  # about what one report needs for its files and its messages


@dataclass(frozen=True)
class SourceSample:
    name: str
    queries: tuple[str, ...]
    last_week: pd.DataFrame


@dataclass(frozen=True)
class Checkup:
    findings: list[Finding]
    sources: list[SourceSample]
    definitions: dict[str, str]
    next_runs: dict[str, list[datetime]]


def check_project(project: Project, as_of: date | None = None, *, send_test: bool = False) -> Checkup:
    state = try_out("State", partial(_check_state, project), "The database is sound, up to date and can be written.")
    inspections = inspect_sources(project, midnight((as_of or project.yesterday()) + timedelta(days=1)))
    by_hour = _inspect_hours(project, as_of)
    models = sorted({metric.model for metric in metrics_of(project.settings).values()} - {DEFAULT})
    skipped = project.config.not_imported.items()
    findings = [
        Finding("ok", "Config", f"{project.config.file}, with the reports {', '.join(project.config.reports)}."),
        *(Finding("note", f"dbt metric {name}", f"Not imported: {why}.") for name, why in skipped),
        state,
        *(finding for inspection in inspections for finding in _source_findings(project, inspection)),
        *(finding for inspection in by_hour for finding in _hourly_findings(inspection)),
        *(finding for inspection in (*inspections, *by_hour) for finding in _delay_findings(inspection)),
        *_segment_findings(project, inspections),
        *_holiday_findings(project),
        *(try_out(f"Model {model}", partial(check_model, model), "It is installed.") for model in models),
        try_out("Style", partial(check_style, project.settings.style), "The templates and logo load."),
        _font_finding(project, inspections),
        *check_channels(project.config),
        *(send_sample(project) if send_test else ()),
    ]
    sources = [
        SourceSample(each.name, tuple(map(without_variables, each.queries)), _last_week(each.snapshot))
        for each in (*inspections, *by_hour)
    ]
    return Checkup(findings, sources, definitions(project.settings), next_runs(project, _RUNS_LISTED))


def _check_state(project: Project) -> None:
    check_integrity(project.state)
    try_writing(project.state)
    with project.state.connect() as connection:
        if replaces_lost_state(connection):
            raise StateError(f"{LOST_STATE} Otherwise the next run carries on with the new one.")
    require_reports(project)
    try:
        with tempfile.TemporaryFile(dir=project.folder(), buffering=0) as file:
            for _ in range(_ROOM_BYTES // 4096):
                file.write(os.urandom(4096))
    except OSError as error:
        raise StateError(f"{project.output} cannot hold another report: {error.strerror}.") from None


def _source_findings(project: Project, inspection: Inspection) -> Iterator[Finding]:
    snapshot = inspection.snapshot
    if snapshot.failures and not snapshot.metrics:
        # A log's metrics fail for one reason, which is worth saying once.
        name, reason = next(iter(snapshot.failures.items()))
        yield Finding("failed", inspection.name, reason.removeprefix(f"{name}: "))
        return
    dataset = Dataset.of(snapshot, project.settings.calendar, project.settings.timezone)
    late = dataset.late
    for name, observed in dataset.metrics.items():
        yield Finding("note" if name in late else "ok", name, _extent(observed))
    if first := next(iter(late.values()), None):  # A log's metrics are late together.
        lateness = f"It is late: a run now would need {first.due:%Y-%m-%d}."
        if first.through and first.days > OLD_DATA_DAYS:
            lateness += f" To check or run it as it was, add --as-of {first.through:%Y-%m-%d}."
        yield Finding("note", inspection.name, lateness)
    for name, reason in snapshot.failures.items():
        yield Finding("note" if name in snapshot.too_young else "failed", name, reason)
    yield from (Finding("note", inspection.name, note) for note in inspection.notes)


def _inspect_hours(project: Project, as_of: date | None) -> list[Inspection]:
    """The log, as the hourly reports read it."""
    settings, reports = project.settings, [r for r in project.config.reports.values() if r.period == "hour"]
    names = [name for report in reports for name in settings.metrics_of(report) if settings.has_hourly_form(name)]
    end = midnight(as_of + timedelta(days=1)) if as_of else project.last_complete(now(), "hour").end
    view = Project(project.config.by_hour())  # `for_period` needs the state, whose faults are a finding of their own
    return inspect_sources(view, end, names) if names else []


def _hourly_findings(inspection: Inspection) -> Iterator[Finding]:
    snapshot = inspection.snapshot
    for reason in dict.fromkeys(reason.removeprefix(f"{name}: ") for name, reason in snapshot.failures.items()):
        yield Finding("failed" if snapshot.faults else "note", inspection.name, reason)
    if snapshot.metrics:
        extent = _extent(next(iter(snapshot.metrics.values())))
        yield Finding("ok", inspection.name, f"{', '.join(snapshot.metrics)}. {extent}")
    yield from (Finding("note", inspection.name, note) for note in inspection.notes)


def _delay_findings(inspection: Inspection) -> Iterator[Finding]:
    for load in islice(inspection.snapshot.loads.values(), 1):
        if delays := sorted(sighting.delay for sighting in load.sightings[:-1]):
            minutes = delays[len(delays) // 2] / timedelta(minutes=1)
            yield Finding("note", inspection.name, f"At a run, its newest row is usually {minutes:,.0f} minutes old.")


def _segment_findings(project: Project, inspections: list[Inspection]) -> Iterator[Finding]:
    """A report or target on a segment that matches nothing would never say anything."""
    settings, read = project.settings, {n: o for each in inspections for n, o in each.snapshot.metrics.items()}
    wanted = [(f"Report {name}", r.segment, settings.metrics_of(r)) for name, r in project.config.reports.items()]
    wanted += [(f"Target for {target.metric}", target.segment, (target.metric,)) for target in settings.targets]
    for goal in (goal for goal in settings.targets if goal.file):
        day = project.yesterday()
        found = try_out(f"Plan for {goal.metric}", partial(targets_between, goal, settings.calendar, day, day), "ok")
        yield from [found] * (not found.ok)
    for subject, segment, names in wanted:
        tried = (try_out(subject, partial(narrow, read[n], Segment.of(segment)), "ok") for n in names if n in read)
        yield from islice((finding for finding in tried if not finding.ok), 1)


def _holiday_findings(project: Project) -> Iterator[Finding]:
    country = project.settings.country
    if country and (region := fuller_region(country, project.yesterday().year)):
        advice = f"{country} alone lacks holidays that each of its regions has. Name yours, such as {region}."
        yield Finding("note", "Holidays", advice)


def _extent(observed: Observed) -> str:
    dates = observed.total.series().dropna().index
    if dates.empty:
        return "No value is complete yet."
    segments = f", in {count:,} watched segments" if (count := len(observed.segments.segments)) else ""
    return f"{len(dates):,} {observed.metric.grain}s from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}{segments}."


def _font_finding(project: Project, inspections: list[Inspection]) -> Finding:
    texts = {project.settings.name, *(event.name for event in project.settings.events)}
    texts |= {report.title for report in project.config.reports.values()}
    for inspection in inspections:
        for observed in inspection.snapshot.metrics.values():
            texts |= {observed.metric.title, *map(str, observed.segments.segments)}
    problem = font_problem(texts)
    return Finding("failed", "Fonts", problem) if problem else Finding("ok", "Fonts", "Every name can be drawn.")


def _last_week(snapshot: Snapshot) -> pd.DataFrame:
    """Each metric's own last week, which for day-30 retention is a month back."""
    weeks = {}
    for name, observed in snapshot.metrics.items():
        values = observed.total.series()
        weeks[name] = values[values.index > values.index.max() - timedelta(weeks=1)]
    return pd.DataFrame(weeks).sort_index().reset_index(names="date")
