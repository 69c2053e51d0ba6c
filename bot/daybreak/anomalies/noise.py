"""How large each series' residuals usually are. These estimates serve the scores only: printed bands are the engine's.

Arrays are (segments, dates), and the entry for a date is learnt from earlier dates alone.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daybreak.anomalies import tuning
from daybreak.core.arrays import Flags, Floats
from daybreak.core.panel import Panel
from daybreak.core.period import Grain
from daybreak.forecast.engine import Replay
from daybreak.forecast.engine.compiled import kernel
from daybreak.forecast.engine.robust import insert_sorted

DATES_A_WEEK: dict[Grain, int] = {"hour": 168, "day": 7}
DATES_A_DAY: dict[Grain, int] = {"hour": 24, "day": 1}
_SEASON: dict[Grain, int] = {"hour": 24, "day": 7}
_TO_DEVIATION = 1.25  # a normal variable's standard deviation over its mean absolute value


@dataclass(frozen=True, eq=False)
class LogScale:
    """Measures residuals as log((actual + offset) / (expected + offset)), so that halving and doubling are alike."""

    offsets: Floats
    is_signed: Flags
    """A series that is often negative, such as profit, has no log. Its offset is its usual size, and divides it."""

    @classmethod
    def learn(cls, values: Floats, expected: Floats, grain: Grain) -> Self:
        memory = int(tuning.MEMORY[grain] * tuning.SCALE_MEMORY)
        error = _TO_DEVIATION * _robust_size(values - expected, memory, tuning.OUTLIER)
        zeros = _share(values == 0, ~np.isnan(values) & (expected != 0), memory)
        level = np.nan_to_num(_robust_size(np.where(values == 0, np.nan, values), memory, tuning.OUTLIER))
        level *= 1 - _share(values == 0, ~np.isnan(values), memory)
        # One negative value among positive ones is a fault in the data.
        is_signed = _share(values < 0, ~np.isnan(values), memory) > tuning.SIGNED_SHARE
        is_signed &= count_before(values < 0) >= tuning.SIGNED_DATES
        size = np.maximum(level + error, 1e-12)
        # For a sum of random events, variance over mean is about the size of one event. A noisy series that is never
        # zero is no such sum, and so large an offset would hide its fall to nothing.
        most = (tuning.MOST_OFFSET + tuning.OFFSET_ZEROS * np.nan_to_num(zeros)) * size
        offsets = np.minimum(tuning.OFFSET_EVENTS * error**2 / size, most) + tuning.OFFSET_LEVEL * size
        return cls(np.where(is_signed, size, offsets), is_signed)

    def residuals(self, cells: Any, actual: Floats, expected: Floats) -> Floats:
        """`cells` indexes this object's arrays. In a series that is not signed, a rare negative value counts as 0."""
        offsets: Floats = self.offsets[cells]
        ratios = (np.maximum(actual, 0) + offsets) / (np.maximum(expected, 0) + offsets)
        residuals: Floats = np.where(self.is_signed[cells], (actual - expected) / offsets, np.log(ratios))
        return residuals


def long_run_deviations(residuals: Floats, lead: int, grain: Grain) -> Floats:
    """Standard deviations, widened while they rest on few dates. Residuals at a long `lead` overlap and count less."""
    small_sample = 1 + tuning.SMALL_SAMPLE * np.sqrt(lead) / count_before(np.isfinite(residuals))
    deviations: Floats = _TO_DEVIATION * small_sample * _robust_size(residuals, tuning.MEMORY[grain])
    return deviations


def floored(deviations: Floats, grain: Grain) -> Floats:
    """A steady hourly series has far more small lapses than its deviation implies, and they are worth no alert."""
    if grain == "hour":
        deviations = np.maximum(deviations, np.minimum(tuning.HOURLY_FLOOR, tuning.HOURLY_FLOOR_RATIO * deviations))
    return np.fmax(deviations, tuning.LEAST_DEVIATION)


def volatility(residuals: Floats, grain: Grain) -> Floats:
    """How many times noisier than in the long run a series is now: after a lasting change, or just after a shock."""
    long_run = _robust_size(residuals, tuning.MEMORY[grain])
    recent = _robust_size(residuals, int(tuning.MEMORY[grain] * tuning.REGIME_MEMORY), tuning.OUTLIER) / long_run
    weight = (np.abs(np.log(recent)) / np.log(tuning.REGIME_RATIO) - 1).clip(0, 1)
    regime: Floats = np.where(np.isfinite(recent) & (recent > 0), recent**weight, 1.0)
    shock = _at_least_one(_robust_size(residuals, tuning.SHOCK_MEMORY) / (long_run * regime))
    return regime * shock**tuning.SHOCK_POWER


