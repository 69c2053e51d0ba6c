"""Tidy rows into panels, by one set of rules for queries and files: what is zero, what is missing, what adds up."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.warehouse import grid
from daybreak.warehouse.cells import Cells

_DEFAULT_LIMITS = Limits()
_NEGLIGIBLE = 0.01
"""Share of a total: null leaves that usually add up to no more than this leave it known."""


def observe(
    rows: pd.DataFrame,
    metric: Metric,
    *,
    limits: Limits = _DEFAULT_LIMITS,
    end: datetime | None = None,
    add_duplicates: bool = False,
) -> Observed:
    """One metric's total, watched segments and leaves, up to its newest date that is complete by `end`.

    `rows` has the columns `date`, `value`, `per` for a ratio, and the metric's dimensions.
    """
    if metric.dimensions and not metric.arithmetic.adds_rows:
        raise InputError(
            f"{metric.name} is a distinct count, so its segments cannot be added up to a total."
            if metric.arithmetic.is_recounted
            else f"{metric.name} is a mean, so its segments cannot be added up. Name its parts as `value` and `per`."
        )
    cells = Cells.of(rows, metric, limits, end, add_duplicates=add_duplicates, fold=True)
    shown, added = _levels(cells) if metric.arithmetic.is_stock else _sums(cells)

    def totals(groupings: Sequence[Sequence[str]]) -> Panel:
        groups = [grid.group(cells.leaves, grouping) for grouping in groupings]
        segments = tuple(segment for _, combinations in groups for segment in grid.segments_of(combinations))
        grid.check_size(metric.name, len(segments), len(cells.dates), limits)
        by_group = [_add_up(added, numbers) for numbers, _ in groups]
        sums = [np.vstack([part[:0], *(group[place] for group in by_group)]) for place, part in enumerate(added)]
        if metric.arithmetic.is_stock:
            sums = [np.where(sums[1] > 0, sums[0], np.nan)]
        return _panel(cells.dates, sums, segments, metric)

    leaves = _panel(cells.dates, shown, grid.segments_of(cells.leaves), metric)
    return Observed(
        metric, totals([()]), totals(grid.watched_groupings(metric.dimensions)), leaves, arrivals=cells.arrivals
    )


def independent(rows: pd.DataFrame, metric: Metric, *, limits: Limits = _DEFAULT_LIMITS) -> Panel:
    """Each combination of the dimensions as a series of its own: there is no total, and an absent date is missing."""
    cells = Cells.of(rows, metric, limits)
    missing = cells.absent & ~(cells.empty_is_zero & _any_so_far(~cells.absent))
    for values in cells.measures:
        values[missing] = np.nan
    return _panel(cells.dates, cells.measures, grid.segments_of(cells.leaves), metric)


def _add_up(measures: Sequence[Floats], groups: Integers) -> list[Floats]:
    """Each measure's sum for each group of leaves. A null makes it unknown, unless that leaf is negligible."""
    is_null = np.isnan(sum(measures))
    if not is_null[:, ~is_null.all(axis=0)].any():
        return [grid.add_rows(measure, groups) for measure in measures]
    usual = np.abs(measures[0]).sum(axis=1, keepdims=True, where=~is_null)
    usual /= np.maximum((~is_null).sum(axis=1, keepdims=True), 1)
    whole = grid.add_rows(usual, groups)
    sums = [np.empty((len(whole), is_null.shape[1])) for _ in measures]
    for dates in grid.slices_of(is_null.shape[1], len(is_null)):
        null = is_null[:, dates]
        missing, present = grid.add_rows(usual * null, groups), grid.add_rows(~null * 1.0, groups)
        is_unknown = (missing > _NEGLIGIBLE * whole) | (present == 0)
        for added, measure in zip(sums, measures, strict=True):
            added[:, dates] = np.where(
                is_unknown, np.nan, grid.add_rows(np.where(null, 0.0, measure[:, dates]), groups)
            )
    return sums


def _sums(cells: Cells) -> tuple[list[Floats], list[Floats]]:
    """The leaves as shown, and as added up. An absent leaf is zero on a loaded date, and so is one yet to begin."""
    loaded = cells.empty_is_zero | ~cells.absent.all(axis=0)
    begun = _any_so_far(~cells.absent & ~np.isnan(sum(cells.measures)))
    for values in cells.measures:
        values[~begun] = 0.0
        values[:, ~loaded] = np.nan
    return cells.measures, cells.measures


def _levels(cells: Cells) -> tuple[list[Floats], list[Floats]]:
    """The leaves as shown, then as added up, beside a count of them.

    A level that has not begun, or has ended, is no part of a total. A gap in one leaves the total unknown.
    """
    shown = np.where(cells.absent, np.nan, cells.measures[0])
    exists = _any_so_far(~np.isnan(shown)) & _any_so_far(~cells.absent[:, ::-1])[:, ::-1]
    return [shown], [np.where(exists, shown, 0.0), exists * 1.0]


def _any_so_far(flags: Flags) -> Flags:
    return np.logical_or.accumulate(flags, axis=1)


def _panel(dates: pd.DatetimeIndex, measures: Sequence[Floats], segments: tuple[Segment, ...], metric: Metric) -> Panel:
    if len(measures) == 2:
        return Panel.ratio(dates, measures[0], measures[1], segments, metric.grain)
    return Panel(dates, measures[0], segments, metric.grain)
