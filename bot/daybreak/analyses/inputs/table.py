"""A file or DataFrame of dates and values, which needs no config."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from daybreak.analyses.inputs.base import Input, rolled_up
from daybreak.analyses.inputs.options import (
    Data,
    ReadOptions,
    as_table,
    end_of,
    file_settings,
    spelling_of,
    with_events,
)
from daybreak.analyses.inputs.rows import Rows
from daybreak.core.drivers import Driver
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.panel import Panel
from daybreak.core.period import Period
from daybreak.dataset.model import Dataset
from daybreak.dataset.series import MetricSeries
from daybreak.dataset.states import DateStates
from daybreak.dataset.tuning import FEWEST_EMPTY_RUNS
from daybreak.project import now
from daybreak.warehouse import tidy

_SERIES_PER_PANEL = 1000


class TableInput(Input):
    def __init__(self, data: Data, reading: ReadOptions) -> None:
        self.settings, self._as_of = file_settings(reading), reading.get("as_of")
        self._end, self._is_declared = end_of(self._as_of), bool(reading.get("kind"))
        self._calendar = with_events(self.settings.calendar, reading.get("events"), spelling_of(reading))
        if (kind := reading.get("kind")) and (kind == "ratio") != bool(reading.get("per")):
            raise InputError("--kind ratio and --per go together: a ratio needs the column of its denominators.")
        table = as_table(data)
        self._rows = Rows(table, reading, self.settings)
        self.by, self.count = self._rows.by, self._rows.count
        kind = kind or ("ratio" if reading.get("per") else "mean" if self._rows.are_rates() else "sum")
        name = reading.get("value") or ("value" if isinstance(table, pd.DataFrame) else table.stem)
        self._as_given = Metric(name, kind=kind, grain=self._rows.grain, dimensions=self.by)
        self.metric = replace(self._as_given, grain=reading.get("grain") or self._rows.grain)
        if self.metric.arithmetic.is_recounted and self.metric != self._as_given:
            raise InputError("A distinct count does not add up across dates, so --grain cannot roll it up.")

    @cached_property
    def dataset(self) -> Dataset:
        ((rows, uncut),) = self._until_end(iter([self._rows.whole()]))
        arithmetic = self.metric.arithmetic
        adds = not (arithmetic.is_stock or arithmetic.is_recounted) and bool(self._rows.telling_columns())
        observe = partial(tidy.observe, limits=self.settings.limits, add_duplicates=adds)
        drivers = {name: observe(*column).every_segment for name, column in self._driver_columns(uncut).items()}
        return self._dataset_of(observe(rows, self._as_given), drivers)

    def independent(self) -> Iterator[MetricSeries]:
        for rows, uncut in self._until_end(self._rows.parts()):
            try:
                panel = self._with_zeros(tidy.independent(rows, self._as_given, limits=self.settings.limits))
            except InputError as error:
                if others := self._rows.telling_columns():
                    raise InputError(
                        f"{self._rows.where} has duplicate dates, in rows that differ in {', '.join(others[:5])}. "
                        "Name the columns that tell series apart with --by, or add the rows up with --total."
                    ) from error
                raise
            columns = self._driver_columns(uncut).items()
            drivers = {name: tidy.independent(*column, limits=self.settings.limits) for name, column in columns}
            for part in map(self._rolled_series, _by_last_date(panel)):
                none = part.select([])
                dataset = self._dataset_of(Observed(self.metric, part, none, none), drivers)
                yield dataset.series_on(self.metric.name, part)

    def _driver_columns(self, rows: pd.DataFrame) -> dict[str, tuple[pd.DataFrame, Metric]]:
        """Each driver as the rows of a metric of its own."""
        return {
            name: (rows[["date", *self.by]].assign(value=rows[column]), replace(self._as_given, name=name, kind="sum"))
            for name, column in self._rows.drivers.items()
        }

    def _dataset_of(self, observed: Observed, drivers: dict[str, Panel]) -> Dataset:
        """A file is never late: it ends where its values do. What its drivers hold for later dates is their plan."""
        observed = rolled_up(observed, self.metric.grain, self.settings)
        snapshot = Snapshot(observed.total.end, now(), {self.metric.name: observed})
        dataset = Dataset.of(
            snapshot, self._calendar, self.settings.timezone, is_whole=True, is_declared=self._is_declared
        )
        own = tuple(Driver(name, panel, panel.since(snapshot.end)) for name, panel in drivers.items())
        return replace(dataset, own_drivers=own)

    def _until_end(self, parts: Iterator[pd.DataFrame]) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Each part's rows up to `as_of`, and all of its rows."""
        found = False
        for part in parts:
            rows = part[part["date"].dt.tz_localize(None) < self._end] if self._end else part
            if not rows.empty:
                found = True
                yield rows, part
        if not found:
            raise InputError(f"{self._rows.where} has no rows up to {self._as_of}. Change --as-of.")

    def _with_zeros(self, panel: Panel) -> Panel:
        """A sum that has rows only when there was something to add, such as a rarely sold product, is else zero."""
        known = np.isfinite(panel.values)
        rows = np.flatnonzero((known[:, 1:] & ~known[:, :-1]).sum(axis=1) >= FEWEST_EMPTY_RUNS)
        if not len(rows) or not self.metric.arithmetic.accumulates:
            return panel
        values, is_declared = panel.values[rows], self._is_declared or self.count > 1
        states = DateStates.of(
            values, panel.dates, panel.grain, self._calendar, are_counts=False, is_declared=is_declared
        )
        # A file that writes zeros would have written these too.
        is_zero = states.zeros_in_hindsight() & ~(values == 0).any(axis=1, keepdims=True)
        panel.values[rows] = np.where(is_zero, 0, values)
        return panel

    def _rolled_series(self, panel: Panel) -> Panel:
        if self.metric == self._as_given:
            return panel
        try:
            given = Observed(self._as_given, panel, panel.select([]), panel.select([]))
            rolled = rolled_up(given, self.metric.grain, self.settings).total
        except TooLittleHistory:
            # These series stay in the result, blank, and hold back no others.
            period = Period.containing(panel.dates[-1], self.metric.grain, self._calendar.week_start)
            blank = np.full((len(panel.segments), 1), np.nan)
            return Panel(pd.DatetimeIndex([period.start]), blank, panel.segments, period.grain)
        # A series that starts within a period has only a part of that period's sum.
        starts = panel.dates[np.isfinite(panel.values).argmax(axis=1)]
        rolled.values[rolled.dates.to_numpy() < starts.to_numpy()[:, None]] = np.nan
        return rolled


def _by_last_date(panel: Panel) -> Iterator[Panel]:
    known = np.isfinite(panel.values)
    firsts, ends = known.argmax(axis=1), len(panel.dates) - known[:, ::-1].argmax(axis=1)
    for end in pd.unique(ends):
        rows = np.flatnonzero(ends == end)
        for some in np.split(rows, range(_SERIES_PER_PANEL, len(rows), _SERIES_PER_PANEL)):
            part = panel.select([panel.segments[row] for row in some]).since(panel.dates[firsts[some].min()])
            yield part.before(panel.dates[end]) if end < len(panel.dates) else part
