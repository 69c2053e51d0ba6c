"""A file or DataFrame of dates and values, which needs no config."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daybreak.core.errors import InputError
from daybreak.core.forecast import COLUMNS
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.period import Grain
from daybreak.pipeline.source.base import Data, Reading, Source, settings_for
from daybreak.pipeline.source.grain import infer_grain
from daybreak.warehouse import tidy
from daybreak.warehouse.files import column_names, read_table
from daybreak.warehouse.files.layout import key
from daybreak.warehouse.files.parts import is_large, read_in_parts
from daybreak.warehouse.files.sheet import describe
from daybreak.warehouse.grid import check_size
from daybreak.warehouse.rows import localize
from daybreak.warehouse.zones import Zones

_RESERVED = ("date", "value", "per", *COLUMNS)
_SERIES_PER_PANEL = 1000
log = logging.getLogger(__name__)


class TableSource(Source):
    def __init__(self, data: Data, reading: Reading) -> None:
        settings = settings_for(reading.get("config"), country=reading.get("country"), timezone=reading.get("timezone"))
        super().__init__(reading, settings)
        if isinstance(data, pd.Series):
            data = data.to_frame("value")
        self._table = data if isinstance(data, pd.DataFrame) else Path(data).expanduser()
        self._date, value, per = reading.get("date") or "date", reading.get("value") or "value", reading.get("per")
        self._measures = {value: "value"} | ({per: "per"} if per else {})
        if reserved := [name for name in self.by if name in _RESERVED]:
            raise InputError(f"--by cannot name a column '{reserved[0]}', because results have one. Rename it.")
        if (reading.get("kind") == "ratio" and not per) or (per and reading.get("kind") not in (None, "ratio")):
            raise InputError("--kind ratio and --per go together: a ratio needs the column of its denominators.")
        self._first = self._read_first()
        self._grain = infer_grain(self._localized(self._first, "day")["date"], describe(self._table))
        name = value if value != "value" or isinstance(self._table, pd.DataFrame) else self._table.stem
        kind = "ratio" if per else reading.get("kind") or "sum"
        self.metric = Metric(name, kind=kind, grain=reading.get("grain") or self._grain, dimensions=self.by)

    def observed(self) -> Observed:
        rows = self._tidied(self._read() if self._rest else self._first)
        metric = replace(self.metric, grain=self._grain)
        adds = metric.kind in ("sum", "ratio") and self._others_tell_rows_apart(rows)
        return self._complete(tidy.observe(rows, metric, limits=self.settings.limits, add_duplicates=adds))

    def independent(self) -> Iterator[Panel]:
        metric, found = replace(self.metric, grain=self._grain), False
        for part in chain([self._first], self._rest or ()):
            rows = self._tidied(part, may_be_empty=self._rest is not None)
            if rows.empty:
                continue
            for panel in _by_last_date(tidy.independent(rows, metric, limits=self.settings.limits)):
                found = True
                yield self._rolled_series(panel, metric)
        if not found:
            raise self._nothing_by_then()

    @property
    def count(self) -> int:
        return self._count or (len(self._first[list(self.by)].drop_duplicates()) if self.by else 1)

    def _columns(self) -> dict[str, Any]:
        return {"dates": [self._date], "numbers": list(self._measures), "spelling": self.spelling}

    def _read(self, *others: str) -> pd.DataFrame:
        texts = [*self.by, *others]
        return read_table(self._table, texts=texts, limits=self.settings.limits, wide=True, **self._columns())

    def _read_first(self) -> pd.DataFrame:
        """All the rows or, of a large file of many series, the first part."""
        self._count = 0
        self._rest: Iterator[pd.DataFrame] | None = None
        if self.by and isinstance(self._table, Path) and is_large(self._table, [*self._measures, *self.by]):
            self._count, self._rest = read_in_parts(self._table, self.by, self.settings.limits, **self._columns())
            check_size(str(self._table), self._count, 1, self.settings.limits)
            return next(self._rest)
        if self.by or "value" not in self._measures or self._has_column("value"):
            rows = self._read()
        else:
            rows = read_table(
                self._table,
                texts=["series"],
                optional=["series"],
                limits=self.settings.limits,
                wide=True,
                **self._columns(),
            )
            self.by = ("series",) if "series" in rows and rows["series"].nunique() > 1 else ()
        _warn_of_respellings(rows, self.by)
        return rows

    def _has_column(self, name: str) -> bool:
        return key(name) in map(key, column_names(self._table, [self._date, name], self.spelling))

    def _others_tell_rows_apart(self, rows: pd.DataFrame) -> bool:
        """Rows that share a date and segment add up if some other column differs. True repeats are a mistake."""
        if not rows.duplicated(["date", *self.by]).any():
            return False
        named = [self._date, *self._measures, *self.by]
        others = [n for n in column_names(self._table, named, self.spelling) if n and key(n) not in map(key, named)]
        if not others or not self._has_column(named[1]):
            return False
        return not self._read(*others).duplicated([self._date, *self.by, *others]).any()

    def _localized(self, part: pd.DataFrame, grain: Grain) -> pd.DataFrame:
        rows = part[[self._date, *self._measures, *self.by]].rename(columns={self._date: "date", **self._measures})
        return localize(rows, Zones(self.settings.timezone, self.settings.source_timezone), grain)

    def _tidied(self, part: pd.DataFrame, *, may_be_empty: bool = False) -> pd.DataFrame:
        rows = self._localized(part, self._grain)
        if self.end:
            rows = rows[rows["date"].dt.tz_localize(None) < self.end]
        if rows.empty and not may_be_empty:
            raise self._nothing_by_then()
        if self._grain == "month":
            return rows.assign(date=rows["date"].dt.tz_localize(None).dt.to_period("M").dt.start_time)
        return rows

    def _nothing_by_then(self) -> InputError:
        return InputError(f"{describe(self._table)} has no rows up to {self.reading.get('as_of')}. Change --as-of.")

    def _complete(self, observed: Observed) -> Observed:
        if observed.metric.kind == "distinct" and self.metric.grain != self._grain:
            raise InputError("A distinct count does not add up across days, so --grain cannot roll it up.")
        rolled = self.rolled_up(observed)
        if rolled.total.dates.empty:
            raise InputError(f"{describe(self._table)} has a series with no complete {self.metric.grain}.")
        return rolled

    def _rolled_series(self, panel: Panel, metric: Metric) -> Panel:
        if self.metric.grain == self._grain:
            return panel
        rolled = self._complete(Observed(metric, panel, panel.select([]), panel.select([]))).total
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


def _warn_of_respellings(rows: pd.DataFrame, dimensions: tuple[str, ...]) -> None:
    for name in dimensions:
        labels = pd.Series(rows[name].cat.categories, dtype=str)
        folded = labels.str.normalize("NFKC").str.lower().str.rstrip(".")
        if (repeats := folded.duplicated()).any():
            first, second, *_ = labels[folded == folded[repeats].iloc[0]]
            log.warning(
                "Note: %s has both %r and %r. They are kept apart; if they are one, respell it.", name, first, second
            )
