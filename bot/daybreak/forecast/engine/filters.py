"""A bank of robust exponential-smoothing filters, weighted by their recent errors at each lead.

Each filter has a level l, a damped trend b, and a swing s that fades. With e its one-step error:

    forecast(h) = l + (φ + … + φ^h)·b + ρ^h·s
    l ← l + φ·b + α·e        b ← φ·b + β·e        s ← ρ·s + κ·e

With κ = 0 that is ETS(A,Ad,N). All filters see the same values, after one shared verdict on outliers and shifts.
"""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.forecast.engine.bank import Bank
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.outliers import Watch, judge
from daybreak.forecast.engine.robust import clip, track_size
from daybreak.forecast.engine.timeline import Queries
from daybreak.forecast.engine.weighting import Scores, score, weigh

# In mean absolute one-step errors: where outliers begin, and where a lone one stops hinting at the next date.
OUTLIER, WILD = 2, 8
NOISE_MEMORY = 30
# The warm-up counts for at most this many values, because its errors held the season.
WARM_UP_WORTH = 4
LEVEL, TREND, SWING = range(3)


class Filtered(NamedTuple):
    forecasts: Floats
    """(queries,)"""
    doubted: Floats
    """(origins,): the part of the last error that the filters were not shown, unless it was wild."""
    noise: Floats
    """(origins,): the usual absolute one-step error."""
    weights: Floats
    shifts: Flags


@kernel
def run_bank(
    values: Floats, doubts: Floats, room: Floats, warm_up: int, shift_run: int, bank: Bank, queries: Queries
) -> Filtered:
    """Filter `values`. The other two arrays are (dates,) as well.

    `doubts` is how unsure a date's calendar effect is. An unsure date is no outlier, but says little about the level.
    `room` only widens what counts as ordinary. Infinity turns robustness off.
    The first `warm_up` values still hold their season, so they are only averaged.
    `shift_run` outliers in a row on one side are a level shift.
    """
    n, leads, size = len(values), len(queries.anchors), len(bank.alpha)
    forecasts = np.full(len(queries.targets), np.nan)
    out = Filtered(forecasts, np.zeros(n + 1), np.zeros(n + 1), np.ones(n), np.zeros(n, np.bool_))
    pending, losses = np.empty((leads, queries.anchors[-1], size)), np.zeros((leads, 2, size))
    scores = Scores(pending, losses, np.empty((leads, size)), np.zeros(leads), np.zeros(leads))
    for j in range(leads):
        weigh(scores, j, queries.anchors[j], bank.handicap)
    state = np.zeros((3, size))
    seen, noise, watch = 0, 0.0, Watch(0, 0.0, 0.0, 0)
    for t in range(n + 1):
        if seen:
            _forecast(state, bank, scores, queries, t, forecasts)
        _advance(state, bank)
        out.noise[t] = noise
        if t == n or np.isnan(values[t]):
            continue
        seen += 1
        if seen <= warm_up:
            error = values[t] - state[LEVEL, 0]
            noise = track_size(noise, error, seen - 1, NOISE_MEMORY) if seen > 1 else 0.0
            for k in range(size):
                state[LEVEL, k] += error / seen
            continue
        score(scores, bank.handicap, queries, t, values[t], forecasts)
        error = values[t] - forecasts[queries.starts[t]]
        usual = max(np.sqrt(noise**2 + doubts[t] ** 2), room[t]) if seen > 4 else np.inf
        watch, jump, shown = judge(watch, t, error, OUTLIER * usual, shift_run)
        if abs(error) < WILD * usual or abs(watch.run) > 1:
            out.doubted[t + 1] = clip(error - jump - shown, WILD * usual)
        out.weights[t], out.shifts[t] = (jump + shown) / error if error else 1.0, jump != 0
        if doubts[t] > 0 and seen > 4:
            shown *= (OUTLIER * noise) ** 2 / ((OUTLIER * noise) ** 2 + doubts[t] ** 2)
        worth = seen - warm_up + min(warm_up, WARM_UP_WORTH)
        noise = track_size(noise, error, worth - 1, NOISE_MEMORY)
        _update(state, bank, values[t] - error + jump + shown, jump, 1 / worth if room[t] < np.inf else 0.0)
    return out


@helper
def _forecast(state: Floats, bank: Bank, scores: Scores, queries: Queries, t: int, out: Floats) -> None:
    weights, last = scores.weights, len(queries.anchors) - 1
    for q in range(queries.starts[t], queries.starts[t + 1]):
        h, j, below = queries.targets[q] - t, q - queries.starts[t], int(queries.places[q])
        above, part, total = min(below + 1, last), queries.places[q] - below, 0.0
        if j <= last:
            ring = t % queries.anchors[j]
            for k in range(len(bank.alpha)):
                scores.pending[j, ring, k] = _project(state, bank, h, k)
            for k in range(len(bank.alpha)):
                total += scores.pending[j, ring, k] * weights[j, k]
        else:
            for k in range(len(bank.alpha)):
                total += _project(state, bank, h, k) * (weights[below, k] * (1 - part) + weights[above, k] * part)
        out[q] = total


@helper
def _project(state: Floats, bank: Bank, h: int, k: int) -> float:
    return float(state[LEVEL, k] + bank.trend_reach[h, k] * state[TREND, k] + bank.swing_reach[h, k] * state[SWING, k])


@helper
def _advance(state: Floats, bank: Bank) -> None:
    for k in range(len(bank.alpha)):
        state[TREND, k] *= bank.trend_reach[0, k]
        state[LEVEL, k] += state[TREND, k]
        state[SWING, k] *= bank.swing_reach[0, k]


@helper
def _update(state: Floats, bank: Bank, value: float, jump: float, early: float) -> None:
    """Take in a shift of `jump`, and then `value`. `early` is the least gain, which starts a level as a plain mean."""
    for k in range(len(bank.alpha)):
        error = value - jump - state[LEVEL, k] - state[SWING, k]
        state[LEVEL, k] += max(bank.alpha[k], early) * error + jump
        state[TREND, k] += bank.beta[k] * (1 - early) * error
        state[SWING, k] += bank.kappa[k] * (1 - early) * error
