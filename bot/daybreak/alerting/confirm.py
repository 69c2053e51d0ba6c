"""Reads a source again before it opens an incident, which may be an artefact of the cache or of a load under way."""

import time
from dataclasses import replace

import numpy as np

from daybreak.alerting.evaluate import Evaluation
from daybreak.alerting.ledger import preview
from daybreak.anomalies.assessment import Observation
from daybreak.core.observed import Observed, Snapshot
from daybreak.dataset.audience import Audience
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from daybreak.project import Project

VERY_LOW = 0.75
"""Share of the expected value: a newest date below this may be half loaded."""
RISE = 0.02
"""Share of the expected value: a newest date that gained this much between two reads is still loading."""


def confirmed(
    project: Project, snapshot: Snapshot, evaluation: Evaluation, pause: float, audience: Audience
) -> tuple[Snapshot, Evaluation]:
    """Both, as they stand after any second read. A very low newest date is read again after `pause` seconds."""
    names, first = list(evaluation.metrics), snapshot
    low = {name for name, seen in _unvouched_drops(project, evaluation).items() if (seen.change or 0) < VERY_LOW - 1}
    opened = {change.metric for change in (*evaluation.news, *evaluation.changes) if change.kind == "opened"}
    sources = project.settings.with_inputs(sorted(opened))
    if doubtful := [name for name in sources if name in low or first.load_of(name).is_incremental]:
        time.sleep(pause if low else 0)
        fresh = read_snapshot(project, first.end, recheck=True, live=False, metrics=doubtful)
        if not all(_is_same(observed, first.metrics.get(name)) for name, observed in fresh.metrics.items()):
            snapshot = replace(
                first,
                metrics={**first.metrics, **fresh.metrics},
                activity=fresh.activity or first.activity,
                loads={**first.loads, **fresh.loads},
            )
            evaluation = preview(project, project_dataset(project, snapshot, audience), names)
    rising = {
        name: replace(snapshot.load_of(name), is_rising=True)
        for name, seen in _unvouched_drops(project, evaluation).items()
        if (seen.value or 0) - _lowest_reading(first, name, seen) > RISE * abs(seen.expected or 0)
    }
    if rising:
        snapshot = replace(snapshot, loads={**snapshot.loads, **rising})
        evaluation = preview(project, project_dataset(project, snapshot, audience), names)
    return snapshot, evaluation


def _unvouched_drops(project: Project, evaluation: Evaluation) -> dict[str, Observation]:
    """The newest total of each metric that opens a drop on it, where no timestamps or ready_sql say it is whole."""
    drops = {}
    for change in evaluation.news:
        name, scored = change.metric, evaluation.metrics[change.metric]
        is_vouched = evaluation.dataset.metrics[name].arrivals or project.settings.ready_sql_of(name)
        is_drop = change.incident and change.incident.direction == "down" and change.incident.trigger != "gap"
        if is_drop and change.kind == "opened" and change.date == scored.scores.dates[-1] and not is_vouched:
            drops[name] = scored.assessment().reading
    return drops


def _lowest_reading(first: Snapshot, name: str, seen: Observation) -> float:
    """What the date was in this run's first read, or in the read before that."""
    earlier = first.load_of(name).read_before
    readings = [
        seen.value or 0,
        first.metrics[name].total.series().get(seen.date, np.nan) if name in first.metrics else np.nan,
    ]
    return float(np.nanmin([*readings, earlier[1] if earlier and earlier[0] == seen.date else np.nan]))


def _is_same(one: Observed, other: Observed | None) -> bool:
    return other is not None and all(
        a.segments == b.segments and np.array_equal(a.values, b.values, equal_nan=True)
        for a, b in ((one.total, other.total), (one.segments, other.segments))
    )