def date_factors(replay: Replay, residuals: Floats) -> Floats:
    """How many times noisier each date is than most: for a small denominator, or for its weekday or hour."""
    panel, factors = replay.panel, np.ones(residuals.shape)
    if (trials := panel.denominators) is not None:
        factors *= np.sqrt(_at_least_one(_robust_size(trials, tuning.DENOMINATOR_MEMORY, tuning.OUTLIER) / trials))
    if season := _SEASON.get(panel.grain):
        relative = residuals / factors / _robust_size(residuals / factors, tuning.MEMORY[panel.grain])
        for phase in range(season):
            own = np.minimum(np.abs(relative[:, phase::season]), tuning.OUTLIER)
            seen = count_before(np.isfinite(own))
            size = np.fmax(_robust_size(own, tuning.SEASON_MEMORY), tuning.SEASON_FLOOR)
            factors[:, phase::season] *= size ** (tuning.SEASON_POWER * seen / (seen + tuning.SEASON_PRIOR))
    # One odd week distorts an hourly forecast at certain hours for weeks after, and the engine's deviation shows which.
    # The engine knows how uncertain a recurring peak is, such as a billing day.
    return factors * np.where(replay.recurring & ~replay.special, _engine_widening(replay), 1)


def size_factors(residuals: Floats, sizes: Floats, grain: Grain) -> Floats:
    """How many times noisier each hour, or sum of hours, is for its expected size: a quiet night is more so than noon.

    The variance is taken to be a power of the size (Taylor, 1961, "Aggregation, variance and the mean"). The power is
    the slope of a running regression of the residuals' log size on the log of `sizes`.
    Longer dates differ too little in size to need it.
    """
    if grain != "hour":
        return np.broadcast_to(1.0, residuals.shape)
    memory = tuning.MEMORY[grain]
    y = np.log((np.abs(residuals) / _robust_size(residuals, memory)).clip(1 / tuning.OUTLIER, tuning.OUTLIER))
    is_known = ~np.isnan(y)
    x = np.log(sizes) - _mean(np.where(is_known, np.log(sizes), np.nan), memory)
    slope = _mean(x * (y - _mean(y, memory)), memory) / _mean_size(np.where(is_known, x**2, np.nan), memory)
    factors: Floats = np.nan_to_num(np.exp(slope.clip(tuning.SIZE_POWER, 0) * x), nan=1.0)
    return factors


def occasion_factors(replay: Replay) -> Floats:
    """How many times less certain the forecast is on each holiday or event than in the last ordinary week."""
    return np.where(replay.special, _engine_widening(replay), 1)


def _engine_widening(replay: Replay) -> Floats:
    ordinary = np.where(replay.special | replay.recurring, np.nan, replay.scales)
    usual = _mean_size(ordinary, DATES_A_WEEK.get(replay.panel.grain, 7))
    return _at_least_one(replay.scales / usual)


