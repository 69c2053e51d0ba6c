"""A log's hourly counts as metrics."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.observed import Arrivals, Observed
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL
from daybreak.warehouse.activity.measures import EVERYTHING, DistinctCount, Measures
from daybreak.warehouse.activity.totals import in_every_grouping
from daybreak.warehouse.grid import spread
from daybreak.warehouse.hourly.counts import HourlyCounts
from daybreak.warehouse.hourly.queries import kinds_counted
from daybreak.warehouse.zones import DAY, EPOCH, HOUR, seconds_of


class HourlyPanels:
    """From the log's first hour with a row up to `end`. Hours with none are zero, until the Dataset says otherwise."""

    def __init__(self, counts: HourlyCounts, measures: Measures, end: datetime) -> None:
        self._counts, self._tables, self._measures = counts, counts.tables, measures
        first = int(self._tables["totals"]["slot"].min())
        self._slots = range(first, max(seconds_of(end) // HOUR, first + 1))
        self._dates = pd.date_range(EPOCH + timedelta(hours=first), periods=len(self._slots), freq="h", unit="us")
        leaves = np.unique(np.concatenate([self._tables[n]["code"] for n in ("totals", "new") if n in self._tables]))
        self._codes = pd.Index(np.unique(in_every_grouping(pd.DataFrame({"code": leaves}), counts.codes)["code"]))
        self._segments = counts.codes.segments(self._codes.to_numpy())

    @property
    def has_times_of_day(self) -> bool:
        return bool((self._tables["totals"]["latest"] % DAY).any())

    def metric(self, metric: Metric, log_metrics: Mapping[str, Metric]) -> Observed:
        name, measures, first_of_day = metric.name, self._measures, None
        if name in measures.totals:
            panel = self._panel(self._added("totals", f"total_{list(measures.totals).index(name)}"))
        elif metric.entries_of:
            panel = self._panel(self._added(f"funnel_{list(measures.funnels).index(metric.entries_of)}", "reached_0"))
        elif metric.steps or metric.funnel:
            funnel = log_metrics[metric.funnel or name]
            step = funnel.step_metrics.index(name) + 1 if metric.funnel else len(funnel.steps) - 1
            table = f"funnel_{list(measures.funnels).index(funnel.name)}"
            parts = [self._added(table, f"reached_{each}") for each in (step, step - 1 if metric.funnel else 0)]
            panel = Panel.ratio(self._dates, parts[0], parts[1], self._segments, "hour")
        elif name == "new_users":
            if self._counts.new_users_failure:
                raise InputError(self._counts.new_users_failure)
            panel = self._panel(self._added("new", "n"))
        else:
            count = measures.distinct.get(name, DistinctCount(EVERYTHING, None))
            panel, first_of_day = (self._panel(self._distinct(count, daily)) for daily in (0, 1))
        return replace(Observed.of(metric, panel), arrivals=self._arrivals, first_of_day=first_of_day)

    @cached_property
    def _arrivals(self) -> Arrivals:
        """One user's events come in a clump, so an hour is as busy as it has users. Rows with no id count as one."""
        users = self._distinct(DistinctCount(EVERYTHING, None), 0)[self._segments.index(TOTAL)]
        rows = pd.Series(self._counts.rows.reindex(self._slots, fill_value=0).to_numpy(), self._dates)
        return Arrivals(rows.clip(upper=1).clip(lower=users), self._counts.last_event, rows.resample("D").sum())

    def _distinct(self, count: DistinctCount, daily: int) -> Floats:
        table = self._tables[f"distinct_{[None, *self._measures.id_columns].index(count.column)}"]
        kind = kinds_counted(self._measures, count.column).index(count.rows)
        return self._spread(table[(table["kind"] == kind) & (table["daily"] == daily)], "n")

    def _added(self, name: str, column: str) -> Floats:
        return self._spread(in_every_grouping(self._tables[name][["code", "slot", column]], self._counts.codes), column)

    def _spread(self, table: pd.DataFrame, column: str) -> Floats:
        rows, places = self._codes.get_indexer(table["code"]), table["slot"].to_numpy() - self._slots.start
        return spread(rows, places, table[column].to_numpy(float), (len(self._codes), len(self._slots)))

    def _panel(self, values: Floats) -> Panel:
        return Panel(self._dates, values, self._segments, "hour")
