"""How far each series usually is from its forecast, as known before each date."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from daybreak.core.arrays import Flags, Floats
from daybreak.core.panel import Panel
from daybreak.core.period import Grain
from daybreak.forecast.engine import Replay
from daybreak.forecast.engine.compiled import kernel

WARM_UP: dict[Grain, int] = {"hour": 168, "day": 14, "week": 8, "month": 8}
"""How many forecasts must have been checked before a series can alert."""
MEMORY: dict[Grain, int] = {"hour": 1344, "day": 365, "week": 104, "month": 60}
CYCLE: dict[Grain, int] = {"hour": 24, "day": 7}

TO_DEVIATION = 1.25
"""A normal variable's standard deviation over its mean absolute value."""
SHRUGGED_OFF = 1.5
"""What an outlier counts as in the long run, so that one incident does not hide the next."""
CUSHION = 3.0
"""How many of the things that a series adds up are added to it before its log is taken."""
REFUNDS = 0.01
"""A series is signed when more than this share of its size is below zero."""
SLACK = 1.5
"""Recent noise within this factor of the long run is chance. From its square on it is believed in full."""
SMALLEST = 0.002
"""The least spread, on the log scale: a constant series must move by about 1% to alert."""
PHASE = 0.6
"""How far the noise of a weekday or hour of its own is believed, as a power."""
FAST = 0.25
"""The same for the noise of the last seven dates."""
DOUBT = 6
"""A spread from n dates is widened by this over n, much as Student's t is at a score of four or five."""


@dataclass(frozen=True, eq=False)
class Ruler:
    """Measures misses on a log scale, so that halving and doubling are alike, with a cushion that makes zero finite."""

    cushions: Floats
    is_signed: Flags
    """A series that is often negative has no log. Its misses are measured in cushions."""

    @classmethod
    def learn(cls, values: Floats, expected: Floats, memory: int) -> Self:
        error = TO_DEVIATION * usual_size(values - expected, memory, OUTLIER)
        level = plain_size(values, memory)
        is_signed = plain_size(np.minimum(values, 0), memory) > REFUNDS * level
        # For a sum of random things, variance over mean is the size of one thing.
        size = np.maximum(level + error, 1e-12)
        return cls(np.where(is_signed, size, CUSHION * error**2 / size + 1e-3 * size), is_signed)

    def miss(self, cells: Any, actual: Floats, expected: Floats) -> Floats:
        cushions: Floats = self.cushions[cells]
        # The odd negative value is at least as far off as a zero.
        ratios = (np.maximum(actual, 0) + cushions) / (np.maximum(expected, 0) + cushions)
        misses: Floats = np.where(self.is_signed[cells], (actual - expected) / cushions, np.log(ratios))
        return misses

    def moved(self, cells: Any, expected: Floats, misses: Floats) -> Floats:
        """The values that would miss by so much."""
        cushions: Floats = self.cushions[cells]
        logged = np.maximum((expected + cushions) * np.exp(misses) - cushions, 0)
        values: Floats = np.where(self.is_signed[cells], expected + misses * cushions, logged)
        return values


def long_run_spreads(misses: Floats, span: int, grain: Grain) -> Floats:
    """(2, segments, dates) standard deviations below and above. Each leans towards the misses on its own side.

    They are widened while they rest on few dates, the more so for misses that overlap because they `span` dates.
    """
    both = usual_size(misses, MEMORY[grain], SHRUGGED_OFF)
    sides = [
        usual_size(np.where(side, misses, np.nan), MEMORY[grain], SHRUGGED_OFF) for side in (misses < 0, misses > 0)
    ]
    doubt = 1 + DOUBT * np.sqrt(span) / count_before(np.isfinite(misses))
    spreads: Floats = TO_DEVIATION * doubt * both * np.sqrt(_at_least_one(np.array(sides) / both))
    return spreads


