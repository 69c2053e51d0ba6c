"""Bands from the forecast's own out-of-sample errors at each lead, on the transformed scale."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import track_size
from daybreak.forecast.engine.timeline import Queries

# A standard deviation, in capped mean absolute errors of a normal variable.
TO_DEVIATION = 1.26
# The share of outcomes beyond lo_80, hi_80, lo_95 and hi_95, and the side that each is on.
TAILS, SIDES = (0.1, 0.1, 0.025, 0.025), (-1, 1, -1, 1)
# Edges start at these many deviations, between normal tails and those of real metrics.
EDGE_80, EDGE_95 = 1.35, 2.5
# Each date moves an edge by about EDGE_RATE over its count of dates, which is kept within these limits.
EDGE_RATE, FEWEST_DATES, MOST_DATES = 0.22, 150, 500
EDGE_OVERLAP = 0.15
# The usual error has a long memory, in dates. Volatility compares two shorter ones with it, each to a power.
MEMORY = 400
SHORT_MEMORY, SHORT_POWER = 6, 0.55
MEDIUM_MEMORY, MEDIUM_POWER = 40, 0.35
VOLATILITY_FADE = 0.25
SLOT_MEMORY = 45
# Until a lead has errors of its own, from about LEAD_SPANS separate spans, they are taken to grow with this power.
GROWTH, LEAD_SPANS = 0.35, 3
OCCASION_SHARE = 0.6
SIZE, COUNT = range(2)


class Noise(NamedTuple):
    """What is known about each query's noise apart from past errors. Each array is (queries,)."""

    counting: Floats
    """The variance that counting alone would cause."""
    occasion: Floats
    """The variance of a holiday's or an event's effect."""
    least: Floats
    """The smallest standard deviation that makes sense."""
    tolerance: Floats
    """Half a unit, for whole numbers, whose bands are rounded."""


@kernel
def track_bands(values: Floats, expected: Floats, noise: Noise, period: int, queries: Queries) -> Floats:
    """(5, queries): a standard deviation, and then how far lo_80, hi_80, lo_95 and hi_95 lie from `expected`.

    The deviation is the usual error at that lead, scaled by recent volatility, by the slot of the season and by
    counting noise. Each edge is a multiple of it that widens after a miss and narrows otherwise, until it is missed
    as often as it should be.
    """
    anchors = queries.anchors
    out, shape = np.full((5, len(expected)), np.nan), np.ones(len(expected))
    usual, slots = np.zeros((2, len(anchors))), np.ones(period)
    edges, deviations = np.empty((len(anchors), 4)), np.empty(len(anchors))
    for j in range(len(anchors)):
        for edge in range(4):
            edges[j, edge] = EDGE_80 if edge < 2 else EDGE_95
    recent, lately, counting, gap, seen = 0.0, 0.0, 0.0, 0, 0
    for t in range(len(values) + 1):
        _deviations(usual, recent, lately, anchors, deviations)
        # Counting explains at most all of the one-step variance. That part follows the size of each target's count.
        counted = min(deviations[0] ** 2 / counting, 1.0) if counting > 0 else 0.0
        for q in range(queries.starts[t], queries.starts[t + 1]):
            plain = _at_lead(deviations, anchors, queries.targets[q] - t + 1 + gap)
            variance = max(
                plain**2 + counted * (noise.counting[q] - counting), plain**2 / 25, counted * noise.counting[q]
            )
            # A slot changes a date's own noise, but not the doubt about the level that builds up with the lead.
            variance += min(variance, deviations[0] ** 2) * (slots[queries.targets[q] % period] ** 2 - 1)
            variance += OCCASION_SHARE * noise.occasion[q]
            shape[q] = np.sqrt(variance) / plain if plain > 0 else 1.0
            out[0, q] = max(np.sqrt(variance), noise.least[q])
            below = int(queries.places[q])
            above, part = min(below + 1, len(anchors) - 1), queries.places[q] - below
            for edge in range(4):
                out[1 + edge, q] = (
                    SIDES[edge] * out[0, q] * ((1 - part) * edges[below, edge] + part * edges[above, edge])
                )
        if t == len(values) or np.isnan(values[t]):
            gap += seen > 0
            continue
        gap, seen = 0, seen + 1
        # The long memory shortens once the last weeks' errors are far from it.
        apart = max(lately / usual[SIZE, 0], usual[SIZE, 0] / lately) if lately > 0 else 1.0
        memory = max(MEMORY / apart**2, MEDIUM_MEMORY)
        for j in range(len(anchors)):
            q = queries.starts[max(t + 1 - anchors[j], 0)] + j
            error = values[t] - expected[q]
            if t + 1 < anchors[j] or np.isnan(error):
                continue
            # Errors from before the season was known say little about later ones.
            usual[COUNT, j] = min(usual[COUNT, j], 3) + 1 if seen <= period + anchors[j] else usual[COUNT, j] + 1
            if j == 0:
                recent = track_size(recent, error / shape[q], usual[COUNT, 0], SHORT_MEMORY)
                lately = track_size(lately, error / shape[q], usual[COUNT, 0], MEDIUM_MEMORY)
                counting += (noise.counting[q] - counting) / min(usual[COUNT, 0], MEMORY)
            if j == 0 and seen > 2 * period and noise.occasion[q] == 0:
                _learn_slot(slots, t % period, TO_DEVIATION * error / out[0, q])
            usual[SIZE, j] = track_size(usual[SIZE, j], error / shape[q], usual[COUNT, j], memory)
            _move_edges(edges[j], out[1:, q], error, noise.tolerance[q], usual[COUNT, j], anchors[j])
    return out


