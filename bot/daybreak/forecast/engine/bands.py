"""Prediction intervals from the forecast's own out-of-sample residuals at each lead, on the transformed scale.

The standard deviation is the MAD at that lead, scaled by recent volatility, by the slot of the season and by counting
noise. Each edge is a multiple of it that widens after a value falls outside and narrows otherwise, until that happens
as often as it should. That is quantile tracking, a form of adaptive conformal inference (Gibbs and Candès 2021).
"""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.profile import LOG, POWERS, ROOT, SPARSE, SeriesProfile, back_transform
from daybreak.forecast.engine.robust import fill, residual, trailing_median, update_mad
from daybreak.forecast.engine.timeline import NEAR_ANCHORS, ForecastGrid, Timeline

# The share of outcomes beyond lo_80, hi_80, lo_95 and hi_95, and the side that each is on.
TAILS, SIDES = (0.1, 0.1, 0.025, 0.025), (-1, 1, -1, 1)
TINY = 1e-100  # Stands in for a size of zero. Its square is still a float, and so is one over that.


class CountingNoise(NamedTuple):
    """The noise that a value must have because it is a count, or a ratio of few cases. Each array is (pairs,)."""

    variance: Floats
    least_deviation: Floats
    tolerance: Floats
    """Half a unit, for whole numbers, whose bands are rounded."""
    is_banded: Flags
    """The pairs for which these are worked out, and which get a band."""


def counting_noise(
    expected: Floats,
    scale: int,
    unit: float,
    profile: SeriesProfile,
    denominators: Floats,
    timeline: Timeline,
    is_banded: Flags,
) -> CountingNoise:
    """`expected` is on the transformed scale, and the result is in multiples of `unit` on that scale."""
    cases = denominators
    if len(denominators):
        # One step ahead, where a date is judged, its own denominator is known.
        known = np.where(denominators > 0, denominators, np.nan)
        cases = trailing_median(known, tuning.DENOMINATOR_WINDOW)[timeline.grid.origins]
        cases[timeline.one_step] = np.where(np.isnan(known), cases[timeline.one_step], known)
        cases = np.nan_to_num(cases, nan=np.inf)
    means = back_transform(expected, POWERS[scale])
    variance, least, tolerance = _counting_noise(means, cases, scale, unit, profile, timeline.grid.origins, is_banded)
    return CountingNoise(variance, least, tolerance, is_banded)


@kernel
def _counting_noise(
    means: Floats, cases: Floats, scale: int, unit: float, profile: SeriesProfile, origins: Integers, is_banded: Flags
) -> Floats:
    """The variance is μ for a count (Poisson), μ(1 − μ)/n for a rate of n cases (binomial), and μ²/n for other ratios.

    A sparse series is taken as a count of lumps of its typical size. The delta method carries it all to the scale.
    """
    out = np.zeros((3, len(means)))
    for p in range(len(means)):
        if not is_banded[p]:
            continue
        t = origins[p]
        mean, is_rate = abs(means[p]), profile.highest[t] == 1
        if len(cases):
            step = is_rate / cases[p]
            mean, tolerance = max(mean, step / 2), step / 100
            dispersion = (max(1 - mean, step / 2) if is_rate else mean) / cases[p]
        else:
            step = max(1.0 * profile.whole[t], profile.size[t] if scale == SPARSE else 0.0)
            tolerance = profile.whole[t] / 2
            mean, dispersion = max(mean, tolerance), step
        # A handful of values that happen to agree do not make a series certain, and nothing is ever known exactly.
        share = max(tuning.YOUNG_SHARE / max(profile.seen_open[t], 1) ** 2, tuning.LEAST_SHARE)
        least = max(tuning.LEAST_UNITS * step, share * mean * (abs(1 - mean) + 1e-3 if is_rate else 1.0), TINY)
        mean = max(mean, TINY)
        slope = (1 / mean if scale == LOG else 0.5 / np.sqrt(mean) if scale == ROOT else 1.0) / unit
        out[0, p], out[1, p], out[2, p] = (mean * slope) * (dispersion * slope), least * slope, tolerance * slope
    return out


