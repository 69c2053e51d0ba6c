"""Scores each value: its residual from a forecast, in standard deviations.

The jump test is a control chart on one-step residuals (Alwan and Roberts, 1988, "Time-series modeling for statistical
process control"). A forecast soon follows a slow leak, so the drift tests compare with older forecasts.

A `row` is a series and `t` a date's column. The forecast from `origin` is made from the dates before that column.
"""

from datetime import datetime
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daybreak.anomalies import noise, tuning
from daybreak.anomalies.assessment import Observation
from daybreak.anomalies.shortfall import NO_SHORTFALL, Shortfall
from daybreak.core.arrays import Flags, Floats, Integers, known
from daybreak.core.period import Grain
from daybreak.forecast.engine import MIN_HISTORY, Replay

LEADS: dict[Grain, int] = {grain: max(lead for _, lead in tests) for grain, tests in tuning.TESTS.items()}
"""How many dates ahead the replay must keep from each origin. A longer forecast is made when it is needed."""
_EVERY_CELL = np.s_[:, :]


def history_needed(grain: Grain) -> int:
    """How many values a series needs to alert, the one that alerts included."""
    return MIN_HISTORY[grain] + tuning.WARM_UP[grain] + 1


class _Trajectory(NamedTuple):
    """One series' dates from an origin on, against the forecast from that origin."""

    expected: list[float]
    residuals: list[float]
    scores: list[float]


