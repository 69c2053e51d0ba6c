"""The weekly pattern, and the daily or yearly one at other grains."""

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import clip, track_size
from daybreak.forecast.engine.timeline import Queries

SLOT_RATE = 0.2
# A slot's pattern has changed after this many misses in a row, each this many times the noise, within this ratio.
CHANGE_RUN, CHANGE_SIZE, CHANGE_RATIO = 4, 5, 1.5
# A variance, in squared mean absolute errors.
TO_VARIANCE = 1.5


@kernel
def season_tables(values: Floats, period: int, rate: float) -> Floats:
    """(origins, period): the seasonal value of each slot `date % period`, as known at each origin.

    A date is compared with its deseasonalised neighbours on both sides, half a period late, so that a moving level
    does not leak into the pattern. The pattern is shrunk towards none by the share of it that noise would explain.
    """
    out, table = np.zeros((len(values) + 1, period)), np.zeros(period)
    counts, slot_noise = np.zeros(period), np.zeros(period)
    misses = np.zeros((period, CHANGE_RUN))
    half, noise, errors, first = period // 2, 0.0, 0, 0
    while first < len(values) and np.isnan(values[first]):
        first += 1
    for t in range(first + period, len(values) + 1):
        d = t - 1 - half
        slot = d % period
        if t <= first + 2 * period:
            noise, errors = _start(values, first, t, table, counts)
        elif d >= first + 2 * period:
            error = values[d] - table[slot] - _neighbours(values, table, d, half)
            if not np.isnan(error):
                errors, counts[slot] = errors + 1, counts[slot] + 1
                # Each slot has a limit of its own, since weekends are often noisier than weekdays.
                usual = max(noise, slot_noise[slot])
                step = clip(error, usual) if errors > 3 and counts[slot] > 1 else error
                table[slot] += max(rate, 1 / counts[slot]) * step
                table[slot] += _change(misses, slot, error if abs(error) > CHANGE_SIZE * noise else 0.0)
                slot_noise[slot] += SLOT_RATE * (track_size(usual, error, errors, 1) - slot_noise[slot])
                noise = track_size(noise, error, errors, 8 * period)
        _publish(table, TO_VARIANCE * noise**2 * max(rate / 2, period / (errors + period)), out[t])
    return out


@kernel
def add_season(parts: Floats, tables: Floats, recent: Floats, rest: Integers, queries: Queries) -> Floats:
    """Add one season to `parts` (3, queries): its value, its recent change, and the gap to a day of rest.

    Returns the season's standard deviation at each origin.
    """
    period, swing = tables.shape[1], np.zeros(len(tables))
    for q in range(len(queries.targets)):
        t, d = queries.origins[q], queries.targets[q]
        value = tables[t, d % period]
        parts[0, q] += value
        parts[1, q] = recent[t, d % period] - value
        parts[2, q] += tables[t, rest[d] % period] - value
    for t in range(len(tables)):
        for slot in range(period):
            swing[t] += tables[t, slot] ** 2 / period
        swing[t] = np.sqrt(swing[t])
    return swing


def after_first(values: Floats, count: int) -> Floats:
    """Drop the first values, from which no season could be taken yet."""
    return np.where(np.cumsum(~np.isnan(values)) > count, values, np.nan)


@helper
def _change(misses: Floats, slot: int, miss: float) -> float:
    """The smallest of a slot's last misses, if all are large and alike, which shows a changed pattern; else 0."""
    low, high = miss, miss
    for age in range(misses.shape[1] - 1, 0, -1):
        misses[slot, age] = misses[slot, age - 1]
        low, high = min(low, misses[slot, age]), max(high, misses[slot, age])
    change = low if 0 < high < CHANGE_RATIO * low else high if CHANGE_RATIO * high < low < 0 else 0.0
    misses[slot, 0] = 0.0 if change else miss
    return change


@helper
def _start(values: Floats, first: int, end: int, table: Floats, counts: Floats) -> tuple[float, int]:
    """Average the first period or two, less the trend between them. Returns the noise, and the pairs that show it."""
    period, growth, pairs, noise = len(table), 0.0, 0, 0.0
    for d in range(first + period, end):
        if not np.isnan(values[d] - values[d - period]):
            growth, pairs = growth + values[d] - values[d - period], pairs + 1
    growth /= max(pairs, 3)
    for slot in range(period):
        table[slot], counts[slot] = 0.0, 0
    total, seen = 0.0, 0
    for d in range(first, end):
        if not np.isnan(values[d]):
            value = values[d] - growth * (d - first) / period
            total, seen, counts[d % period] = total + value, seen + 1, counts[d % period] + 1
            table[d % period] += (value - table[d % period]) / counts[d % period]
            noise += abs(values[d] - values[d - period] - growth) / pairs if counts[d % period] > 1 else 0.0
    for slot in range(period):
        table[slot] -= total / seen if counts[slot] else 0.0
    return noise, pairs


@helper
def _neighbours(values: Floats, table: Floats, centre: int, half: int) -> float:
    """The mean of the deseasonalised values around `centre`, without the highest and the lowest."""
    total, seen, low, high, slot = 0.0, 0, np.inf, -np.inf, (centre - half) % len(table)
    for d in range(centre - half, centre + half + 1):
        if d != centre and not np.isnan(values[d]):
            value = values[d] - table[slot]
            total, seen, low, high = total + value, seen + 1, min(low, value), max(high, value)
        slot = slot + 1 if slot + 1 < len(table) else 0
    return (total - low - high) / (seen - 2) if seen > 3 else total / seen if seen else np.nan


@helper
def _publish(table: Floats, doubt: float, out: Floats) -> None:
    """Centre `table`, and copy it to `out` shrunk for an error variance of `doubt`."""
    centre, power = 0.0, 0.0
    for slot in range(len(table)):
        centre += table[slot] / len(table)
    for slot in range(len(table)):
        table[slot] -= centre
        power += table[slot] ** 2 / len(table)
    trust = power / (power + doubt) if power > 0 else 0.0
    for slot in range(len(table)):
        out[slot] = trust * table[slot]