class _Anchors(NamedTuple):
    """What the bands know of each anchor lead."""

    leads: Integers
    growth: Floats
    """How many times the anchor before it its errors are, until it has some of its own."""
    overlap: Floats
    """How many of its residuals are worth one, since neighbouring origins share errors."""
    mads: Floats
    counts: Floats
    deviations: Floats
    edges: Floats
    """(anchors, 4): how many deviations away lo_80, hi_80, lo_95 and hi_95 lie."""


@kernel
def track_bands(
    values: Floats,
    expected: Floats,
    effect_variance: Floats,
    noise: CountingNoise,
    is_log: bool,
    is_summed: bool,
    period: int,
    memories: tuple[int, int, int],
    grid: ForecastGrid,
) -> Floats:
    """(6, pairs): a standard deviation, how far lo_80, hi_80, lo_95 and hi_95 lie from `expected`, and `bent`'s share.

    A date `is_summed` if it holds several days, so that even its one-step error has built up.
    """
    anchors, (long_memory, medium_memory, short_memory), size = grid.anchors, memories, len(grid.anchors)
    out, widening, slots = np.zeros((6, len(expected))), np.zeros(len(expected)), np.zeros(period)
    mads, counts, deviations, edges = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros((size, 4))
    each = _Anchors(anchors, np.zeros(size), np.zeros(size), mads, counts, deviations, edges)
    for j in range(size):
        each.growth[j] = (anchors[j] / anchors[max(j - 1, 0)]) ** tuning.LEAD_GROWTH
        each.overlap[j] = anchors[j] ** tuning.EDGE_OVERLAP_POWER
        for e in range(4):
            edges[j, e] = tuning.EDGE_80 if e < 2 else tuning.EDGE_95
    fill(slots, 1.0)
    short, medium, counting, gap, seen = 0.0, 0.0, 0.0, 0, 0
    for t in range(len(values) + 1):
        _deviations(each, short, medium)
        # Counting explains at most all of the one-step variance. That part follows the size of each target's count.
        counted = min(deviations[0] ** 2 / counting, 1.0) if counting > 0 else 0.0
        for p in range(grid.starts[t], grid.starts[t + 1]):
            if not noise.is_banded[p]:
                continue
            usual = _at_lead(deviations, anchors, grid.targets[p] - t + 1, gap)
            variance = max(usual**2 - counted * counting, 0.0) + counted * noise.variance[p]
            variance = max(variance, tuning.VARIANCE_FLOOR * usual**2)
            # A slot changes a date's own noise, but not the doubt about the level that builds up with the lead.
            variance += min(variance, deviations[0] ** 2) * (slots[grid.targets[p] % period] ** 2 - 1)
            deviation = np.sqrt(variance + tuning.SPECIAL_VARIANCE * effect_variance[p])
            widening[p], out[0, p] = deviation / usual if usual > 0 else 1.0, max(deviation, noise.least_deviation[p])
            below = int(grid.places[p])
            above, part = min(below + 1, size - 1), grid.places[p] - below
            for e in range(4):
                out[1 + e, p] = SIDES[e] * out[0, p] * ((1 - part) * edges[below, e] + part * edges[above, e])
            if is_log:
                out[5, p] = 1 - min(deviations[0] / usual, 1.0) if usual > 0 and not is_summed else 1.0
        if t == len(values) or np.isnan(values[t]):
            gap += seen > 0
            continue
        gap, seen = 0, seen + 1
        # The long memory shortens once the last weeks' residuals are far from it.
        apart = max(medium / mads[0], mads[0] / medium) if medium > 0 and mads[0] > 0 else 1.0
        memory = max(long_memory / apart**2, medium_memory)
        for j in range(len(anchors)):
            p = grid.starts[max(t + 1 - anchors[j], 0)] + j
            error = residual(values[t], expected[p])
            if t + 1 < anchors[j] or np.isnan(error):
                continue
            # Residuals from before the season was known say little about later ones.
            counts[j] = min(counts[j] + 1, tuning.MAD_START) if seen <= period + anchors[j] else counts[j] + 1
            if j == 0:
                short = update_mad(short, error / widening[p], counts[0], short_memory)
                medium = update_mad(medium, error / widening[p], counts[0], medium_memory)
                counting += (noise.variance[p] - counting) / min(counts[0], long_memory)
            if j == 0 and seen > 2 * period and effect_variance[p] == 0:
                _learn_slot(slots, t % period, tuning.MAD_TO_DEVIATION * error / out[0, p])
            mads[j] = update_mad(mads[j], error / widening[p], counts[j], memory)
            _move_edges(each, j, out, p, error, noise.tolerance[p])
    return out