class Scores:
    """Every test's score for every date at once, and single dates against any older forecast on request."""

    @np.errstate(all="ignore")
    def __init__(self, replay: Replay, shortfall: Shortfall = NO_SHORTFALL) -> None:
        self.replay, self.panel, self.shortfall = replay, replay.panel, shortfall
        values, expected, grain = self.panel.values, replay.past.expected, self.panel.grain
        self.tests = tuning.TESTS[grain]
        self.learnt_from = np.where(replay.mask, np.nan, values)
        """The values, with NaN on masked dates."""
        # Noise is not learnt from holidays, events, masked dates or closed dates.
        self._is_ordinary = ~replay.special & ~replay.mask & ((values != 0) | (expected != 0))
        self._scale = noise.LogScale.learn(self.learnt_from, expected, grain)
        self._counting = noise.DevianceCap.learn(self.panel, expected, self._is_ordinary)
        self._checked = noise.history_before(np.isfinite(values - expected), grain)
        self._trajectories: dict[tuple[int, int], _Trajectory] = {}
        self._forecasts: dict[tuple[int, int], Floats] = {}

        residuals = np.where(self._is_ordinary, self._scale.residuals(_EVERY_CELL, values, expected), np.nan)
        self._factors, self._occasions = noise.date_factors(replay, residuals), noise.occasion_factors(replay)
        volatility = noise.volatility(residuals / self._factors, grain)
        self._by_size = noise.size_factors(residuals / self._factors, np.abs(expected) + self._scale.offsets, grain)
        self._deviations = np.empty((len(self.tests), *values.shape), np.float32)
        self.by_test = np.empty((len(self.tests), *values.shape), np.float32)
        """(tests, segments, dates): each test's score, or NaN where it has none."""
        for test, (window, lead) in enumerate(self.tests):
            self._deviations[test], self.by_test[test] = self._run_test(window, lead, volatility)

    @property
    def can_alert(self) -> Flags:
        """(segments, dates): whether enough forecasts have been checked before each date."""
        return self._checked >= tuning.WARM_UP[self.panel.grain]

    @cached_property
    def dates(self) -> list[datetime]:
        return list(self.panel.dates.to_pydatetime())

    @cached_property
    def column_of(self) -> dict[datetime, int]:
        return {date: t for t, date in enumerate(self.dates)}

    def expected(self, row: int, origin: int, t: int) -> float:
        return self._trajectory(row, origin, t).expected[t - origin]

    def residual(self, row: int, origin: int, t: int) -> float:
        """On the log scale: -0.69 is about half of what was expected."""
        return self._trajectory(row, origin, t).residuals[t - origin]

    def score(self, row: int, origin: int, t: int) -> float:
        return self._trajectory(row, origin, t).scores[t - origin]

    def gap(self, row: int, origin: int, t: int) -> float:
        """Actual less expected, in units that compare across segments: for a ratio, those of its numerator."""
        weight = 1.0 if self.panel.denominators is None else self.panel.denominators[row, t]
        return float(weight * (self.panel.values[row, t] - self.expected(row, origin, t)))

    def changes(self, row: int, columns: Integers, lags: Integers) -> Floats:
        """(lags, columns): each date's change since so many dates before, on the residuals' scale, or NaN."""
        values, earlier = self.panel.values[row], columns - lags[:, None]
        changes = self._scale.residuals((row, columns[-1]), values[columns.clip(min=0)], values[earlier.clip(min=0)])
        return np.where(earlier >= 0, changes, np.nan)

    def deviation(self, row: int, t: int) -> float:
        """The standard deviation of a one-step residual."""
        return float(np.fmax(self._deviations[0, row, t], tuning.LEAST_DEVIATION))

    def observation(self, row: int, origin: int, t: int, *, with_bands: bool = True) -> Observation:
        """What a reader sees: the value as it was read, beside the engine's forecast and bands from `origin`."""
        value, past = self.panel.values[row, t], self.replay.past
        if self.shortfall.first_readings is not None and t == len(self.dates) - 1:
            value = self.shortfall.first_readings[row]
        if t == origin:
            forecast = [array[row, t] for array in (past.expected, past.lo_80, past.hi_80, past.lo_95, past.hi_95)]
        elif with_bands:
            forecast = self._forecast(row, origin, t)[:, t - origin].tolist()
        else:
            forecast = [self.expected(row, origin, t), None, None, None, None]
        expected, lo_80, hi_80, lo_95, hi_95 = map(known, forecast)
        return Observation(self.dates[t], known(value), expected, lo_95, hi_95, lo_80, hi_80)

    def _run_test(self, window: int, lead: int, volatility: Floats) -> tuple[Floats, Floats]:
        """The test's deviations, dated by their origin, and its scores."""
        values, trials, paths, grain = self.panel.values, self.panel.denominators, self.replay.paths, self.panel.grain
        weights = np.where(np.isnan(values), 0.0, 1.0 if trials is None else trials)
        weight, actual = _trailing_sum(weights, window), _trailing_sum(np.nan_to_num(values) * weights, window)
        forecasts = [_lagged(paths[:, :, lead - 1 - back], lead - 1) for back in range(window)]
        due = reduce(np.add, (_lagged(weights, back) * forecast for back, forecast in enumerate(forecasts)))
        residuals = self._scale.residuals(_EVERY_CELL, actual / weight, due / weight)

        plain, widened = (_root_mean_square(self._factors * each, window) for each in (1, self._occasions))
        ordinary = np.where(self._is_ordinary, residuals / widened, np.nan)
        by_size = noise.size_factors(ordinary, np.abs(due / weight) + self._scale.offsets, grain)
        deviations = volatility * noise.long_run_deviations(ordinary / by_size, lead, grain)
        factors = by_size * np.where(is_beyond_widening(residuals), plain, widened)
        deviation = noise.floored(factors * _lagged(deviations, lead - 1), grain)
        deviation[:, -1] = np.hypot(deviation[:, -1], self.shortfall.deviation / window)
        if window > 1:  # In a noisy series even a fall to nothing scores little, and it costs the most to overlook.
            has_collapsed = (actual < tuning.COLLAPSE * due) & ~self._scale.is_signed
            deviation = np.where(has_collapsed, deviation / tuning.COLLAPSE_WEIGHT, deviation)
        cap = self._counting.cap(_EVERY_CELL, actual, due, None if trials is None else weight, lead)

        is_warm = _lagged(self._checked, 2 * (lead - 1)) >= tuning.WARM_UP[grain]
        # A drift must still show on its last date. Otherwise the window only holds a spike that has passed.
        is_lasting = self._scale.residuals(_EVERY_CELL, values, forecasts[0]) / residuals >= tuning.LASTING_SHARE
        # The engine cannot forecast a holiday that it has never seen, so no sum that includes one has a score.
        is_known = (_trailing_sum(self.replay.unlearnt[None].astype(float), window) == 0) | (window == 1)
        if grain == "hour":  # The first hour after a weekend's closure is not a sum of 24.
            is_known = is_known & (_trailing_sum(np.sign(weights), window) > tuning.FEWEST_HOURS * window)
        return deviations, np.where(is_warm & is_lasting & is_known, _capped(residuals, deviation, cap), np.nan)

    def _forecast(self, row: int, origin: int, t: int) -> Floats:
        """(5, dates from `origin` to t or beyond): the engine's expected value, lo_80, hi_80, lo_95 and hi_95."""
        if (row, origin) not in self._forecasts or t - origin >= self._forecasts[row, origin].shape[1]:
            # Forecasting well past t saves doing it again on each later date.
            kept = self.replay.paths.shape[2]
            steps = min(kept if t - origin < kept else 4 * (t - origin), len(self.dates) - origin)
            self._forecasts[row, origin] = self.replay.bands_from(row, origin, steps)
        return self._forecasts[row, origin]

    def _trajectory(self, row: int, origin: int, t: int) -> _Trajectory:
        if (row, origin) not in self._trajectories or t - origin >= len(self._trajectories[row, origin].expected):
            self._trajectories[row, origin] = self._trace(row, origin, t)
        return self._trajectories[row, origin]

    @np.errstate(all="ignore")
    def _trace(self, row: int, origin: int, t: int) -> _Trajectory:
        expected = self.replay.paths[row, origin, : len(self.dates) - origin].astype(float)
        if t - origin >= len(expected):
            expected = np.append(expected, self._forecast(row, origin, t)[0, len(expected) :])
        expected[0] = self.replay.past.expected[row, origin]
        start: Any = (row, origin)
        cells = np.s_[row, origin : origin + len(expected)]
        values = self.panel.values[cells]
        trials = None if self.panel.denominators is None else self.panel.denominators[cells]
        residuals = self._scale.residuals(start, values, expected)
        # A test's deviation is that of a mean over its window. A single date also has the noise that averaging removed.
        tests, (windows, test_leads) = self._deviations[:, row, origin], np.transpose(self.tests)
        singles = np.fmax.accumulate(np.hypot(tests, tests[0] * np.sqrt(1 - 1 / windows)))
        leads = np.arange(1, len(expected) + 1)
        factors = self._factors[cells] * np.where(is_beyond_widening(residuals), 1, self._occasions[cells])
        deviations = noise.floored(
            np.interp(leads, test_leads, singles) * factors * self._by_size[cells], self.panel.grain
        )
        weight = 1 if trials is None else trials
        cap = self._counting.cap(start, values * weight, expected * weight, trials, leads)
        scores = _capped(residuals, deviations, cap)
        return _Trajectory(expected.tolist(), residuals.tolist(), scores.tolist())


def is_beyond_widening(residuals: Floats | float) -> Flags:
    """A move this large is scored as on an ordinary date. `occasions` decides whether a holiday accounts for it."""
    is_beyond: Flags = np.abs(residuals) > tuning.HOLIDAY_ALLOWANCE
    return is_beyond


def _root_mean_square(values: Floats, window: int) -> Floats:
    return np.sqrt(_trailing_sum(values**2, window) / window)


def _capped(residuals: Floats, deviations: Floats, cap: Floats) -> Floats:
    scores: Floats = np.sign(residuals) * np.fmin(np.abs(residuals) / deviations, cap)
    return scores


def _lagged(values: NDArray[np.floating], steps: int) -> Floats:
    """Each row moved `steps` dates later."""
    moved = np.full(values.shape, np.nan)
    moved[:, steps:] = values[:, : max(values.shape[1] - steps, 0)]
    return moved


def _trailing_sum(values: Floats, window: int) -> Floats:
    sums = values.astype(float)
    for back in range(1, window):
        sums[:, back:] += values[:, :-back]
    sums[:, : window - 1] = np.nan
    return sums
