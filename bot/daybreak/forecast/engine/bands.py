"""Prediction intervals from the forecast's own out-of-sample residuals at each lead, on the transformed scale.

The standard deviation is the MAD at that lead, scaled by recent volatility, by the slot of the season and by counting
noise. Each edge is a multiple of it that widens after a value falls outside and narrows otherwise, until that happens
as often as it should. That is quantile tracking, a form of adaptive conformal inference (Gibbs and Candès 2021).
"""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.profile import LOG, POWERS, ROOT, SPARSE, SeriesProfile, back_transform
from daybreak.forecast.engine.robust import residual, trailing_median, update_mad
from daybreak.forecast.engine.timeline import ForecastGrid, Timeline

# The share of outcomes beyond lo_80, hi_80, lo_95 and hi_95, and the side that each is on.
TAILS, SIDES = (0.1, 0.1, 0.025, 0.025), (-1, 1, -1, 1)
TINY = 1e-100  # Stands in for a size of zero. Its square is still a float, and so is one over that.


class CountingNoise(NamedTuple):
    """The noise that a value must have because it is a count, or a ratio of few cases. Each array is (pairs,)."""

    variance: Floats
    least_deviation: Floats
    tolerance: Floats
    """Half a unit, for whole numbers, whose bands are rounded."""


def counting_noise(
    expected: Floats, scale: int, unit: float, profile: SeriesProfile, denominators: Floats, timeline: Timeline
) -> CountingNoise:
    """`expected` is on the transformed scale, and the result is in multiples of `unit` on that scale."""
    cases = denominators
    if len(denominators):
        # One step ahead, where a date is judged, its own denominator is known.
        known = np.where(denominators > 0, denominators, np.nan)
        cases = trailing_median(known, tuning.DENOMINATOR_WINDOW)[timeline.grid.origins]
        judged = np.column_stack([timeline.one_step, timeline.paths[:, :1]])
        cases[judged] = np.where(np.isnan(known), cases[timeline.one_step], known)[:, None]
        cases = np.nan_to_num(cases, nan=np.inf)
    means = back_transform(expected, POWERS[scale])
    return CountingNoise(*_counting_noise(means, cases, scale, unit, profile, timeline.grid.origins))


@kernel
def _counting_noise(
    means: Floats, cases: Floats, scale: int, unit: float, profile: SeriesProfile, origins: Integers
) -> Floats:
    """The variance is μ for a count (Poisson), μ(1 − μ)/n for a rate of n cases (binomial), and μ²/n for other ratios.

    A sparse series is taken as a count of lumps of its typical size. The delta method carries it all to the scale.
    """
    out = np.empty((3, len(means)))
    for p in range(len(means)):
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
    """(5, pairs): a standard deviation, and then how far lo_80, hi_80, lo_95 and hi_95 lie from `expected`.

    A date `is_summed` if it holds several days, so that even its one-step error has built up.
    """
    anchors, (long_memory, medium_memory, short_memory) = grid.anchors, memories
    out, widening = np.full((5, len(expected)), np.nan), np.ones(len(expected))
    mads, counts, slots = np.zeros(len(anchors)), np.zeros(len(anchors)), np.ones(period)
    edges, deviations = np.full((len(anchors), 4), tuning.EDGE_80), np.empty(len(anchors))
    edges[:, 2:] = tuning.EDGE_95
    short, medium, counting, gap, seen = 0.0, 0.0, 0.0, 0, 0
    for t in range(len(values) + 1):
        _deviations(mads, counts, short, medium, anchors, deviations)
        # Counting explains at most all of the one-step variance. That part follows the size of each target's count.
        counted = min(deviations[0] ** 2 / counting, 1.0) if counting > 0 else 0.0
        for p in range(grid.starts[t], grid.starts[t + 1]):
            usual = _at_lead(deviations, anchors, grid.targets[p] - t + 1 + gap)
            variance = max(usual**2 - counted * counting, 0.0) + counted * noise.variance[p]
            variance = max(variance, tuning.VARIANCE_FLOOR * usual**2)
            # A slot changes a date's own noise, but not the doubt about the level that builds up with the lead.
            variance += min(variance, deviations[0] ** 2) * (slots[grid.targets[p] % period] ** 2 - 1)
            deviation = np.sqrt(variance + tuning.SPECIAL_VARIANCE * effect_variance[p])
            widening[p], out[0, p] = deviation / usual if usual > 0 else 1.0, max(deviation, noise.least_deviation[p])
            below = int(grid.places[p])
            above, part = min(below + 1, len(anchors) - 1), grid.places[p] - below
            for e in range(4):
                out[1 + e, p] = SIDES[e] * out[0, p] * ((1 - part) * edges[below, e] + part * edges[above, e])
                # Errors that build up are less skewed than logs make them: a deviation of 1 would put 95% at 12 times.
                if is_log and SIDES[e] > 0:
                    own = out[1 + e, p] * min(deviations[0] / usual, 1.0) if usual > 0 and not is_summed else 0.0
                    out[1 + e, p] = own + tuning.UPPER_BEND * np.arcsinh((out[1 + e, p] - own) / tuning.UPPER_BEND)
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
            _move_edges(edges[j], out[1:, p], error, noise.tolerance[p], counts[j], anchors[j])
    return out


