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
from daybreak.forecast.engine.robust import clip, track_size
from daybreak.forecast.engine.timeline import Queries

# Limits are in mean absolute one-step errors.
OUTLIER = 2.0
WILD = 6.0
SHIFT_RUN = 3
RETURN_WITHIN = 28
REDESCEND = 0.3
NOISE_MEMORY = 30.0
LOSS_CLIP = 4.0
LONG_MEMORY = 500.0
SHORT_MEMORY = 15.0
SHARPNESS = 20.0
SHORT_SHARPNESS = 1.0
EARLY = 10.0
LEVEL, TREND, SWING = range(3)


class Filtered(NamedTuple):
    forecasts: Floats
    """(queries,)"""
    doubted: Floats
    """(dates,): the part of a large but not wild error that the filters were not shown."""
    weights: Floats
    shifts: Flags


class Scores(NamedTuple):
    pending: Floats
    """(anchors, longest lead, filters): forecasts that wait for their date, in a ring."""
    losses: Floats
    """(anchors, 2, filters): relative absolute errors, over a long and a short memory."""
    weights: Floats
    """(anchors, filters)"""
    usual: Floats
    counts: Floats


@kernel
def run_bank(values: Floats, doubts: Floats, bank: Bank, queries: Queries) -> Filtered:
    """Filter `values`. `doubts[t]` is extra room before date t counts as an outlier; infinity turns robustness off."""
    n, leads, size = len(values), len(queries.anchors), len(bank.alpha)
    out = Filtered(np.full(len(queries.targets), np.nan), np.zeros(n), np.ones(n), np.zeros(n, np.bool_))
    pending, losses = np.empty((leads, queries.anchors[-1], size)), np.zeros((leads, 2, size))
    scores = Scores(pending, losses, np.empty((leads, size)), np.zeros(leads), np.zeros(leads))
    for j in range(leads):
        _weigh(scores, j, bank.handicap)
    state = np.zeros((3, size))
    seen, noise, run, smallest, last_shift, shifted_at = 0, 0.0, 0, 0.0, 0.0, 0
    for t in range(n + 1):
        if seen:
            _forecast(state, bank, scores, queries, t, out.forecasts)
        _advance(state, bank)
        if t == n or np.isnan(values[t]):
            continue
        seen += 1
        if seen == 1:
            _update(state, bank, values[t], 0.0, 1.0)
            continue
        _score(scores, bank.handicap, queries, t, values[t], out.forecasts)
        error = values[t] - out.forecasts[queries.starts[t]]
        usual = np.hypot(noise, doubts[t]) if seen > 4 else np.inf
        sign = 0 if abs(error) <= OUTLIER * usual else 1 if error > 0 else -1
        smallest = min(smallest, abs(error)) if run * sign > 0 else abs(error)
        run = run + sign if run * sign > 0 else sign
        # The end of a recent shift, such as an outage, is believed at once.
        returned = sign != 0 and t - shifted_at < RETURN_WITHIN and abs(error + last_shift) < abs(last_shift) / 2
        jump, hidden = 0.0, 0.0
        if returned or abs(run) >= SHIFT_RUN:
            jump = error if returned else sign * smallest
            hidden = error - jump - clip(error - jump, OUTLIER * usual)
            out.shifts[t], run, last_shift, shifted_at = (
                abs(jump) > 2 * OUTLIER * usual,
                0,
                0.0 if returned else jump,
                t,
            )
        elif sign:
            out.weights[t] = (OUTLIER * usual / abs(error)) ** (1 + REDESCEND * (abs(run) == 1))
            hidden = error * (1 - out.weights[t])
            out.doubted[t] = hidden if abs(error) < WILD * usual or abs(run) > 1 else 0.0
        noise = track_size(noise, error, seen - 1, NOISE_MEMORY)
        _update(state, bank, values[t] - hidden, jump, 1 / seen if doubts[t] < np.inf else 0.0)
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
        lasting = bank.alpha[k] / (bank.alpha[k] + bank.kappa[k])
        error = value - jump - state[LEVEL, k] - state[SWING, k]
        state[LEVEL, k] += max(bank.alpha[k], early) * error + lasting * jump
        state[TREND, k] += bank.beta[k] * (1 - early) * error
        state[SWING, k] += bank.kappa[k] * (1 - early) * error + (1 - lasting) * jump


@helper
def _score(scores: Scores, handicap: Floats, queries: Queries, t: int, value: float, forecasts: Floats) -> None:
    """Charge each filter for the forecasts that it made for date t."""
    for j in range(len(queries.anchors)):
        lead = queries.anchors[j]
        miss = abs(value - forecasts[queries.starts[t + 1 - lead] + j]) if t + 1 >= lead else np.nan
        if np.isnan(miss):
            continue
        scores.counts[j] += 1
        scores.usual[j] = track_size(scores.usual[j], miss, scores.counts[j], 100)
        if scores.usual[j] > 1e-100:
            ring, unit = (t + 1) % lead, 1 / max(scores.usual[j], miss / LOSS_CLIP)
            slow, fast = 1 / min(scores.counts[j] + EARLY * np.sqrt(lead), LONG_MEMORY), 1 / SHORT_MEMORY
            for k in range(len(handicap)):
                loss = abs(value - scores.pending[j, ring, k]) * unit
                scores.losses[j, 0, k] += slow * (loss - scores.losses[j, 0, k])
                scores.losses[j, 1, k] += fast * (loss - scores.losses[j, 1, k])
            _weigh(scores, j, handicap)


@helper
def _weigh(scores: Scores, j: int, handicap: Floats) -> None:
    """Weights fall with the loss x beyond the best filter's as (1 + x/16)^-16: nearly exp(-x), and far cheaper."""
    weights, best, total = scores.weights, np.inf, 0.0
    for k in range(len(handicap)):
        weights[j, k] = SHARPNESS * scores.losses[j, 0, k] + SHORT_SHARPNESS * scores.losses[j, 1, k] + handicap[k]
    for k in range(len(handicap)):
        best = weights[j, k] if weights[j, k] < best else best
    for k in range(len(handicap)):
        weights[j, k] = (16 / (16 + weights[j, k] - best)) ** 16
        total += weights[j, k]
    share = 1 / total
    for k in range(len(handicap)):
        weights[j, k] *= share