def bent(offsets: Floats, shares: Floats) -> Floats:
    """Upper edges, with the share of each that is error built up over time bent down.

    Such errors are less skewed than logs make them: a deviation of 1 would put 95% at 12 times.
    """
    built_up: Floats = offsets * shares
    return offsets - built_up + tuning.UPPER_BEND * np.arcsinh(built_up / tuning.UPPER_BEND)


_bent = helper(bent)


@helper
def _deviations(each: _Anchors, short: float, medium: float) -> None:
    """Each anchor's standard deviation. One with few residuals of its own leans on the anchor before it."""
    mad, volatility = each.mads[0], 0.0
    if mad > 0:
        volatility += tuning.SHORT_POWER * np.log(max(short / mad, tuning.SHORT_FLOOR))
        volatility += tuning.MEDIUM_POWER * np.log(max(medium / mad, tuning.MEDIUM_FLOOR))
    # A deviation from few residuals is itself unsure, as in Student's t.
    factor = tuning.MAD_TO_DEVIATION * (1 + tuning.FEW_RESIDUALS / max(each.counts[0], 1))
    for j in range(len(each.leads)):
        if j > 0:
            borrowed = tuning.LEAD_PRIOR / (each.counts[j] / each.leads[j] + tuning.LEAD_PRIOR)
            mad = max(mad, (1 - borrowed) * each.mads[j] + borrowed * mad * each.growth[j])
        each.deviations[j] = factor * mad * np.exp(volatility / (1 + tuning.VOLATILITY_FADE * j))


@helper
def _at_lead(deviations: Floats, anchors: Integers, lead: int, gap: int) -> float:
    """The deviation `lead` dates after a `gap`: interpolated in variance between anchors, and a power law beyond.

    A near lead does without the far anchor even after a gap, so that its band is the same whether that is tracked.
    """
    last, since = len(anchors) - 1 if lead > anchors[NEAR_ANCHORS - 1] else NEAR_ANCHORS - 1, lead + gap
    for j in range(1, last + 1):
        if since <= anchors[j]:
            part = (since - anchors[j - 1]) / (anchors[j] - anchors[j - 1])
            return float(np.sqrt((1 - part) * deviations[j - 1] ** 2 + part * deviations[j] ** 2))
    growth = np.log(deviations[last] / deviations[last - 1]) / np.log(anchors[last] / anchors[last - 1])
    growth = min(max(growth if deviations[last - 1] > 0 else 0.0, tuning.FAR_GROWTH[0]), tuning.FAR_GROWTH[1])
    return float(deviations[last] * (since / anchors[last]) ** growth)


@helper
def _learn_slot(slots: Floats, slot: int, relative_error: float) -> None:
    """Move a slot's relative noise towards its latest residual, and keep the slots' mean at 1."""
    slots[slot] *= 1 + (min(abs(relative_error), tuning.Z_CLIP) - 1) / tuning.SLOT_MEMORY
    mean = 0.0
    for other in range(len(slots)):
        mean += slots[other] / len(slots)
    for other in range(len(slots)):
        slots[other] = max(slots[other] / mean, tuning.SLOT_FLOOR)


@helper
def _move_edges(each: _Anchors, j: int, issued: Floats, p: int, error: float, tolerance: float) -> None:
    edges = each.edges[j]
    rate = tuning.EDGE_RATE / min(each.counts[j] + tuning.EDGE_DATES[0], tuning.EDGE_DATES[1]) / each.overlap[j]
    for e in range(4):
        beyond, edge = SIDES[e] * error - tolerance, SIDES[e] * issued[1 + e, p]
        if SIDES[e] > 0 and edge * (1 - issued[5, p]) < beyond <= edge:  # only there can the costly bend matter
            edge = _bent(edge, issued[5, p])
        least = tuning.LEAST_EDGE_80 if e < 2 else tuning.LEAST_EDGE_RATIO * edges[e - 2]
        most = 2 * (tuning.EDGE_80 if e < 2 else tuning.EDGE_95)
        edges[e] = min(max(edges[e] * (1 + rate * ((beyond > edge) / TAILS[e] - 1)), least), most)
