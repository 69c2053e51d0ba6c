"""A last correction: a regression of the forecast's own past errors on hints that the filters cannot use."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import track_size
from daybreak.forecast.engine.timeline import Queries

STACK_LEAD = 0.7
STACK_DRIFT = 0.001
STACK_FLOOR = 0.7


@kernel
def correct(values: Floats, base: Floats, hints: Floats, priors: Floats, queries: Queries) -> Floats:
    """`base` plus a weighted sum of `hints` (queries, hints), with weights learnt for each anchor lead.

    `priors` (2, hints) holds each weight's mean and standard deviation. The regression is recursive least squares
    in which a date's variance grows with its own error, so that it aims at the median.
    """
    anchors, size = queries.anchors, hints.shape[1]
    out, gain = np.empty(len(base)), np.empty(size)
    mean, covariance = np.empty((len(anchors), size)), np.zeros((len(anchors), size, size))
    usual, counts = np.zeros(len(anchors)), np.zeros(len(anchors))
    for j in range(len(anchors)):
        for i in range(size):
            mean[j, i], covariance[j, i, i] = priors[0, i], priors[1, i] ** 2
    for t in range(len(values) + 1):
        for q in range(queries.starts[t], queries.starts[t + 1]):
            below = int(queries.places[q])
            above, part = min(below + 1, len(anchors) - 1), queries.places[q] - below
            out[q] = base[q] + (1 - part) * _dot(hints, q, mean, below) + part * _dot(hints, q, mean, above)
        for j in range(len(anchors)):
            if t == len(values) or t + 1 < anchors[j]:
                continue
            q = queries.starts[t + 1 - anchors[j]] + j
            error = values[t] - base[q] - _dot(hints, q, mean, j)
            if np.isnan(error):
                continue
            counts[j] += 1
            usual[j] = track_size(usual[j], error, counts[j], 60)
            if counts[j] >= 7 and usual[j] > 1e-100:
                # Forecasts from neighbouring origins share most of their error, so a long lead counts for less.
                variance = anchors[j] ** STACK_LEAD * usual[j] * max(abs(error), STACK_FLOOR * usual[j])
                absorb(mean[j], covariance[j], hints[q], error, variance, gain)
                for i in range(size):
                    covariance[j, i, i] += STACK_DRIFT * max(priors[1, i] ** 2 - covariance[j, i, i], 0)
    return out


@helper
def _dot(hints: Floats, q: int, mean: Floats, j: int) -> float:
    total = 0.0
    for i in range(hints.shape[1]):
        total += hints[q, i] * mean[j, i]
    return total


@helper
def absorb(mean: Floats, covariance: Floats, x: Floats, error: float, variance: float, gain: Floats) -> None:
    """A Kalman update of regression weights by one observation with regressors `x`. `gain` is scratch space."""
    for i in range(len(x)):
        gain[i] = 0.0
    for i in range(len(x)):
        if x[i] != 0:
            for k in range(len(x)):
                gain[k] += covariance[i, k] * x[i]
    for i in range(len(x)):
        variance += gain[i] * x[i]
    for i in range(len(x)):
        if gain[i] != 0:
            step = gain[i] / variance
            mean[i] += step * error
            for k in range(len(x)):
                covariance[i, k] -= step * gain[k]