def volatility(misses: Floats, grain: Grain) -> Floats:
    """How much noisier than in the long run a series is now: for good, or for a few dates after a shock."""
    long_run = usual_size(misses, MEMORY[grain], SHRUGGED_OFF)
    lately = usual_size(misses, MEMORY[grain] // 8, OUTLIER) / long_run
    belief = (np.abs(np.log(lately)) / np.log(SLACK) - 1).clip(0, 1)
    lasting: Floats = np.where(np.isfinite(lately) & (lately > 0), lately**belief, 1.0)
    return lasting * _at_least_one(usual_size(misses, 7, SHRUGGED_OFF) / (long_run * lasting)) ** FAST


def date_factors(replay: Replay, misses: Floats) -> Floats:
    """How much noisier each date is than most: by weekday or hour, as a special date, or for a small denominator."""
    panel = replay.panel
    factors = np.ones(misses.shape)
    if panel.denominators is not None:
        factors *= np.sqrt(_at_least_one(plain_size(panel.denominators, 28) / panel.denominators))
    if cycle := CYCLE.get(panel.grain):
        relative = misses / factors / usual_size(misses / factors, MEMORY[panel.grain], SHRUGGED_OFF)
        for phase in range(cycle):
            own = np.ascontiguousarray(relative[:, phase::cycle])
            seen = count_before(np.isfinite(own))
            factors[:, phase::cycle] *= np.fmax(usual_size(own, 52, SHRUGGED_OFF), 0.5) ** (PHASE * seen / (seen + 8))
    is_hourly = panel.grain == "hour"
    usual = plain_size(np.where(replay.special, np.nan, replay.scales), 168 if is_hourly else 7)
    widening = _at_least_one(replay.scales / usual)
    factors *= np.where(replay.special, widening, 1)
    # An odd week bends an hourly forecast at certain hours for weeks, and the engine's band for those hours shows it.
    return np.maximum(factors, widening) if is_hourly else factors


def _at_least_one(ratios: Floats) -> Floats:
    return np.where(np.isfinite(ratios) & (ratios > 1), ratios, 1.0)


COUNT_MEMORY = 180
RAREST = 0.1
"""No count is expected to be smaller than this, so that the first one ever is no great surprise."""
SPARSE = 0.02
"""The share of zeros from which a sum is taken to be a few lumps."""


@dataclass(frozen=True, eq=False)
class Counting:
    """What is known of each series before each date. NaN means that a cap does not apply."""

    variance: Floats
    """For whole numbers, the variance as a share of Poisson's or the binomial's. A steady count has less."""
    lump: Floats
    """For a sum that is often zero, the usual size of the things that it adds up."""

    @classmethod
    def learn(cls, panel: Panel, expected: Floats) -> Self:
        values, trials = panel.values, panel.denominators
        counts = values if panel.numerators is None else panel.numerators
        is_count = _so_far((counts == np.floor(counts)) & (counts >= 0), counts)
        if trials is not None:
            is_count &= _so_far(counts <= trials, counts)
        due = expected if trials is None else expected * trials
        chance = due if trials is None else due * (1 - expected)
        dispersion = plain_size((counts - due) ** 2, COUNT_MEMORY) / plain_size(chance, COUNT_MEMORY)
        is_sparse = (plain_size(np.where(np.isnan(values), np.nan, values == 0), COUNT_MEMORY) >= SPARSE) & (
            trials is None
        )
        variance = np.where(is_count, np.fmin(4 * dispersion, 1).clip(min=0.05), np.nan)
        return cls(variance, np.where(is_sparse, dispersion / 2, np.nan))

    def cap(self, cells: Any, actual: Floats, due: Floats, trials: Floats | None, span: Any) -> Floats:
        """The largest score that these sums deserve, or NaN for no limit. `cells` indexes this object's arrays.

        A steady count strays further from a forecast that is `span` dates old.
        Each cap is the root of a deviance: Poisson, binomial, or for lumps Tweedie's with power 1.5.
        """
        deviance = _deviance(actual, due) + (0 if trials is None else _deviance(trials - actual, trials - due))
        lumpy = 2 * (_root(actual) - _root(due)) ** 2 / self.lump[cells]
        cap: Floats = np.sqrt(np.fmin(deviance / np.minimum(span * self.variance[cells], 1), lumpy))
        return cap


def _deviance(actual: Floats, due: Floats) -> Floats:
    due = np.maximum(due, RAREST)
    return np.maximum(2 * (actual * np.log(np.maximum(actual, 1e-9) / due) - actual + due), 0)


def _root(values: Floats) -> Floats:
    return np.copysign(np.sqrt(np.abs(values)), values)


def _so_far(holds: Flags, values: Floats) -> Flags:
    """Whether it has held for every value up to and including each date."""
    return np.logical_and.accumulate(holds | np.isnan(values), axis=1)


OUTLIER = 4.0
"""A value beyond this many times the usual size is an outlier."""
TRUSTED = 10
"""How many values it takes to know an outlier."""


@kernel
def usual_size(values: Floats, memory: int, outlier_counts_as: float) -> Floats:
    """The mean absolute value over about the last `memory` dates with one, or NaN before the first.

    An outlier counts as that many times the usual size, or at its face value for NaN.
    """
    sizes, first = np.full(values.shape, np.nan), np.empty(TRUSTED)
    for row in range(values.shape[0]):
        size, seen = 0.0, 0
        for t in range(values.shape[1]):
            if seen:
                sizes[row, t] = size
            value = abs(values[row, t])
            if np.isfinite(value):
                if seen >= TRUSTED and value > OUTLIER * size > 0 and not np.isnan(outlier_counts_as):
                    value = outlier_counts_as * size
                if seen < TRUSTED:
                    first[seen] = value
                seen += 1
                size += (value - size) / min(seen, memory)
                if seen == TRUSTED and not np.isnan(outlier_counts_as):  # An outlier may have been among the first.
                    size = min(size, 2 * np.sort(first)[TRUSTED * 2 // 3])
    return sizes


def plain_size(values: Floats, memory: int) -> Floats:
    return usual_size(values, memory, np.nan)


def delayed(values: NDArray[np.floating], steps: int) -> Floats:
    """Each row moved `steps` dates later."""
    moved = np.full(values.shape, np.nan)
    moved[:, steps:] = values[:, : max(values.shape[1] - steps, 0)]
    return moved


def trailing_sum(values: Floats, count: int) -> Floats:
    """The sum of each date and those just before it, `count` in all."""
    return reduce(np.add, (delayed(values, back) for back in range(1, count)), values)


def count_before(flags: Flags) -> Floats:
    """How many earlier dates are flagged."""
    counts: Floats = flags.cumsum(axis=1, dtype=float) - flags
    return counts
