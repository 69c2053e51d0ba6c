"""Gives each date of each series its state, from that series' own history. `docs/data.md` describes the states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.panel import Panel
from daybreak.core.period import Grain
from daybreak.dataset import closed, tuning


class DateState(IntEnum):
    VALUE = 0
    """Loaded and whole."""
    ZERO = 1
    """No rows, where zero is likely: a sparse metric or a quiet log."""
    CLOSED = 2
    """No rows or zero, on a schedule that has repeated or was declared."""
    PARTIAL = 3
    """The newest date, still loading."""
    GAP = 4
    """No rows, where zero is not likely: lost data or an outage."""


@dataclass(frozen=True, eq=False)
class DateStates:
    """Arrays are (series, dates). A metric's segments share the one row of its total."""

    dates: pd.DatetimeIndex
    grain: Grain
    calendar: Calendar
    states: NDArray[np.int8]
    empty: Flags
    """No rows, or zero."""
    begun: Flags
    on_cycle: Flags
    """Closed for its weekday or hour."""

    @classmethod
    def of(
        cls,
        sizes: Floats,
        dates: pd.DatetimeIndex,
        grain: Grain,
        calendar: Calendar,
        *,
        are_counts: bool,
        is_declared: bool = True,
    ) -> Self:
        """`sizes` is NaN for no rows. It holds the number of rows or users if `are_counts`, and else the values.

        If the metric's kind `is_declared`, being often empty is enough to make it sparse.
        """
        absent, begun = np.isnan(sizes), _begun(sizes)
        empty = begun & (absent | (sizes == 0))
        states = np.where(absent, DateState.GAP, DateState.VALUE).astype(np.int8)
        found = cls(dates, grain, calendar, states, empty, begun, np.zeros(empty.shape, bool))
        if len(rows := np.flatnonzero(empty.any(axis=1))):  # Most series are never empty, and cost nothing more.
            on_cycle, on_calendar = found.select(rows).closures(dates[:0])
            is_closed = empty[rows] & (on_cycle | on_calendar)
            may_be_zero = _zero_is_likely(sizes[rows], begun[rows] & ~is_closed, grain, are_counts, is_declared)
            is_zero = absent[rows] & begun[rows] & may_be_zero
            states[rows] = np.select([is_closed, is_zero], [DateState.CLOSED, DateState.ZERO], states[rows])
            found.on_cycle[rows] = is_closed & on_cycle
        return found

    @classmethod
    def whole_on(cls, dates: pd.DatetimeIndex, grain: Grain, calendar: Calendar) -> Self:
        return cls.of(np.ones((1, len(dates))), dates, grain, calendar, are_counts=True)

    @classmethod
    def of_formula(cls, inputs: Sequence[Self], total: Panel) -> Self:
        """A gap in any input is a gap, and it is closed when they all are. Division by zero leaves nothing to judge."""
        first = (int(each.dates.searchsorted(total.dates[0])) if len(total.dates) else 0 for each in inputs)
        cut = [each.between(start, start + len(total.dates)) for each, start in zip(inputs, first, strict=True)]
        is_gap = np.any([each.are(DateState.GAP) for each in cut], axis=0)
        is_closed = np.all([each.are(DateState.CLOSED) for each in cut], axis=0)
        choices = [DateState.GAP, DateState.CLOSED, DateState.ZERO]
        states = np.select([is_gap, is_closed, np.isnan(total.values)], choices).astype(np.int8)
        empty, on_cycle = (np.all([getattr(each, name) for each in cut], axis=0) for name in ("empty", "on_cycle"))
        return replace(cut[0], states=states, empty=empty, on_cycle=on_cycle)

    @property
    def whole(self) -> int:
        """How many dates are whole. A gap with later values stays in the history, but one at the end may be a delay."""
        is_past_values = ~np.logical_or.accumulate(self.are(DateState.VALUE)[0, ::-1])[::-1]
        return int(np.append(self.are(DateState.PARTIAL, DateState.GAP)[0] & is_past_values, True).argmax())

    def are(self, *states: DateState) -> Flags:
        return np.isin(self.states, states)

    def closures(self, ahead: pd.DatetimeIndex) -> tuple[Flags, Flags]:
        """For its own dates and then those `ahead`: which are closed for their weekday or hour, and which otherwise."""
        dates = self.dates.append(ahead)
        if not self.empty.any() and not any(event.closed for event in self.calendar.events):
            never = np.zeros((len(self.empty), len(dates)), bool)
            return never, never
        on_cycle = closed.closed_on_cycles(self.empty, self.begun, len(dates), self.grain)
        telling = self.begun & ~on_cycle[:, : len(self.dates)]
        return on_cycle, closed.closed_on_calendar(self.empty, telling, dates, self.grain, self.calendar)

    def closed_ahead(self, ahead: pd.DatetimeIndex) -> Flags:
        """Which of the dates that follow its own are closed, for any reason."""
        on_cycle, on_calendar = self.closures(ahead)
        return (on_cycle | on_calendar)[:, len(self.dates) :]

    def in_hindsight(self) -> Self:
        """A closure's first two years were empty before it had repeated. A forecast need not learn from them either."""
        is_closed = self.are(DateState.CLOSED) & ~self.on_cycle
        if not is_closed.any():
            return self
        then = is_closed.copy()
        for years in (1, 2):
            later = self.dates.get_indexer(self.dates + pd.DateOffset(years=years))
            then |= self.empty & is_closed[:, later] & (later >= 0)
        return replace(self, states=np.where(then, DateState.CLOSED, self.states).astype(np.int8))

    def zeros_in_hindsight(self) -> Flags:
        """A series that proves sparse was so from its start, when its empty dates still looked like gaps."""
        zeros, gaps = self.are(DateState.ZERO), self.are(DateState.GAP) & self.begun
        is_sparse = zeros.sum(axis=1, keepdims=True) > gaps.sum(axis=1, keepdims=True)
        since_start: Flags = zeros | (gaps & ~np.logical_or.accumulate(zeros, axis=1))
        return np.where(is_sparse, since_start, False)

    def over(self, periods: Panel) -> Self:
        """The states of longer periods. One with a gap is a gap, so that no model learns from its short total."""
        owner = periods.dates.searchsorted(self.dates, side="right") - 1
        inside = (owner >= 0) & (self.dates < periods.end) if len(periods.dates) else owner >= 0
        has_gap = np.bincount(owner[inside], self.are(DateState.GAP)[0, inside], len(periods.dates))[None] > 0
        states = np.where(has_gap, DateState.GAP, DateState.VALUE).astype(np.int8)
        return replace(self.whole_on(periods.dates, periods.grain, self.calendar), states=states)

    def select(self, rows: Any) -> Self:
        return self if len(self.states) == 1 else self._cut(rows, slice(None))

    def between(self, first: int, end: int) -> Self:
        return replace(self._cut(slice(None), slice(first, end)), dates=self.dates[first:end])

    def _cut(self, rows: Any, columns: slice) -> Self:
        arrays = {name: getattr(self, name)[rows, columns] for name in ("states", "empty", "begun", "on_cycle")}
        return replace(self, **arrays)


