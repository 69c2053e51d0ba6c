"""A bank of robust exponential-smoothing filters, combined by their past losses at each lead.

Each filter has a level l, a damped trend b (Gardner and McKenzie 1985), and an AR(1) transient s. With e its one-step
residual:

    forecast(h) = l + (φ + … + φ^h)·b + ρ^h·s
    l ← l + φ·b + α·e        b ← φ·b + β·e        s ← ρ·s + κ·e

With κ = 0 that is ETS(A,Ad,N). Outliers are clipped before any filter sees them (Gelper, Fried and Croux 2010). The
combination is an exponentially weighted average of experts (Cesa-Bianchi and Lugosi 2006).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import RESOLUTION, clip, dot, fill, least, residual, update_mad
from daybreak.forecast.engine.timeline import ForecastGrid

LEVEL, TREND, TRANSIENT = range(3)
_Rows = tuple[tuple[float, ...], ...]


class FilterBank(NamedTuple):
    """The gains are (filters,). The reaches are (leads, filters): how much of a state each lead's forecast holds."""

    alpha: Floats
    beta: Floats
    kappa: Floats
    trend_reach: Floats
    transient_reach: Floats


class Filtered(NamedTuple):
    forecasts: Floats
    """(pairs,)"""
    clipped: Floats
    """(origins,): the part of the last residual that was clipped off, unless it was a wild outlier."""
    mad: Floats
    """(origins,): the mean absolute one-step residual."""


class _Combination(NamedTuple):
    pending: Floats
    """(anchors, longest lead, filters): forecasts that wait for their date, in a ring."""
    losses: Floats
    """(anchors, filters), as is the next: mean absolute residuals, in MADs."""
    weights: Floats
    mads: Floats
    counts: Floats


class _OutlierRun(NamedTuple):
    length: int
    """How many outliers in a row lay on one side, signed by that side."""
    smallest: float
    """The smallest of their absolute residuals."""
    shift: float
    """The latest level shift, which may yet be undone."""
    shifted_at: int


@lru_cache(maxsize=8)
def build_bank(alphas: tuple[float, ...], transients: _Rows, trends: _Rows, leads: int) -> FilterBank:
    """A filter for each α with each (κ / (1 − α), ρ) in `transients`, and for each (α, β, φ, κ, ρ) in `trends`."""
    levels = [(alpha, 0, 0, share * (1 - alpha), rho) for alpha in alphas for share, rho in transients]
    alpha, beta, phi, kappa, rho = np.array([*levels, *trends], float).T.copy()
    # Products, because the last bit of a power depends on the processor.
    phis, rhos = (np.tile(factor, (leads, 1)).cumprod(axis=0) for factor in (phi, rho))
    return FilterBank(alpha, beta, kappa, phis.cumsum(axis=0), rhos)


@kernel
def run_filters(
    values: Floats,
    doubts: Floats,
    least_mad: Floats,
    warm_up: int,
    shift_run: int,
    bank: FilterBank,
    grid: ForecastGrid,
) -> Filtered:
    """Filter `values`. The next two arrays are (dates,) as well.

    `doubts` is how unsure a date's calendar effect is. An unsure date is no outlier, but says little about the level.
    `least_mad` only raises the limit for outliers. Infinity turns robustness off.
    The first `warm_up` values still hold their season, so they are only averaged.
    """
    n, anchors, size = len(values), len(grid.anchors), len(bank.alpha)
    out = Filtered(np.zeros(len(grid.targets)), np.zeros(n + 1), np.zeros(n + 1))
    pending, losses = np.zeros((anchors, grid.anchors[-1], size)), np.zeros((anchors, size))
    mix = _Combination(pending, losses, np.zeros((anchors, size)), np.zeros(anchors), np.zeros(anchors))
    for j in range(anchors):
        _weigh(mix, j, grid.anchors[j], bank)
    fill(out.forecasts, np.nan)
    state, scratch = np.zeros((3, size)), np.zeros(size)
    seen, mad, run = 0, 0.0, _OutlierRun(0, 0.0, 0.0, 0)
    for t in range(n + 1):
        if seen:
            _forecast(state, bank, mix, grid, t, scratch, out.forecasts)
        _advance(state, bank)
        out.mad[t] = mad
        if t == n or np.isnan(values[t]):
            continue
        seen += 1
        if seen <= warm_up:
            error = residual(values[t], state[LEVEL, 0])
            mad = update_mad(mad, error, seen - 1, tuning.MAD_MEMORY) if seen > 1 else 0.0
            for k in range(size):
                state[LEVEL, k] += error / seen
            continue
        _score(mix, bank, grid, t, values[t], out.forecasts)
        error, is_robust = residual(values[t], out.forecasts[grid.starts[t]]), seen > tuning.MAD_START
        usual = max(np.sqrt(mad**2 + doubts[t] ** 2), least_mad[t]) if is_robust else np.inf
        run, shift, kept = _screen(run, t, error, tuning.OUTLIER * usual, shift_run)
        if abs(error) < tuning.WILD_OUTLIER * usual or abs(run.length) > 1:
            out.clipped[t + 1] = clip(error - shift - kept, tuning.WILD_OUTLIER * usual)
        if doubts[t] > RESOLUTION and is_robust:
            kept /= 1 + (doubts[t] / max(tuning.OUTLIER * mad, RESOLUTION)) ** 2
        count = seen - warm_up + min(warm_up, tuning.WARM_UP_WORTH)
        mad = update_mad(mad, error, count - 1, tuning.MAD_MEMORY)
        _update(state, bank, values[t] - error + kept, shift, 1 / count if least_mad[t] < np.inf else 0.0)
    return out


