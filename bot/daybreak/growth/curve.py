"""The age curve: what share of a cohort is active at each age."""

import numpy as np

from daybreak.core.arrays import Floats

_NEIGHBOURHOOD = 0.35  # in log age, so old ages, where few return, pool more neighbours
_ROUGHNESS = 0.1  # how far one age's true rate strays from its neighbours', as on day 7
_STEEPEST = 2.0


def smooth_curve(returns: Floats, exposure: Floats, noise: float) -> Floats:
    """Rates for ages 1 and up, from each age's returns and the users who could have returned.

    An age keeps its own rate as far as its returns outweigh the `noise` (variance over mean), and otherwise takes
    its neighbours'. Ages that no cohort has reached extend the curve.
    """
    if not returns.any():
        return np.zeros(len(returns))
    seen = np.flatnonzero(exposure)[-1] + 1
    counts, users, log_ages = returns[:seen], exposure[:seen], np.log(np.arange(1, seen + 1))
    trend = np.exp(_slope(counts, users, log_ages) * log_ages)
    kernel = np.exp(-0.5 * (np.subtract.outer(log_ages, log_ages) / _NEIGHBOURHOOD) ** 2)
    pooled = trend * (kernel @ counts) / (kernel @ (users * trend))
    prior = noise / _ROUGHNESS**2
    return extend_curve(pooled * (counts + prior) / np.maximum(users * pooled + prior, 1e-300), len(returns))


def extend_curve(rates: Floats, ages: int) -> Floats:
    """Rates for ages 1 to `ages`. Past the oldest age given, they follow the power law of the older half."""
    seen = len(rates)
    if ages <= seen:
        return rates[:ages]
    older = slice(max(seen // 2 - 1, 0), seen)
    log_ages = np.log(np.arange(1, ages + 1))
    trend = np.exp(_slope(rates[older], np.ones(seen)[older], log_ages[older]) * log_ages)
    last = slice(seen - min(7, max(seen // 4, 1)), seen)
    return np.concatenate([rates, trend[seen:] * rates[last].sum() / trend[last].sum()])


def _slope(counts: Floats, users: Floats, log_ages: Floats) -> float:
    """The exponent of the likeliest power law that does not rise: the one with the counts' mean log age."""
    if not counts.any():
        return 0.0
    slopes = np.linspace(-_STEEPEST, 0, 81)
    expected = users * np.exp(np.outer(slopes, log_ages))
    return float(np.interp(counts @ log_ages / counts.sum(), expected @ log_ages / expected.sum(axis=1), slopes))
