"""Works out formulas from their inputs, for every segment and period. Inputs are rolled up first."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import get_args

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.formula import CONSTANT, Linear, as_fraction, evaluate
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.panel import Panel
from daybreak.core.period import Grain, is_shorter
from daybreak.core.rollup import added_up, roll_up
from daybreak.core.segment import OTHER, Segment


def declare_formulas(snapshot: Snapshot, formulas: Sequence[Metric]) -> Snapshot:
    """The snapshot with the formulas that its Dataset will work out. Each comes after those that it needs.

    A formula fails if an input did. It is only too young if that is all that its inputs lack.
    """
    failures, too_young, sound = dict(snapshot.failures), set(snapshot.too_young), dict[str, Metric]()
    for metric in formulas:
        if failed := sorted((name for name in metric.inputs if name in failures), key=too_young.__contains__):
            failures[metric.name] = f"{metric.name} needs {failed[0]}. {failures[failed[0]]}"
            too_young |= {metric.name} if failed[0] in too_young else set()
        elif all(name in snapshot.metrics or name in sound for name in metric.inputs):
            sound[metric.name] = metric
    return replace(snapshot, failures=failures, too_young=frozenset(too_young), formulas=tuple(sound.values()))


def derive(metric: Metric, metrics: Mapping[str, Observed], week_start: int) -> Observed:
    """The formula on the dates that all its inputs have. Where an input is missing, so is the formula."""
    inputs = {name: _by_shared_dimensions(metrics[name], metric.dimensions) for name in metric.inputs}
    segments, leaves = (
        list(dict.fromkeys(segment for each in inputs.values() for segment in getattr(each, part).segments))
        for part in ("segments", "leaves")
    )
    segments.sort(key=lambda segment: (len(segment), segment.dimensions))
    rows = tuple(dict.fromkeys([Segment(), *segments, *leaves]))
    whole, periods = _worked_out(metric, inputs, rows), {}
    if metric.arithmetic.is_recomputed and not metric.by_hour:
        for grain in (grain for grain in get_args(Grain) if is_shorter(metric.grain, grain)):
            rolled = {name: roll_up(each, grain, week_start) for name, each in inputs.items()}
            periods[grain] = _worked_out(metric, rolled, rows)
        if "quarter" in periods and np.isnan(periods["quarter"].values).all():
            del periods["quarter"]  # Distinct counts have no quarters, so its dates combine as for any run of days.
    return Observed(metric, whole.select(rows[:1]), whole.select(segments), whole.select(leaves), periods)


def _by_shared_dimensions(observed: Observed, dimensions: Sequence[str]) -> Observed:
    """An input without the dimensions that another input lacks."""
    shared = set(dimensions)
    if shared == set(observed.metric.dimensions):
        return observed
    segments = observed.segments.select([s for s in observed.segments.segments if set(s.dimensions) <= shared])
    leaves = segments.select([s for s in segments.segments if len(s) == len(shared)]) if shared else observed.total
    arithmetic = observed.metric.arithmetic
    if len(shared) > 2 and not arithmetic.is_recounted and not arithmetic.is_recomputed:
        members: dict[Segment, list[Segment]] = {}
        for leaf in observed.leaves.segments:
            members.setdefault(Segment(pair for pair in leaf if pair[0] in shared), []).append(leaf)
        sums = [replace(added_up(observed.leaves.select(parts)), segments=(leaf,)) for leaf, parts in members.items()]
        leaves = Panel.stacked(sums)
    return replace(observed, segments=segments, leaves=leaves)


def _worked_out(metric: Metric, inputs: Mapping[str, Observed], rows: tuple[Segment, ...]) -> Panel:
    dates = reduce(lambda kept, more: kept[kept.isin(more)], (each.total.dates for each in inputs.values()))
    panels = {name: _aligned(each, rows, dates) for name, each in inputs.items()}
    values = evaluate(metric.expression, {name: panel.values for name, panel in panels.items()})
    result = replace(next(iter(panels.values())), values=values, numerators=None, denominators=None)
    if not metric.arithmetic.has_parts:
        return result
    numerators, denominators = _parts(metric, panels, values)
    # A date that lacks one part must not add the other to a week's total.
    unknown = np.isnan(numerators + denominators)
    numerators, denominators = (np.where(unknown, np.nan, part) for part in (numerators, denominators))
    return replace(result, numerators=numerators, denominators=denominators)


def _parts(metric: Metric, panels: Mapping[str, Panel], values: Floats) -> tuple[Floats, Floats]:
    """A rate's numerators and denominators. One that is no plain fraction is weighted by its first input's size."""
    parts = {name: (panel.values,) if panel.denominators is None else panel.parts for name, panel in panels.items()}

    def total(weights: Linear) -> Floats:
        found = np.zeros(values.shape)
        for (name, part), weight in weights.items():
            found += weight if (name, part) == CONSTANT else weight * parts[name][part]
        return found

    if fraction := as_fraction(metric.expression, [name for name in parts if len(parts[name]) == 2]):
        return total(fraction[0]), total(fraction[1])
    sizes = np.where(np.isnan(values), 0, np.abs(parts[metric.inputs[0]][-1]))
    sizes = np.where(np.isnan(values), np.nan, np.where(sizes > 0, sizes, 1))
    return values * sizes, sizes


def _aligned(observed: Observed, rows: tuple[Segment, ...], dates: pd.DatetimeIndex) -> Panel:
    """An input on the formula's segments and dates. A segment that it has no rows for is zero, unless it was folded."""
    own = Panel.stacked([observed.total, observed.segments, observed.leaves])
    places, columns = np.array([own.row_of.get(row, -1) for row in rows]), own.dates.get_indexer(dates)
    folded = {name for segment in own.segments for name, value in segment if value == OTHER}
    arithmetic, finest = observed.metric.arithmetic, max(map(len, own.segments))
    is_zero = [
        not arithmetic.is_recomputed and len(row) <= finest and folded.isdisjoint(row.dimensions) for row in rows
    ]

    def aligned(array: Floats) -> Floats:
        absent = np.where(np.array(is_zero)[:, None], 0 * array[0, columns], np.nan)
        return np.where(places[:, None] >= 0, array[np.ix_(places, columns)], absent)

    if own.denominators is None:
        return Panel(dates, aligned(own.values), rows, own.grain)
    numerators, denominators = map(aligned, own.parts)
    values = np.where(places[:, None] >= 0, aligned(own.values), np.nan)
    return Panel(dates, values, rows, own.grain, numerators, denominators)
