"""Weights the filters by their out-of-sample errors, separately at each anchor lead."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.compiled import helper
from daybreak.forecast.engine.robust import track_size
from daybreak.forecast.engine.timeline import Queries

# A filter's loss is its mean relative error over a long and a short memory, in dates, each times its sharpness.
LONG_MEMORY, LONG_SHARPNESS = 500, 10
SHORT_MEMORY, SHORT_SHARPNESS = 15, 1
LOSS_CLIP = 4
LEAN_SHARPNESS, LEAN_SPANS = 15, 3
# All filters start level, as if they had tied on this many dates.
HEAD_START = 10


class Scores(NamedTuple):
    pending: Floats
    """(anchors, longest lead, filters): forecasts that wait for their date, in a ring."""
    losses: Floats
    """(anchors, 2, filters): relative absolute errors, over a long and a short memory."""
    weights: Floats
    """(anchors, filters)"""
    usual: Floats
    counts: Floats


@helper
def score(scores: Scores, handicap: Floats, queries: Queries, t: int, value: float, forecasts: Floats) -> None:
    """Charge each filter for the forecasts that it made for date t."""
    for j in range(len(queries.anchors)):
        lead = queries.anchors[j]
        miss = abs(value - forecasts[queries.starts[t + 1 - lead] + j]) if t + 1 >= lead else np.nan
        if not np.isnan(miss):
            scores.counts[j] += 1
            scores.usual[j] = track_size(scores.usual[j], miss, scores.counts[j], 100)
            ring, unit = (t + 1) % lead, 1 / max(scores.usual[j], miss / LOSS_CLIP, 1e-9)
            slow, fast = 1 / min(scores.counts[j] + HEAD_START * np.sqrt(lead), LONG_MEMORY), 1 / SHORT_MEMORY
            for k in range(len(handicap)):
                loss = abs(value - scores.pending[j, ring, k]) * unit
                scores.losses[j, 0, k] += slow * (loss - scores.losses[j, 0, k])
                scores.losses[j, 1, k] += fast * (loss - scores.losses[j, 1, k])
        weigh(scores, j, lead, handicap)


@helper
def weigh(scores: Scores, j: int, lead: int, handicap: Floats) -> None:
    """Weights fall with the loss x beyond the best filter's as (1 + x/16)^-16: nearly exp(-x), and far cheaper."""
    weights, best, total = scores.weights, np.inf, 0.0
    for k in range(len(handicap)):
        weights[j, k] = LONG_SHARPNESS * scores.losses[j, 0, k] + SHORT_SHARPNESS * scores.losses[j, 1, k] + handicap[k]
    if j > 0:
        # Until a lead has errors from a few separate spans, it leans on the lead before it.
        lean = LEAN_SHARPNESS / (1 + scores.counts[j] / (LEAN_SPANS * lead))
        for k in range(len(handicap)):
            weights[j, k] += lean * scores.losses[j - 1, 0, k]
    for k in range(len(handicap)):
        best = weights[j, k] if weights[j, k] < best else best
    for k in range(len(handicap)):
        weights[j, k] = (16 / (16 + (weights[j, k] - best))) ** 16
        total += weights[j, k]
    share = 1 / total
    for k in range(len(handicap)):
        weights[j, k] *= share
