"""Learns what each holiday and event does to one series."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.occasions import Occasions
from daybreak.forecast.engine.robust import clip, track_size
from daybreak.forecast.engine.timeline import Queries

BASE_RATE = 0.24
BASE_CLIP = 2.5
SIZE_NOISE = 2.0
SIZE_SEASON = 0.5
OCC_NOISE = 2.0
OCC_HUBER = 2.0
DRIFT = 0.019
NEAR_RATE = 0.5


@kernel
def occasion_effects(values: Floats, to_rest: Floats, swing: Floats, occasions: Occasions, queries: Queries) -> Floats:
    """A Kalman regression of deseasonalised `values`, less their recent level, on the terms of each date.

    `to_rest` is, for each query, a day of rest's seasonal value less its target's. `swing` is the size of the season
    at each origin. Returns (2, queries): the effect, and the variance of its estimate.
    """
    starts, terms = occasions.starts, occasions.terms
    spread, towards_rest, mean = occasions.priors[0], occasions.priors[1], occasions.priors[2].copy()
    covariance, met = np.zeros((len(mean), len(mean))), np.zeros(len(mean), np.bool_)
    out, x, gain = np.zeros((2, len(queries.targets))), np.empty(len(terms)), np.empty(len(mean))
    level, noise, seen = 0.0, 0.0, 0
    for t in range(len(values) + 1):
        size = max(np.hypot(SIZE_NOISE * noise, SIZE_SEASON * swing[t]), 1e-9)
        for q in range(queries.starts[t + 1] - 1, queries.starts[t] - 1, -1):
            first, end = starts[queries.targets[q]], starts[queries.targets[q] + 1]
            for i in range(first, end):
                x[i] = occasions.shares[i] * (to_rest[q] if towards_rest[terms[i]] else 1.0)
                if not met[terms[i]]:
                    covariance[terms[i], terms[i]] = (spread[terms[i]] * (1.0 if towards_rest[terms[i]] else size)) ** 2
            for i in range(first, end):
                out[0, q] += x[i] * mean[terms[i]]
                for j in range(first, end):
                    out[1, q] += x[i] * x[j] * covariance[terms[i], terms[j]]
        if t == len(values) or np.isnan(values[t]):
            continue
        q = queries.starts[t]
        error = values[t] - level - out[0, q]
        if occasions.special[t] and seen >= 4:
            variance = out[1, q] + (OCC_NOISE * noise) ** 2 + 1e-20
            variance *= max(1.0, abs(error) / (OCC_HUBER * np.sqrt(variance)))
            gain[:] = 0
            for i in range(starts[t], starts[t + 1]):
                met[terms[i]] = True
                for k in range(len(mean)):
                    gain[k] += covariance[terms[i], k] * x[i]
            _absorb(mean, covariance, gain, error, variance)
            for i in range(starts[t], starts[t + 1]):
                covariance[terms[i], terms[i]] *= 1 + DRIFT
            error *= NEAR_RATE * (1 - out[1, q] / variance)
        seen += 1
        if seen > 1 and (seen <= 4 or not occasions.special[t]):
            noise = track_size(noise, error, seen - 1, 30)
        limit = BASE_CLIP * noise if seen > 7 else np.inf
        level += max(BASE_RATE, 1 / seen) * clip(error, limit)
    return out


@helper
def _absorb(mean: Floats, covariance: Floats, gain: Floats, error: float, variance: float) -> None:
    for i in range(len(mean)):
        if gain[i] != 0:
            step = gain[i] / variance
            mean[i] += step * error
            for j in range(len(mean)):
                covariance[i, j] -= step * gain[j]
