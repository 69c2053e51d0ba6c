"""Shapes that come back: a year ago, a month ago, or after a period found in the data."""

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import clip, track_size
from daybreak.forecast.engine.timeline import LONGEST_CYCLE, SHORTEST_CYCLE, Queries

# The cap on a shape that has come only once, in mean absolute values of the shape.
ONCE = 2
# A shape that came back at this many of them is clear, and has a trust of its own.
CLEAR, CLEAR_TRUST = 4, 0.8
# The trust in an echo starts as if from PRIOR_DATES dates, and may go a little past 1 because medians shrink.
PRIOR_DATES, TRUST_MEMORY, MOST_TRUST = 30, 450, 1.3
# A cycle is found when its autocorrelation stands this many standard errors above chance.
CYCLE_SIGMAS, CYCLE_MEMORY = 3, 200


@kernel
def running_median(values: Floats, window: int) -> Floats:
    """The median of the `window` values centred on each date. It is final `window // 2` dates later."""
    out, ordered, size, half = np.full(len(values), np.nan), np.empty(window + 1), 0, window // 2
    for t in range(len(values)):
        if not np.isnan(values[t]):
            size = _insert(ordered, size, values[t])
        if t >= window and not np.isnan(values[t - window]):
            size, i = size - 1, 0
            while ordered[i] != values[t - window]:
                i += 1
            for j in range(i, size):
                ordered[j] = ordered[j + 1]
        if t >= half and size:
            out[t - half] = (ordered[size // 2] + ordered[(size - 1) // 2]) / 2
    return out


def trailing_median(values: Floats, window: int) -> Floats:
    """(origins,): the median of the `window` values before each origin."""
    return running_median(np.append(np.full(window // 2 + 1, np.nan), values), window)[: len(values) + 1]


@kernel
def echo(
    shape: Floats, delay: int, earlier: Integers, choice: Integers, repeats: int, prior: float, queries: Queries
) -> Floats:
    """For each query, the median of its target's earlier repeats in `shape`, times how well that has worked.

    `shape[d]` is known `delay` dates after d. `earlier[choice[t], d]` is the repeat before d, as origin t sees it.
    `prior` is the trust before any evidence.
    """
    out, ordered = np.zeros(len(queries.targets)), np.empty(repeats + 1)
    memo_key, memo = np.full(earlier.shape[1], -1), np.zeros(earlier.shape[1])
    memo_lone = np.zeros(earlier.shape[1], np.bool_)
    # Row 0 is for faint shapes, which may be noise. Row 1 is for those that came back well clear of it.
    first = np.array([[prior * PRIOR_DATES, PRIOR_DATES], [CLEAR_TRUST * 2 * PRIOR_DATES, 2 * PRIOR_DATES]])
    sums, noise, seen = first.copy(), 0.0, 0
    for t in range(len(shape) + 1):
        known, back = t - delay, earlier[max(choice[t], 0)]
        if known > 0 and not np.isnan(shape[known - 1]):
            actual, seen = shape[known - 1], seen + 1
            noise = track_size(noise, actual, seen, 100)
            if choice[t] >= 0 and back[known - 1] >= 0 and noise > 0:
                guess, lone = _typical(shape, back, back[known - 1], ordered)
                guess = clip(guess, ONCE * noise) if lone else guess
                row = int(abs(guess) > CLEAR * noise)
                # Least squares, reweighted so that neither one wild date nor one wild guess rules.
                weight = 1 / (noise * max(noise, abs(actual - guess * _trust(sums, row)), abs(guess) / 3))
                sums[row, 0] += weight * guess * actual + (first[row, 0] - sums[row, 0]) / TRUST_MEMORY
                sums[row, 1] += weight * guess * guess + (first[row, 1] - sums[row, 1]) / TRUST_MEMORY
        for q in range(queries.starts[t], queries.starts[t + 1] if choice[t] >= 0 else 0):
            d = back[queries.targets[q]]
            while d >= max(known, 0):
                d = back[d]
            if d >= 0:
                if memo_key[d] != choice[t]:
                    memo_key[d], (memo[d], memo_lone[d]) = choice[t], _typical(shape, back, d, ordered)
                guess = clip(memo[d], ONCE * noise) if memo_lone[d] else memo[d]
                out[q] = guess * _trust(sums, int(abs(guess) > CLEAR * noise))
    return out


@kernel
def find_cycle(shape: Floats, delay: int) -> Integers:
    """For each origin, the period at which `shape` repeats best, less `SHORTEST_CYCLE`; or -1 if none stands out."""
    choice, tamed = np.full(len(shape) + 1, -1), np.zeros(len(shape) + 2 * LONGEST_CYCLE)
    products, power, noise, seen = np.zeros(2 * LONGEST_CYCLE + 1), 0.0, 0.0, 0
    keep = 1 - 1 / CYCLE_MEMORY
    for d in range(len(shape) - delay):
        now = len(shape) - 1 - d
        if not np.isnan(shape[d]):
            seen += 1
            noise = track_size(noise, shape[d], seen, 60)
            tamed[now] = clip(shape[d] / noise, 3.0) if noise > 0 else 0.0
            power = keep * power + tamed[now] ** 2
            before = tamed[now:]
            for lag in range(len(products)):
                products[lag] = keep * products[lag] + before[0] * before[lag]
        best = CYCLE_SIGMAS * power * np.sqrt(2 / min(max(seen, 1), 2 * CYCLE_MEMORY))
        for period in range(SHORTEST_CYCLE, min(LONGEST_CYCLE, seen // 2) + 1):
            score = products[period] + min(products[period], products[2 * period])
            if score > best:
                best, choice[d + delay + 1] = score, period - SHORTEST_CYCLE
    return choice


@kernel
def yearly_drift(smooth: Floats, delay: int, earlier: Integers, queries: Queries) -> Floats:
    """For each query, how far the running median `smooth` moved between its origin and its target in earlier years.

    Slopes are averaged over the years, with a zero among them. `smooth[d]` is known `delay` dates after d, so
    an origin reaches nearly a year ahead. Further targets get no more drift than that.
    """
    slope, years, climb = np.zeros(len(earlier)), np.zeros(len(earlier)), np.zeros(len(earlier) + 1)
    for d in range(len(earlier)):
        before = earlier[d]
        if before > 0:
            slope[d], years[d] = slope[before], years[before]
            if before < len(smooth) and not np.isnan(smooth[before] - smooth[before - 1]):
                years[d] += 1
                slope[d] += (smooth[before] - smooth[before - 1] - slope[d]) / min(years[d], 4)
        climb[d + 1] = climb[d] + slope[d] * years[d] / (years[d] + 1)
    out, reach = np.zeros(len(queries.targets)), 0
    for t in range(len(smooth) + 1):
        while reach < len(earlier) and earlier[reach] < t - delay:
            reach += 1
        for q in range(queries.starts[t], queries.starts[t + 1]):
            # A filter's level is a few dates stale, so the drift is counted from a little before the origin.
            out[q] = climb[min(queries.targets[q] + 1, reach)] - climb[max(t - 3, 0)]
    return out


@helper
def _trust(sums: Floats, row: int) -> float:
    return float(min(max(sums[row, 0] / sums[row, 1], 0.0), MOST_TRUST))


@helper
def _typical(shape: Floats, earlier: Integers, latest: int, ordered: Floats) -> tuple[float, bool]:
    """The median of the repeats and a zero, so that a shape must come twice before it counts in full.

    Also says whether it came only once. The caller then caps it, so that last year's incident is not expected again.
    """
    ordered[0], size, d = 0.0, 1, latest
    while d >= 0 and size < len(ordered):
        if not np.isnan(shape[d]):
            size = _insert(ordered, size, shape[d])
        d = earlier[d]
    return (ordered[size // 2] + ordered[(size - 1) // 2]) / 2, size == 2


@helper
def _insert(ordered: Floats, size: int, value: float) -> int:
    i = size
    while i > 0 and ordered[i - 1] > value:
        ordered[i] = ordered[i - 1]
        i -= 1
    ordered[i] = value
    return size + 1
