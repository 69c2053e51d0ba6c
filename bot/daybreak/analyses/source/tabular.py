"""A file or DataFrame of dates and values, which needs no config."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from daybreak.analyses.source.base import Data, ReadOptions, Source, as_table, file_settings
from daybreak.analyses.source.rows import Rows
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.period import Period
from daybreak.warehouse import tidy

_SERIES_PER_PANEL = 1000


class TableSource(Source):
    def __init__(self, data: Data, reading: ReadOptions) -> None:
        super().__init__(reading, file_settings(reading))
        kind = reading.get("kind") or ("ratio" if reading.get("per") else "sum")
        if (kind == "ratio") != bool(reading.get("per")):
            raise InputError("--kind ratio and --per go together: a ratio needs the column of its denominators.")
        table = as_table(data)
        self._rows = Rows(table, reading, self.settings)
        self.by, self.count = self._rows.by, self._rows.count
        name = reading.get("value") or ("value" if isinstance(table, pd.DataFrame) else table.stem)
        self._as_given = Metric(name, kind=kind, grain=self._rows.grain, dimensions=self.by)
        self.metric = replace(self._as_given, grain=reading.get("grain") or self._rows.grain)
        if kind == "distinct" and self.metric != self._as_given:
            raise InputError("A distinct count does not add up across dates, so --grain cannot roll it up.")

    def observed(self) -> Observed:
        (rows,) = self._until_end(iter([self._rows.whole()]))
        adds = self.metric.kind in ("sum", "ratio") and bool(self._rows.telling_columns())
        return self.rolled_up(tidy.observe(rows, self._as_given, limits=self.settings.limits, add_duplicates=adds))

    def independent(self) -> Iterator[Panel]:
        for rows in self._until_end(self._rows.parts()):
            try:
                panel = tidy.independent(rows, self._as_given, limits=self.settings.limits)
            except InputError as error:
                if others := self._rows.telling_columns():
                    raise InputError(
                        f"{self._rows.where} has duplicate dates, in rows that differ in {', '.join(others[:5])}. "
                        "Name the columns that tell series apart with --by, or add the rows up with --total."
                    ) from error
                raise
            yield from map(self._rolled_series, _by_last_date(panel))

    def _until_end(self, parts: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        found = False
        for part in parts:
            rows = part[part["date"].dt.tz_localize(None) < self.end] if self.end else part
            if not rows.empty:
                found = True
                yield rows
        if not found:
            raise InputError(f"{self._rows.where} has no rows up to {self.reading.get('as_of')}. Change --as-of.")

    def _rolled_series(self, panel: Panel) -> Panel:
        if self.metric == self._as_given:
            return panel
        try:
            rolled = self.rolled_up(Observed(self._as_given, panel, panel.select([]), panel.select([]))).total
        except TooLittleHistory:
            # These series stay in the result, blank, and hold back no others.
            period = Period.containing(panel.dates[-1], self.metric.grain, self.calendar.week_start)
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
