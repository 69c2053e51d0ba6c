"""What drivers such as spend or a promotion do to one series: a ridge regression, refitted on each date.

Level and season are first taken off the series and off each regressor alike (Frisch and Waugh 1933), so two series
that only grow together, or share a weekly rhythm, show no effect. Each driver has three groups of regressors: its own
date's value, its carry-over from earlier dates (adstock), and its effect by weekday. A group counts only as far as
its evidence exceeds what chance gives.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import RESOLUTION, clip, dot, residual, update_mad
from daybreak.forecast.engine.timeline import Timeline


class DriverPaths(NamedTuple):
    """Each array is (drivers, the timeline's dates)."""

    values: Floats
    """NaN only before a driver's first value."""
    deviations: Floats
    """The standard deviation of a value that is itself a forecast, and else 0."""
    unplanned: Flags
    """A value that was measured, and that no plan announced."""


def driver_effects(
    values: Floats, drivers: DriverPaths, largest_drop: Floats, timeline: Timeline
) -> tuple[Floats, Floats]:
    """(pairs,) each: the effect on each target, given the drivers' values up to that target, and its variance.

    `largest_drop` (origins,) limits how far unplanned values outside a driver's usual range may lower a forecast.
    """
    known, grid, x = len(values), timeline.grid, drivers.values
    period = max(tuning.GRAINS[timeline.grain].seasons, default=1)
    slots = 7 if timeline.grain == "day" else 0
    priors = [tuning.DRIVER_PRIOR] * 2 + [tuning.CARRY_OVER_PRIOR] * len(tuning.CARRY_OVERS)
    priors += [tuning.WEEKDAY_DRIVER_PRIOR] * slots
    groups = np.repeat(np.arange(3 * len(x)), np.tile([2, len(tuning.CARRY_OVERS), slots], len(x)))
    columns, usable = _regressors(x, slots), np.where(timeline.special_days.unusual[:known], np.nan, values)
    surprises = _surprises(np.column_stack([usable, columns[:known]]), period)
    coefficients = _fit(surprises, np.tile(priors, len(x)), groups)
    centres = pd.DataFrame(columns[:known]).expanding().mean().to_numpy()[np.maximum(np.arange(known + 1) - 1, 0)]

    def effect_of(columns: Floats) -> Floats:
        return _effects(coefficients, columns, centres, grid.origins, grid.targets)

    # History says little of values outside their usual range, so that part of an effect is unsure.
    seen = pd.DataFrame(x.T).shift().expanding()
    low, high = (np.array(seen.quantile(share)).T for share in (tuning.DRIVER_RANGE, 1 - tuning.DRIVER_RANGE))
    low[:, known:], high[:, known:] = low[:, known : known + 1], high[:, known : known + 1]
    within = np.where(np.isnan(low), x, x.clip(low, high))
    effect, usual = effect_of(columns), effect_of(_regressors(within, slots))
    # In an outage a driver such as visits collapses too, which must not explain the outage away.
    if_sound = effect_of(_regressors(np.where(drivers.unplanned, within, x), slots))
    effect = np.maximum(effect, if_sound - largest_drop[grid.origins])
    variance = (tuning.EXTRAPOLATION_DOUBT * (effect - usual)) ** 2
    if drivers.deviations.any():
        variance += (effect_of(_regressors(x + drivers.deviations, slots)) - effect) ** 2 / tuning.SPECIAL_VARIANCE
    return effect, np.where(variance > RESOLUTION, variance, 0.0)


def _regressors(drivers: Floats, slots: int) -> Floats:
    """(dates, regressors). The value and its root together let an effect level off as spend grows."""
    columns = []
    for x in drivers:
        first = np.abs(x[np.argmax(np.abs(x) > 0)])
        x = np.nan_to_num(pd.Series(x / first if first > 0 else x).bfill().to_numpy())
        root = np.copysign(np.sqrt(np.abs(x)), x)
        earlier = pd.Series(np.append(root[0], root[:-1]))
        columns += [x, root, *(earlier.ewm(alpha=1 - kept).mean().to_numpy() for kept in tuning.CARRY_OVERS)]
        swing = root - pd.Series(root).expanding().mean().to_numpy()
        columns += [swing * (np.arange(len(x)) % slots == slot) for slot in range(slots)]
    return np.column_stack(columns)


@kernel
def _surprises(table: Floats, period: int) -> Floats:
    """Each column's one-step residuals under one and the same seasonal smoother. Column 0 says which dates count."""
    out, width = np.full(table.shape, np.nan), table.shape[1]
    slots, counts, level = np.zeros((period, width)), np.zeros(period), np.zeros(width)
    for t in range(len(table)):
        if np.isnan(table[t, 0]):
            continue
        slot = t % period
        counts[slot] += 1
        for k in range(width):
            error = residual(table[t, k], level[k] + slots[slot, k])
            if counts[slot] > 1:
                out[t, k] = error
                level[k] += tuning.DRIVER_LEVEL_GAIN * error
                error *= 1 - tuning.DRIVER_LEVEL_GAIN
            slots[slot, k] += max(tuning.DRIVER_SEASON_GAIN, 1 / counts[slot]) * error
    return out


@kernel
def _fit(surprises: Floats, priors: Floats, groups: Integers) -> Floats:
    """(origins, regressors): the coefficients of column 0 on the others, from the dates before each origin.

    `priors` are standard deviations, in the series' typical surprise for a regressor's typical surprise.
    """
    size, keep = len(priors), 1 - 1 / tuning.DRIVER_MEMORY
    out, products, targets = np.zeros((len(surprises) + 1, size)), np.zeros((size, size)), np.zeros(size)
    free, gated, penalties, gates = np.zeros(size), np.zeros(size), np.zeros(size), np.ones(size)
    squares, evidence, spread, mad, seen = np.zeros(size), np.zeros(groups[-1] + 1), 0.0, 0.0, 0
    for t in range(len(surprises)):
        y, x = surprises[t, 0], surprises[t, 1:]
        if not np.isnan(y):
            error, seen = residual(y, dot(x, free)), seen + 1
            mad = update_mad(mad, error, seen, tuning.REGRESSION_MAD_MEMORY)
            spread += (clip(y, tuning.DRIVER_CLIP * mad) ** 2 - spread) / seen
            # Reweighted least squares, with a large residual counting for less.
            weight = 1 / (tuning.MAD_TO_DEVIATION * max(mad, abs(error) / tuning.OUTLIER, RESOLUTION)) ** 2
            weight *= mad > 0 and seen > tuning.MAD_START
            for i in range(size):
                targets[i], squares[i] = keep * targets[i] + weight * x[i] * y, squares[i] + x[i] ** 2
                penalties[i] = squares[i] / seen / max(spread, RESOLUTION**2) / priors[i] ** 2
                for k in range(size):
                    products[i, k] = keep * products[i, k] + weight * x[i] * x[k]
            gates[:], evidence[:] = 1.0, 0.0
            _descend(free, products, targets, penalties, gates)
            for i in range(size):
                for k in range(size):
                    evidence[groups[i]] += free[i] * products[i, k] * free[k] * (groups[i] == groups[k])
            for i in range(size):
                gates[i] = max(1 - tuning.DRIVER_CHANCE / max(evidence[groups[i]], RESOLUTION), 0.0)
            _descend(gated, products, targets, penalties, gates)
        out[t + 1] = gated
    return out


@helper
def _descend(coefficients: Floats, products: Floats, targets: Floats, penalties: Floats, gates: Floats) -> None:
    """Coordinate descent, which needs few sweeps since it starts from the fit of the date before."""
    for _ in range(tuning.DRIVER_SWEEPS):
        for i in range(len(coefficients)):
            coefficients[i] = 0.0
            if products[i, i] > 0:
                left = targets[i] - dot(products[i], coefficients)
                coefficients[i] = gates[i] * left / (products[i, i] + penalties[i])


@kernel
def _effects(coefficients: Floats, columns: Floats, centres: Floats, origins: Integers, targets: Integers) -> Floats:
    out = np.zeros(len(origins))
    for p in range(len(out)):
        t = origins[p]
        for k in range(columns.shape[1]):
            out[p] += coefficients[t, k] * (columns[targets[p], k] - centres[t, k])
    return out
