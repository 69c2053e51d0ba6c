"""Many series on one run of dates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, divide
from daybreak.core.drivers import Driver
from daybreak.core.period import Grain, Period
from daybreak.core.segment import TOTAL, Segment

FREQUENCIES: dict[Grain, str] = {"hour": "h", "day": "D", "week": "7D", "month": "MS", "quarter": "3MS"}


def dates_after(last: pd.Timestamp, steps: int, grain: Grain) -> pd.DatetimeIndex:
    return pd.date_range(last, periods=steps + 1, freq=FREQUENCIES[grain])[1:]


def segment_columns(segments: Sequence[Segment], rows_each: int) -> pd.DataFrame:
    """A column for each dimension, which tells a total from a null value."""
    dimensions = {name for segment in segments for name, _ in segment}
    labels = [dict(s if len(s) == len(dimensions) else s.filled(dimensions)) for s in segments]
    names = pd.DataFrame(labels, index=range(len(segments)))
    return names.loc[names.index.repeat(rows_each)].reset_index(drop=True)


def long_table(segments: Sequence[Segment], dates: pd.DatetimeIndex, **columns: Any) -> pd.DataFrame:
    """A row per segment and date: the dimensions, `date`, then each (segments, dates) array as a column."""
    table = segment_columns(segments, len(dates))
    table["date"] = np.tile(dates, len(segments))
    return table.assign(**{name: np.ravel(values) for name, values in columns.items()})


@dataclass(frozen=True, eq=False)
class Panel:
    """`values[i, t]` is segment i in the period of the `grain` that starts at `dates[t]`. NaN is missing.

    Dates are local, carry no zone and have no gaps. A ratio also keeps the two arrays that it was divided from.
    """

    dates: pd.DatetimeIndex
    values: Floats
    segments: tuple[Segment, ...] = (TOTAL,)
    grain: Grain = "day"
    numerators: Floats | None = None
    denominators: Floats | None = None
    drivers: tuple[Driver, ...] = ()
    """They are looked up by segment and date, so any cut of the panel keeps them whole."""

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.segments), len(self.dates)):
            raise ValueError(f"{self.values.shape} values for {len(self.segments)} segments, {len(self.dates)} dates")

    @classmethod
    def ratio(
        cls,
        dates: pd.DatetimeIndex,
        numerators: Floats,
        denominators: Floats,
        segments: tuple[Segment, ...] = (TOTAL,),
        grain: Grain = "day",
    ) -> Self:
        return cls(dates, divide(numerators, denominators), segments, grain, numerators, denominators)

    @classmethod
    def stacked(cls, panels: Sequence[Self]) -> Self:
        """The rows of several panels on the same dates."""
        panels = [panel for panel in panels if panel.segments]
        names = ("values",) if panels[0].denominators is None else ("values", "numerators", "denominators")
        arrays: dict[str, Any] = {name: np.vstack([getattr(panel, name) for panel in panels]) for name in names}
        return replace(panels[0], segments=tuple(s for panel in panels for s in panel.segments), **arrays)

    def of(self, values: Floats) -> Self:
        """Other values, such as a ratio's denominators, for the same segments and dates."""
        return type(self)(self.dates, values, self.segments, self.grain)

    @cached_property
    def end(self) -> datetime:
        """When the last date ends."""
        return Period.starting(self.dates[-1].to_pydatetime(), self.grain).end

    @property
    def parts(self) -> tuple[Floats, Floats]:
        """A ratio's numerators and denominators."""
        if self.numerators is None or self.denominators is None:
            raise ValueError("only a ratio has parts")
        return self.numerators, self.denominators

    @property
    def sizes(self) -> Floats:
        """How much there is behind each value: a ratio's denominators, and else the values themselves."""
        return self.values if self.denominators is None else self.denominators

    @cached_property
    def row_of(self) -> dict[Segment, int]:
        return {segment: row for row, segment in enumerate(self.segments)}

    def series(self, segment: Segment = TOTAL) -> pd.Series:
        return pd.Series(self.values[self.row_of[segment]], self.dates)

    def select(self, segments: Sequence[Segment]) -> Self:
        rows = [self.row_of[segment] for segment in segments]
        return self._cut(rows, slice(None), tuple(segments))

    def before(self, moment: date) -> Self:
        """The dates earlier than `moment`."""
        return self._cut(slice(None), slice(self.dates.searchsorted(pd.Timestamp(moment))), self.segments)

    def since(self, moment: date) -> Self:
        """The dates from `moment` on."""
        return self._cut(slice(None), slice(self.dates.searchsorted(pd.Timestamp(moment)), None), self.segments)

    def between(self, start: date, end: date) -> Self:
        return self._cut(slice(None), self.columns(start, end), self.segments)

    def columns(self, start: date, end: date) -> slice:
        """Those of the dates from `start` up to `end`."""
        return slice(self.dates.searchsorted(pd.Timestamp(start)), self.dates.searchsorted(pd.Timestamp(end)))

    def to_frame(self) -> pd.DataFrame:
        return long_table(self.segments, self.dates, value=self.values)

    def _cut(self, rows: slice | list[int], columns: slice, segments: tuple[Segment, ...]) -> Self:
        return replace(
            self,
            dates=self.dates[columns],
            values=self.values[rows, columns],
            segments=segments,
            numerators=None if self.numerators is None else self.numerators[rows, columns],
            denominators=None if self.denominators is None else self.denominators[rows, columns],
        )