def _begun(sizes: Floats) -> Flags:
    """A series begins with its first value, or after the last stretch with no rows that only strays precede."""
    known, totals = ~np.isnan(sizes), np.nancumsum(np.abs(sizes), axis=1)
    begun: Flags = np.logical_or.accumulate(known, axis=1)
    resumes = known[:, 1:] & ~known[:, :-1] & begun[:, :-1]
    # Whatever a stray precedes is far larger than all that came before, and stays so.
    for row, before in np.argwhere(resumes & (totals[:, :-1] < np.abs(sizes[:, 1:]))):
        usual = np.nanmedian(np.abs(sizes[row, before + 1 : before + 15]))
        if totals[row, before] < tuning.STRAY_SHARE * usual and totals[row, before] > 0:
            begun[row, : before + 1] = False
    return begun


def _zero_is_likely(sizes: Floats, is_open: Flags, grain: Grain, are_counts: bool, is_declared: bool) -> Flags:
    """Whether no rows on each date would be no surprise, going by the dates before it."""
    sizes, cycle = np.abs(sizes), (*tuning.CYCLES[grain], 1)[0]
    has_rows = is_open & (sizes > 0)
    run = closed.run_so_far(~has_rows, counted=is_open)
    cycles = tuning.RECENT[grain] // cycle
    usual = divide(*(closed.sum_on_cycle(each, cycle, cycles) for each in (np.where(has_rows, sizes, 0), has_rows)))
    rate = closed.emptying_rate(~has_rows, is_open, tuning.RECENT[grain])
    earlier_runs = (is_open & (run == 1)).cumsum(axis=1) - (run > 0)
    is_whole = np.logical_and.accumulate(~has_rows | (sizes % 1 == 0), axis=1)
    is_few = is_whole & ~(usual > tuning.FEW) & (np.fmax.accumulate(sizes, axis=1) <= tuning.SEVERAL)
    is_small = sizes < tuning.SMALL_VALUE * usual
    is_lumpy = closed.share_before(is_small, has_rows & ~np.isnan(usual), tuning.RECENT[grain]) >= tuning.SMALL_VALUES
    is_sparse = is_lumpy & (rate >= tuning.SOMETIMES_EMPTY) & ~(are_counts & (usual > tuning.SEVERAL))
    if is_declared and not are_counts:
        is_sparse |= rate >= tuning.OFTEN_EMPTY
    is_short = np.maximum(rate, tuning.LEAST_ZERO_RATE) ** run >= tuning.LONGEST_ZEROS
    likely: Flags = (is_few | (is_sparse & (earlier_runs >= tuning.FEWEST_EMPTY_RUNS))) & is_short
    return likely