@helper
def _deviations(mads: Floats, counts: Floats, short: float, medium: float, anchors: Integers, out: Floats) -> None:
    """Each anchor's standard deviation. One with few residuals of its own leans on the anchor before it."""
    mad, volatility = mads[0], 0.0
    if mad > 0:
        volatility += tuning.SHORT_POWER * np.log(max(short / mad, tuning.SHORT_FLOOR))
        volatility += tuning.MEDIUM_POWER * np.log(max(medium / mad, tuning.MEDIUM_FLOOR))
    for j in range(len(anchors)):
        spans = counts[j] / anchors[j] + tuning.LEAD_PRIOR
        if j > 0:
            borrowed, grown = tuning.LEAD_PRIOR / spans, mad * (anchors[j] / anchors[j - 1]) ** tuning.LEAD_GROWTH
            mad = max(mad, (1 - borrowed) * mads[j] + borrowed * grown)
        # A deviation from few residuals is itself unsure, as in Student's t.
        widening = 1 + tuning.FEW_RESIDUALS / max(counts[0], 1)
        out[j] = tuning.MAD_TO_DEVIATION * widening * mad * np.exp(volatility / (1 + tuning.VOLATILITY_FADE * j))


@helper
def _at_lead(deviations: Floats, anchors: Integers, lead: int) -> float:
    """Variances are interpolated between anchors, and follow a power law beyond the last."""
    for j in range(1, len(anchors)):
        if lead <= anchors[j]:
            part = (lead - anchors[j - 1]) / (anchors[j] - anchors[j - 1])
            return float(np.sqrt((1 - part) * deviations[j - 1] ** 2 + part * deviations[j] ** 2))
    growth = np.log(deviations[-1] / deviations[-2]) / np.log(anchors[-1] / anchors[-2]) if deviations[-2] > 0 else 0.0
    return float(deviations[-1] * (lead / anchors[-1]) ** min(max(growth, tuning.FAR_GROWTH[0]), tuning.FAR_GROWTH[1]))


@helper
def _learn_slot(slots: Floats, slot: int, relative_error: float) -> None:
    """Move a slot's relative noise towards its latest residual, and keep the slots' mean at 1."""
    slots[slot] *= 1 + (min(abs(relative_error), tuning.Z_CLIP) - 1) / tuning.SLOT_MEMORY
    mean = slots.sum() / len(slots)
    for other in range(len(slots)):
        slots[other] = max(slots[other] / mean, tuning.SLOT_FLOOR)


@helper
def _move_edges(edges: Floats, issued: Floats, error: float, tolerance: float, count: float, lead: int) -> None:
    rate = tuning.EDGE_RATE / min(count + tuning.EDGE_DATES[0], tuning.EDGE_DATES[1]) / lead**tuning.EDGE_OVERLAP_POWER
    for e in range(4):
        outside = SIDES[e] * (error - issued[e]) > tolerance
        least = tuning.LEAST_EDGE_80 if e < 2 else tuning.LEAST_EDGE_RATIO * edges[e - 2]
        most = 2 * (tuning.EDGE_80 if e < 2 else tuning.EDGE_95)
        edges[e] = min(max(edges[e] * (1 + rate * (outside / TAILS[e] - 1)), least), most)
