"""Tries all that a run depends on, without sending anything."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial

import pandas as pd

from daybreak.core.finding import Finding, try_out
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.period import midnight
from daybreak.dataset.completeness import late_metrics
from daybreak.dataset.snapshot import Inspection, inspect_sources
from daybreak.delivery.channels import check_channels
from daybreak.forecast.models import check_model
from daybreak.jobs.due import next_runs
from daybreak.project import Project
from daybreak.render.pages import check_style
from daybreak.render.typography import font_problem
from daybreak.warehouse.definitions import definitions
from daybreak.warehouse.metrics import metrics_of

_RUNS_LISTED = 3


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


def check_project(project: Project, as_of: date | None = None) -> Checkup:
    inspections = inspect_sources(project, midnight((as_of or project.yesterday()) + timedelta(days=1)))
    models = sorted({metric.model for metric in metrics_of(project.settings).values()} - {"default"})
    findings = [
        Finding("ok", "Config", f"{project.config.file}, with the reports {', '.join(project.config.reports)}."),
        try_out("State", lambda: project.state, "The database opens and is up to date."),
        *(finding for inspection in inspections for finding in _source_findings(project, inspection)),
        *(try_out(f"Model {model}", partial(check_model, model), "It is installed.") for model in models),
        try_out("Style", partial(check_style, project.settings.style), "The templates and logo load."),
        _font_finding(project, inspections),
        *check_channels(project.config),
    ]
    sources = [SourceSample(each.name, each.queries, _last_week(each.snapshot)) for each in inspections]
    return Checkup(findings, sources, definitions(project.settings), next_runs(project, _RUNS_LISTED))


def _source_findings(project: Project, inspection: Inspection) -> Iterator[Finding]:
    snapshot = inspection.snapshot
    if snapshot.failures and not snapshot.metrics:
        # A log's metrics fail for one reason, which is worth saying once.
        name, reason = next(iter(snapshot.failures.items()))
        yield Finding("failed", inspection.name, reason.removeprefix(f"{name}: "))
        return
    late = late_metrics(snapshot)
    for name, observed in snapshot.metrics.items():
        lateness = f" It is late: a run now would need {late[name].due:%Y-%m-%d}." if name in late else ""
        yield Finding("note" if lateness else "ok", name, _extent(observed) + lateness)
    for name, reason in snapshot.failures.items():
        yield Finding("note" if name in snapshot.too_young else "failed", name, reason)
    yield from (Finding("note", inspection.name, note) for note in inspection.notes)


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