@dataclass(frozen=True, eq=False)
class DevianceCap:
    """Caps a score at what chance does to small numbers: three orders where nine were expected is no outage.

    A cap is the size of a deviance residual (McCullagh and Nelder, 1989, "Generalized Linear Models"): Poisson for a
    count, binomial for a rate, and Tweedie with power 1.5 for a sum of a few sales. NaN means that it does not apply.
    """

    dispersion: Floats
    """For whole numbers, the variance as a share of the Poisson or binomial one. A steady count has less than 1."""
    sale_size: Floats
    """For a sum that is often zero, the usual size of the amounts that it adds up."""

    @classmethod
    def learn(cls, panel: Panel, expected: Floats, is_ordinary: Flags) -> Self:
        values, trials = panel.values, panel.denominators
        counts = values if panel.numerators is None else panel.numerators
        is_count = _always_so_far(counts == np.floor(counts), counts) & (count_before(counts < 0) < tuning.SIGNED_DATES)
        if trials is None:
            # Leaving zeros out changes little for a sum of a few sales, and keeps outages out of a large one.
            sizes = np.where(is_ordinary & (values != 0) & ~np.isnan(expected), values, np.nan)
            squares, bound = np.where(np.isnan(sizes), np.nan, (values - expected) ** 2), tuning.SQUARED_OUTLIER
            observed = _running_size(squares, tuning.COUNT_MEMORY, bound, bound, tuning.FIRST_VALUES)
            observed /= _robust_size(sizes, tuning.COUNT_MEMORY, tuning.OUTLIER)
        else:
            is_count &= _always_so_far(counts <= trials, counts)
            due = np.where(is_ordinary, expected * trials, np.nan)
            observed = _mean_size((counts - due) ** 2, tuning.COUNT_MEMORY)
            observed /= _mean_size(due * (1 - expected), tuning.COUNT_MEMORY)
        dispersion = np.fmin(tuning.DISPERSION_MARGIN * observed, 1).clip(min=tuning.LEAST_DISPERSION)
        # A busy shop that closes on Sundays and holidays has many zeros, but they say nothing about its size.
        zeros = _share(values == 0, is_ordinary & ~np.isnan(values), tuning.COUNT_MEMORY)
        is_intermittent = (zeros >= tuning.INTERMITTENT_ZEROS) & (trials is None)
        return cls(np.where(is_count, dispersion, np.nan), np.where(is_intermittent, observed / 2, np.nan))

    def cap(self, cells: Any, actual: Floats, due: Floats, trials: Floats | None, lead: Any) -> Floats:
        """The largest score for `actual` events where `due` were expected. A steady count strays more with `lead`."""
        deviance = _deviance(actual, due) + (0 if trials is None else _deviance(trials - actual, trials - due))
        tweedie = 2 * (_signed_root(actual) - _signed_root(due)) ** 2 / self.sale_size[cells]
        cap: Floats = np.sqrt(np.fmin(deviance / np.minimum(lead * self.dispersion[cells], 1), tweedie))
        return cap


def count_before(flags: Flags) -> Floats:
    """How many earlier dates are flagged."""
    counts: Floats = flags.cumsum(axis=1, dtype=float) - flags
    return counts


def history_before(flags: Flags, grain: Grain) -> Floats:
    """How many dates of history the earlier flagged dates amount to. A week of opening hours counts as a whole week."""
    if grain != "hour":
        return count_before(flags)
    elapsed = count_before(np.logical_or.accumulate(flags, axis=1))
    return np.minimum(elapsed, count_before(flags) / tuning.OPEN_SHARE)


def _robust_size(values: Floats, memory: int, outlier_counts_as: float | None = None) -> Floats:
    counts_as = outlier_counts_as or tuning.OUTLIER_COUNTS_AS
    return _running_size(values, memory, tuning.OUTLIER, counts_as, tuning.FIRST_VALUES)


def _share(flags: Flags, among: Flags, memory: int) -> Floats:
    return _mean_size(np.where(among, flags, np.nan), memory)


def _mean(values: Floats, memory: int) -> Floats:
    return _mean_size(np.maximum(values, 0), memory) - _mean_size(np.minimum(values, 0), memory)


def _mean_size(values: Floats, memory: int) -> Floats:
    return _running_size(values, memory, 0.0, 0.0, 0)


@kernel
def _running_size(values: Floats, memory: int, outlier: float, counts_as: float, first_values: int) -> Floats:
    """An exponentially weighted mean of absolute values over about `memory` known dates, or NaN before the first.

    After `first_values` dates, a value beyond `outlier` times the mean counts as `counts_as` times the mean.
    """
    sizes, first = np.zeros(values.shape), np.zeros(first_values)
    for row in range(values.shape[0]):
        size, seen = 0.0, 0
        for t in range(values.shape[1]):
            sizes[row, t] = size if seen else np.nan
            value = abs(values[row, t])
            if np.isfinite(value):
                if seen < first_values:
                    insert_sorted(first, seen, value)
                elif value > outlier * size > 0:
                    value = counts_as * size
                seen += 1
                size += (value - size) / min(seen, memory)
                if seen == first_values:  # An outlier may have been among them, so an upper quantile bounds the mean.
                    size = min(size, 2 * first[first_values * 2 // 3])
    return sizes


def _at_least_one(ratios: Floats) -> Floats:
    return np.where(np.isfinite(ratios) & (ratios > 1), ratios, 1.0)


def _deviance(actual: Floats, due: Floats) -> Floats:
    actual, due = np.maximum(actual, 0), np.maximum(due, tuning.LEAST_COUNT)
    return np.maximum(2 * (actual * np.log(np.maximum(actual, 1e-9) / due) - actual + due), 0)


def _signed_root(values: Floats) -> Floats:
    return np.copysign(np.sqrt(np.abs(values)), values)


def _always_so_far(holds: Flags, values: Floats) -> Flags:
    """Whether it has held for every known value up to and including each date."""
    return np.logical_and.accumulate(holds | np.isnan(values), axis=1)
