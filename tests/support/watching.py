"""Simulated sales, and a project that is watched one morning at a time."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import time_machine

from daybreak.alerting.ledger import evaluate_and_commit, preview
from daybreak.catalog.metrics import metrics_of
from daybreak.core.observed import Load, Snapshot
from daybreak.dataset.project import project_dataset
from daybreak.state.incidents import last_id, read_changes
from daybreak.warehouse.tidy import observe
from tests.support.projects import write_project

FIRST_DAY = datetime(2026, 1, 5)  # a Monday
WEEK = np.array([1, 1.02, 1.04, 1.03, 0.98, 0.7, 0.65])


def day(number):
    return FIRST_DAY + timedelta(days=number)


def quiet(days=160, level=10_000, noise=0.02, seed=1):
    return level * np.resize(WEEK, days) * np.exp(np.random.default_rng(seed).normal(0, noise, days))


def rows(values, **dimensions):
    return pd.DataFrame({"date": pd.date_range(FIRST_DAY, periods=len(values)), "value": values, **dimensions})


def by_country(**values):
    return pd.concat([rows(series, country=name) for name, series in values.items()], ignore_index=True)


def watch(project, snapshot, *, live):
    """Evaluate every metric. After a live run, `changes` are those that it logged."""
    names = project.settings.metric_names
    if not live:
        return preview(project, project_dataset(project, snapshot), names)
    with project.state.connect() as connection:
        before = last_id(connection)
    evaluation = evaluate_and_commit(project, snapshot, names)
    with project.state.connect() as connection:
        return replace(evaluation, changes=tuple(read_changes(connection, before)))


class Mornings:
    """`tables` holds each metric's rows. A test may change them between mornings."""

    def __init__(self, folder, tables, settings="", extra="", **reports):
        self.tables = tables
        by = {name: list(table.columns.difference(["date", "value"])) for name, table in tables.items()}
        sections = (f"[metrics.{name}]\nfile = '{name}.csv'\nby = {by[name]}\n{settings}\n" for name in tables)
        self.project = write_project(folder, extra + "\n" + "".join(sections), **reports)

    def after(self, number):
        """The clock, stopped on the morning after that day."""
        return time_machine.travel((day(number + 1) + timedelta(hours=8)).replace(tzinfo=UTC), tick=False)

    def watch(self, number, *, live=True, ready=True):
        """Watch on the morning after that day."""
        end, metrics = day(number + 1), metrics_of(self.project.settings)
        observed = {name: observe(t[t["date"] < end], metrics[name], end=end) for name, t in self.tables.items()}
        with self.after(number):
            loads = dict.fromkeys(observed, Load(end, datetime.now(UTC), ready))
            return watch(self.project, Snapshot(end, datetime.now(UTC), observed, loads=loads), live=live)

    def told(self, numbers):
        """Each change that watching after these days logs, as (kind, the number of its day)."""
        return [(c.kind, (c.date - FIRST_DAY).days) for number in numbers for c in self.watch(number).changes]
