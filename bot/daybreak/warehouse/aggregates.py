"""The three aggregate tables as a snapshot, so that everything downstream treats them as it does a log."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from daybreak.catalog.metrics import activity_metric
from daybreak.config.growth import COHORT_METRICS, CohortSettings
from daybreak.config.settings import Settings
from daybreak.core.cohorts import Cohorts
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.observed import Activity, Observed, Snapshot
from daybreak.core.panel import long_table
from daybreak.core.segment import TOTAL, Segment
from daybreak.growth.tables import Table, Tables, cohorts_from, total_of
from daybreak.growth.triangle import dau
from daybreak.warehouse.files import Spelling, read_table
from daybreak.warehouse.tidy import observe

_COLUMNS = {
    "new_users": ("date", ["new_users"], []),
    "plan": ("date", ["new_users"], []),
    "retention": ("cohort", ["age", "rate", "count"], ["rate", "count"]),
    "old_users": ("date", ["rate", "size"], []),
}
log = logging.getLogger(__name__)


def read_aggregate(
    role: str, rows: Path | pd.DataFrame, by: Sequence[str], spelling: Spelling, settings: Settings
) -> Table:
    """`role` is `new_users`, `retention`, `old_users` or `plan`."""
    day, numbers, optional = _COLUMNS[role]
    name = str(rows) if isinstance(rows, Path) else f"the {role} table"
    if reserved := {day, *numbers} & set(by):
        raise InputError(f"{name} cannot be segmented by its own column '{reserved.pop()}'.")
    try:
        table = read_table(
            rows, dates=[day], numbers=numbers, texts=by, optional=optional, spelling=spelling, limits=settings.limits
        )
    except InputError as error:
        raise InputError(str(error).replace("The DataFrame", name)) from None
    days = table[day].dt.tz_localize(None).dt.normalize()
    return Table(name, table.assign(**{day: days}).astype(dict.fromkeys(by, object)))


def snapshot_of(
    tables: Tables, source: CohortSettings, settings: Settings, end: datetime, read_at: datetime
) -> Snapshot:
    """Users stay in one segment here, so every segment's cohorts are the sum of its leaves'."""
    leaves, notes = cohorts_from(tables, end.date() - timedelta(days=1), settings.limits.max_cells)
    for note in notes:
        log.warning(note)
    observed, failures = {}, {}
    for name in COHORT_METRICS:
        try:
            observed[name] = _observed(activity_metric(name, source, settings), leaves, settings)
        except InputError as error:
            failures[name] = str(error)
    segments = {TOTAL, *leaves, *(observed["dau"].segments.segments if "dau" in observed else ())}
    parts = {segment: [leaves[leaf] for leaf in leaves if leaf.is_within(segment)] for segment in segments}
    cohorts = {segment: total_of(members) for segment, members in parts.items() if members}
    # Tables that stop at an early age are not at fault: they only cannot give the later retention metrics.
    unreached = frozenset(name for name in failures if activity_metric(name, source, settings).retention)
    return Snapshot(end, read_at, observed, failures, Activity(cohorts, {}), too_young=unreached)


def _observed(metric: Metric, leaves: Mapping[Segment, Cohorts], settings: Settings) -> Observed:
    first, age = next(iter(leaves.values())), metric.lag_days
    if age >= first.active.shape[1]:
        raise InputError(f"{metric.name} needs retention at age {age}, which no cohort in the table has.")
    sizes = np.array([leaf.sizes for leaf in leaves.values()])
    if age:  # day-N retention
        columns = {"value": np.array([leaf.active[:, age] for leaf in leaves.values()]), "per": sizes}
    else:
        columns = {"value": np.array([dau(leaf) for leaf in leaves.values()]) if metric.name == "dau" else sizes}
    rows = long_table(list(leaves), first.days, **columns).dropna(subset="value")
    additive = replace(metric, kind="sum") if metric.arithmetic.is_recounted else metric
    return replace(observe(rows, additive, limits=settings.limits), metric=metric)