@helper
def _forecast(
    state: Floats, bank: FilterBank, mix: _Combination, grid: ForecastGrid, t: int, scratch: Floats, out: Floats
) -> None:
    for p in range(grid.starts[t], grid.starts[t + 1]):
        h, j, below = grid.targets[p] - t, p - grid.starts[t], int(grid.places[p])
        each = mix.pending[j, t % grid.anchors[j]] if j < len(grid.anchors) else scratch
        for k in range(len(each)):
            trend, transient = (
                bank.trend_reach[h, k] * state[TREND, k],
                bank.transient_reach[h, k] * state[TRANSIENT, k],
            )
            each[k] = state[LEVEL, k] + trend + transient
        lower, part = dot(each, mix.weights[below]), grid.places[p] - below
        out[p] = lower + part * (dot(each, mix.weights[below + 1]) - lower) if part > 0 else lower


@helper
def _advance(state: Floats, bank: FilterBank) -> None:
    for k in range(len(bank.alpha)):
        state[TREND, k] *= bank.trend_reach[0, k]
        state[LEVEL, k] += state[TREND, k]
        state[TRANSIENT, k] *= bank.transient_reach[0, k]


@helper
def _update(state: Floats, bank: FilterBank, value: float, shift: float, least_gain: float) -> None:
    """Take in `value`, and then a level shift. `least_gain` starts each level as a plain mean."""
    for k in range(len(bank.alpha)):
        error = value - state[LEVEL, k] - state[TRANSIENT, k]
        state[LEVEL, k] += max(bank.alpha[k], least_gain) * error + shift
        state[TREND, k] += bank.beta[k] * (1 - least_gain) * error
        state[TRANSIENT, k] += bank.kappa[k] * (1 - least_gain) * error


@helper
def _screen(run: _OutlierRun, t: int, error: float, limit: float, shift_run: int) -> tuple[_OutlierRun, float, float]:
    """Split a one-step residual into a level shift and the part that the filters learn from. The rest is clipped."""
    length, smallest, shift, shifted_at = run
    if abs(error) <= limit + RESOLUTION:
        return _OutlierRun(0, 0.0, shift, shifted_at), 0.0, error
    sign, recent = 1 if error > 0 else -1, t - shifted_at < tuning.RETURN_WITHIN
    if recent and abs(error + shift) < abs(shift) / 2:  # the end of an outage, for example
        return _OutlierRun(0, 0.0, 0.0, t), error, 0.0
    continues = length * sign > 0 and abs(error) < tuning.NEW_RUN_RATIO * smallest
    length, smallest = (length + sign, min(smallest, abs(error))) if continues else (sign, abs(error))
    if abs(length) < shift_run:
        kept = sign * limit * (limit / abs(error)) ** (tuning.REDESCENT * (abs(length) == 1))
        return _OutlierRun(length, smallest, shift, shifted_at), 0.0, kept
    jump = sign * smallest
    return _OutlierRun(0, 0.0, jump + shift * (recent and shift * jump > 0), t), jump, clip(error - jump, limit)


@helper
def _score(mix: _Combination, bank: FilterBank, grid: ForecastGrid, t: int, value: float, forecasts: Floats) -> None:
    """Charge each filter for the forecasts that it made for date t."""
    for j in range(len(grid.anchors)):
        lead = grid.anchors[j]
        error = residual(value, forecasts[grid.starts[t + 1 - lead] + j]) if t + 1 >= lead else np.nan
        if not np.isnan(error):
            mix.counts[j] += 1
            mix.mads[j] = update_mad(mix.mads[j], error, mix.counts[j], tuning.LOSS_MAD_MEMORY)
            # While the combination has been exact, there is no unit to measure losses in, and the filters tie.
            ring, unit = (t + 1) % lead, 1 / max(mix.mads[j], abs(error) / tuning.LOSS_CLIP) if mix.mads[j] else 0.0
            gain = 1 / min(mix.counts[j] + tuning.LOSS_PRIOR * np.sqrt(lead), tuning.LOSS_MEMORY)
            for k in range(len(bank.alpha)):
                loss = abs(value - mix.pending[j, ring, k]) * unit
                mix.losses[j, k] += gain * (loss - mix.losses[j, k])
        _weigh(mix, j, lead, bank)


@helper
def _weigh(mix: _Combination, j: int, lead: int, bank: FilterBank) -> None:
    """Weights fall with the loss x beyond the best filter's as (1 + x/16)^-16: nearly exp(-x), and far cheaper."""
    weights, losses = mix.weights[j], mix.losses
    borrowed = tuning.SHORTER_LEAD_WEIGHT / (1 + mix.counts[j] / (tuning.LEAD_PRIOR * lead)) if j else 0.0
    for k in range(len(weights)):
        weights[k] = tuning.LOSS_WEIGHT * losses[j, k]
        weights[k] += borrowed * losses[max(j - 1, 0), k] + tuning.TREND_PENALTY * (bank.beta[k] > 0)
    best = least(weights)
    for k in range(len(weights)):
        weights[k] = (16 / (16 + (weights[k] - best))) ** 8
    total = dot(weights, weights)
    for k in range(len(weights)):
        weights[k] *= weights[k] * (1 / total)