@helper
def _deviations(usual: Floats, recent: float, lately: float, anchors: Integers, out: Floats) -> None:
    """Each anchor's deviation. One with few errors of its own leans on the anchor before it."""
    size = usual[SIZE, 0]
    volatility = (
        SHORT_POWER * np.log(max(recent / size, 0.1)) + MEDIUM_POWER * np.log(max(lately / size, 0.01))
        if size > 0
        else 0.0
    )
    for j in range(len(anchors)):
        if j > 0:
            trust = usual[COUNT, j] / (usual[COUNT, j] + LEAD_SPANS * anchors[j])
            size = max(size, trust * usual[SIZE, j] + (1 - trust) * size * (anchors[j] / anchors[j - 1]) ** GROWTH)
        # A deviation from few separate spans is itself unsure, as in Student's t.
        widening = 1 + 1.5 / max(usual[COUNT, 0], 1) + 0.5 / (usual[COUNT, j] / anchors[j] + LEAD_SPANS)
        out[j] = TO_DEVIATION * widening * size * np.exp(volatility / (1 + VOLATILITY_FADE * j))


@helper
def _at_lead(deviations: Floats, anchors: Integers, lead: int) -> float:
    for j in range(1, len(anchors)):
        if lead <= anchors[j]:
            part = (lead - anchors[j - 1]) / (anchors[j] - anchors[j - 1])
            return float(np.sqrt((1 - part) * deviations[j - 1] ** 2 + part * deviations[j] ** 2))
    growth = np.log(deviations[-1] / deviations[-2]) / np.log(anchors[-1] / anchors[-2]) if deviations[-2] > 0 else 0.0
    return float(deviations[-1] * (lead / anchors[-1]) ** min(max(growth, 0.1), 0.6))


@helper
def _learn_slot(slots: Floats, slot: int, relative_error: float) -> None:
    """Move a slot's share of the noise towards its latest error, and keep the slots' mean at 1."""
    slots[slot] *= 1 + (min(abs(relative_error), 3.0) - 1) / SLOT_MEMORY
    mean = 0.0
    for other in range(len(slots)):
        mean += slots[other] / len(slots)
    for other in range(len(slots)):
        slots[other] = max(slots[other] / mean, 0.2)


@helper
def _move_edges(edges: Floats, issued: Floats, error: float, tolerance: float, count: float, lead: int) -> None:
    """One surprise is missed from many origins at a long lead, so each of those misses counts for less."""
    rate = EDGE_RATE / min(count + FEWEST_DATES, MOST_DATES) / lead**EDGE_OVERLAP
    for edge in range(4):
        missed = SIDES[edge] * (error - issued[edge]) > tolerance
        least, most = (0.7, 2 * EDGE_80) if edge < 2 else (1.2 * edges[edge - 2], 2 * EDGE_95)
        edges[edge] = min(max(edges[edge] * (1 + rate * (missed / TAILS[edge] - 1)), least), most)
