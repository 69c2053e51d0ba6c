"""The weekly pattern, and the daily or yearly one at other grains."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import clip, track_size

SEASON_CLIP = 0.938
SLOT_RATE = 0.2
SHRINK = 1.5


@kernel
def season_tables(values: Floats, period: int, rate: float) -> Floats:
    """(origins, period): the seasonal value of each slot `date % period`, as known at each origin.

    A date is compared with its deseasonalised neighbours on both sides, half a period late, so that a moving level
    does not leak into the pattern. The pattern is shrunk towards none by the share of it that noise would explain.
    """
    out, table = np.zeros((len(values) + 1, period)), np.zeros(period)
    counts, slot_noise = np.zeros(period), np.zeros(period)
    half, noise, errors, first = period // 2, 0.0, 0, 0
    while first < len(values) and np.isnan(values[first]):
        first += 1
    for t in range(first + period, len(values) + 1):
        if t == first + period:
            _start(values, first, table, counts)
        d = t - 1 - half
        slot = d % period
        error = values[d] - table[slot] - _neighbours(values, table, d, half)
        if d >= first + period and not np.isnan(error):
            errors, counts[slot] = errors + 1, counts[slot] + 1
            # A slot that keeps missing widens its own limit, so a changed pattern is adopted in a few periods.
            usual = max(noise, slot_noise[slot])
            step = clip(error, SEASON_CLIP * usual) if errors > 3 and counts[slot] > 1 else error
            table[slot] += max(rate, 1 / counts[slot]) * step
            slot_noise[slot] += SLOT_RATE * (track_size(usual, error, errors, 1) - slot_noise[slot])
            noise = track_size(noise, error, errors, 8 * period)
        centre, power = 0.0, 0.0
        for slot in range(period):
            centre += table[slot] / period
        for slot in range(period):
            table[slot] -= centre
            power += table[slot] ** 2 / period
        doubt = SHRINK * noise**2 * max(rate / 2, period / (errors + period))
        trust = power / (power + doubt) if power > 0 else 0.0
        for slot in range(period):
            out[t, slot] = trust * table[slot]
    return out


@helper
def _start(values: Floats, first: int, table: Floats, counts: Floats) -> None:
    """Take the first period as it stands."""
    total, seen = 0.0, 0
    for d in range(first, first + len(table)):
        if not np.isnan(values[d]):
            total, seen = total + values[d], seen + 1
    for d in range(first, first + len(table)):
        if not np.isnan(values[d]):
            table[d % len(table)], counts[d % len(table)] = values[d] - total / seen, 1


@helper
def _neighbours(values: Floats, table: Floats, centre: int, half: int) -> float:
    """The mean of the deseasonalised values around `centre`, without the highest and the lowest."""
    total, seen, low, high, slot = 0.0, 0, np.inf, -np.inf, (centre - half) % len(table)
    for d in range(centre - half, centre + half + 1):
        if d >= 0 and d != centre and not np.isnan(values[d]):
            value = values[d] - table[slot]
            total, seen, low, high = total + value, seen + 1, min(low, value), max(high, value)
        slot = slot + 1 if slot + 1 < len(table) else 0
    return (total - low - high) / (seen - 2) if seen > 3 else total / seen if seen else np.nan
