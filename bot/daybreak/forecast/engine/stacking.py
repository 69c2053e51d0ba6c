"""A last correction: a regression of the forecast's own past errors on hints that the filters cannot use."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import absorb, track_size
from daybreak.forecast.engine.timeline import Queries

OVERLAP_POWER = 0.7
# Each date gives a weight back this share of its prior variance, so that it can change.
FORGETTING = 0.001


@kernel
def correct(values: Floats, base: Floats, hints: tuple[Floats, ...], priors: Floats, queries: Queries) -> Floats:
    """`base` plus a weighted sum of `hints`, each (queries,), with weights learnt for each anchor lead.

    `priors` (2, hints) holds each weight's mean and standard deviation. The regression is recursive least squares
    in which a date's variance grows with its own error, so that it aims at the median.
    """
    anchors, size = queries.anchors, len(hints)
    out, x, scratch = np.empty(len(base)), np.empty(size), np.empty(size)
    mean, covariance = np.empty((len(anchors), size)), np.zeros((len(anchors), size, size))
    usual, counts = np.zeros(len(anchors)), np.zeros(len(anchors))
    for j in range(len(anchors)):
        for i in range(size):
            mean[j, i], covariance[j, i, i] = priors[0, i], priors[1, i] ** 2
    for t in range(len(values) + 1):
        for q in range(queries.starts[t], queries.starts[t + 1]):
            below = int(queries.places[q])
            above, part = min(below + 1, len(anchors) - 1), queries.places[q] - below
            _gather(hints, q, x)
            out[q] = base[q] + (1 - part) * _dot(x, mean, below) + part * _dot(x, mean, above)
        for j in range(len(anchors)):
            if t == len(values) or t + 1 < anchors[j]:
                continue
            q = queries.starts[t + 1 - anchors[j]] + j
            _gather(hints, q, x)
            error = values[t] - base[q] - _dot(x, mean, j)
            if np.isnan(error):
                continue
            counts[j] += 1
            usual[j] = track_size(usual[j], error, counts[j], 60)
            if counts[j] >= 7 and usual[j] > 1e-100:
                # Forecasts from neighbouring origins share most of their error, so a long lead counts for less.
                variance = anchors[j] ** OVERLAP_POWER * usual[j] * max(abs(error), 0.7 * usual[j])
                absorb(mean[j], covariance[j], x, error, variance, scratch)
                for i in range(size):
                    covariance[j, i, i] += FORGETTING * max(priors[1, i] ** 2 - covariance[j, i, i], 0)
    return out


@helper
def _gather(hints: tuple[Floats, ...], q: int, x: Floats) -> None:
    for i, hint in enumerate(hints):
        x[i] = hint[q]


@helper
def _dot(x: Floats, mean: Floats, j: int) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * mean[j, i]
    return total
