"""Additive seasonal indices, smoothed exponentially (Winters 1960) from clipped residuals.

A slot is a position within the period, such as Tuesday in a week.
"""

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import clip, dot, fill, residual, update_mad
from daybreak.forecast.engine.timeline import ForecastGrid, Timeline


def seasonal_effects(values: Floats, timeline: Timeline) -> tuple[Floats, Floats, Floats, Floats]:
    """Per pair: the season, its recent change, and the gap to a day of rest. Per origin: its standard deviation."""
    parts, amplitude = np.zeros((3, len(timeline.grid.targets))), np.zeros(len(values) + 1)
    left = np.where(timeline.special_days.unusual[: len(values)], np.nan, values)
    grain = tuning.GRAINS[timeline.grain]
    for period, usual_gain in zip(grain.seasons, grain.season_gains, strict=False):
        usual, recent = (_indices(left, period, gain) for gain in (usual_gain, tuning.FAST_SEASON_GAIN))
        amplitude = _add_season(parts, usual, recent, timeline.special_days.rest, timeline.grid)
        if period < grain.seasons[-1]:
            left = after_first(left - parts[0, timeline.one_step], period)
    return parts[0], parts[1], parts[2], amplitude


@kernel
def sparse_hours(values: Floats, size: Floats, first_hour: int, grid: ForecastGrid) -> Floats:
    """(pairs,): the mean of an hourly series that is often zero, as a level times an hour's and a weekday's factor.

    Additive indices from clipped residuals would find its median, which is mostly zero. `size` is the usual value.
    """
    out, means, counts = np.zeros(len(grid.targets)), np.zeros(24 + 7), np.zeros(24 + 7)
    factors, mean, seen, actual, due = np.ones(24 + 7), 0.0, 0, 0.0, 0.0
    for t in range(len(values) + 1):
        for p in range(grid.starts[t], grid.starts[t + 1]):
            d = grid.targets[p] + first_hour
            out[p] = actual / due * factors[d % 24] * factors[24 + d // 24 % 7] if due > 0 else np.nan
        if t == len(values) or np.isnan(values[t]):
            continue
        value = clip(values[t], tuning.SPARSE_CLIP * size[t]) if size[t] > 0 else values[t]
        hour, day, keep = (t + first_hour) % 24, 24 + (t + first_hour) // 24 % 7, 1 - 1 / tuning.SPARSE_LEVEL_HOURS
        actual, due, seen = keep * actual + value, keep * due + factors[hour] * factors[day], seen + 1
        mean += (abs(value) - mean) / min(seen, 24 * tuning.SPARSE_SHAPE_DAYS)
        for slot, per_day in ((hour, 1), (day, 24)):
            counts[slot] = min(counts[slot] + 1, per_day * tuning.SPARSE_SHAPE_DAYS / (1 if slot == hour else 7))
            means[slot] += (abs(value) - means[slot]) / counts[slot]
            # A factor leans towards 1 until its slot has seen a few events. A weekday's waits for the day's end.
            if mean > 0 and (slot == hour or hour == 23):
                prior = tuning.SPARSE_SHAPE_PRIOR * max(size[t], abs(value))
                factors[slot] = (counts[slot] * means[slot] + prior) / (counts[slot] * mean + prior)
    return out


def after_first(values: Floats, count: int) -> Floats:
    """Blank the first values, from which no season could be taken yet."""
    later, known = values.copy(), (~np.isnan(values)).nonzero()[0]
    later[: known[count] if count < len(known) else None] = np.nan
    return later


@kernel
def _indices(values: Floats, period: int, gain: float) -> Floats:
    """(origins, period): the index of each slot `date % period`, as known at each origin.

    A date is compared with its deseasonalised neighbours on both sides, half a period late, so that a moving level
    does not leak into the season.
    """
    out, indices = np.zeros((len(values) + 1, period)), np.zeros(period)
    counts, slot_mads, large = np.zeros(period), np.zeros(period), np.zeros((period, tuning.BREAK_RUN))
    half, mad, seen, first = period // 2, 0.0, 0, 0
    while first < len(values) and np.isnan(values[first]):
        first += 1
    for t in range(first + period, len(values) + 1):
        d = t - 1 - half
        slot = d % period
        if t <= first + 2 * period:
            mad, seen = _start(values, first, t, indices, counts)
        elif d >= first + 2 * period:
            error = residual(values[d] - indices[slot], _neighbours(values, indices, d, half))
            if not np.isnan(error):
                seen, counts[slot] = seen + 1, counts[slot] + 1
                # Each slot has a limit of its own, since weekends are often noisier than weekdays.
                limit = max(mad, slot_mads[slot])
                step = clip(error, limit) if seen >= tuning.MAD_START and counts[slot] > 1 else error
                indices[slot] += max(gain, 1 / counts[slot]) * step
                indices[slot] += _break(large, slot, error if abs(error) > tuning.BREAK_SIZE * mad else 0.0)
                slot_mads[slot] += tuning.SLOT_MAD_GAIN * (update_mad(limit, error, seen, 1) - slot_mads[slot])
                mad = update_mad(mad, error, seen, tuning.SEASON_MEMORY * period)
        _shrink(indices, tuning.SEASON_SHRINKAGE * mad**2 * max(gain / 2, period / (seen + period)), out[t])
    return out


@kernel
def _add_season(parts: Floats, usual: Floats, recent: Floats, rest: Integers, grid: ForecastGrid) -> Floats:
    """Add one period to the three `parts` that `seasonal_effects` returns. Returns the fourth."""
    period, amplitude = usual.shape[1], np.zeros(len(usual))
    for p in range(len(grid.targets)):
        t, d = grid.origins[p], grid.targets[p]
        index = usual[t, d % period]
        parts[0, p] += index
        parts[1, p] = recent[t, d % period] - index
        parts[2, p] += usual[t, rest[d] % period] - index
    for t in range(len(usual)):
        amplitude[t] = np.sqrt(dot(usual[t], usual[t]) / period)
    return amplitude


@helper
def _break(large: Floats, slot: int, error: float) -> float:
    """The smallest of a slot's last residuals, if all are large and alike, which shows a changed season; else 0."""
    low, high, ratio = error, error, tuning.BREAK_RATIO
    for age in range(large.shape[1] - 1, 0, -1):
        large[slot, age] = large[slot, age - 1]
        low, high = min(low, large[slot, age]), max(high, large[slot, age])
    change = low if 0 < high < ratio * low else high if ratio * high < low < 0 else 0.0
    large[slot, 0] = 0.0 if change else error
    return change


@helper
def _start(values: Floats, first: int, end: int, indices: Floats, counts: Floats) -> tuple[float, int]:
    """Average the first period or two, less the trend between them. Returns the MAD, and the pairs that show it."""
    period, growth, pairs, mad = len(indices), 0.0, 0, 0.0
    for d in range(first + period, end):
        if not np.isnan(values[d] - values[d - period]):
            growth, pairs = growth + values[d] - values[d - period], pairs + 1
    growth /= max(pairs, 3)
    total, seen = 0.0, 0
    fill(indices, 0.0)
    fill(counts, 0.0)
    for d in range(first, end):
        if not np.isnan(values[d]):
            value = values[d] - growth * (d - first) / period
            total, seen, counts[d % period] = total + value, seen + 1, counts[d % period] + 1
            indices[d % period] += (value - indices[d % period]) / counts[d % period]
            mad += abs(residual(values[d] - values[d - period], growth)) / pairs if counts[d % period] > 1 else 0.0
    for slot in range(period):
        indices[slot] -= total / seen if counts[slot] else 0.0
    return mad, pairs


@helper
def _neighbours(values: Floats, indices: Floats, centre: int, half: int) -> float:
    """The mean of the deseasonalised values around `centre`, without the highest and the lowest."""
    total, seen, low, high, slot = 0.0, 0, np.inf, -np.inf, (centre - half) % len(indices)
    for d in range(centre - half, centre + half + 1):
        if d != centre and not np.isnan(values[d]):
            value = values[d] - indices[slot]
            total, seen, low, high = total + value, seen + 1, min(low, value), max(high, value)
        slot = slot + 1 if slot + 1 < len(indices) else 0
    return (total - low - high) / (seen - 2) if seen > 3 else total / seen if seen else np.nan


@helper
def _shrink(indices: Floats, noise: float, out: Floats) -> None:
    """Centre `indices`, and copy them to `out` shrunk by the share of their variance that `noise` explains."""
    fill(out, 1 / len(indices))
    centre = dot(indices, out)
    for slot in range(len(indices)):
        indices[slot] -= centre
    signal = dot(indices, indices) / len(indices)
    kept = signal / (signal + noise) if signal > 0 else 0.0
    for slot in range(len(indices)):
        out[slot] = kept * indices[slot]
