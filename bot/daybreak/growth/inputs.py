"""Forecasts of the cohort model's two inputs: new users, and each day's effect on returning users.

Both start from the default engine. An error in either is carried into every later day of DAU, so each is then drawn
towards its long-run level (mean reversion), as far as its own backtest supports. A campaign's plateau thus fades, and
steady growth does not. NaN marks a day not to learn from.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.growth import tuning
from daybreak.growth.outlook import History, banded, deviations_of, row_of
from daybreak.growth.triangle import WEEK, recency

_REVERSIONS = np.linspace(-0.5, 1, 7)  # the candidates; below 0, a series moves on away from its long-run level


class Inputs(NamedTuple):
    new_users: Forecast
    day_effects: Forecast
    direct: Forecast
    """DAU, by the engine alone."""
    direct_returning: Floats
    """The engine's DAU less the engine's new users."""


def forecast_inputs(history: History, days: pd.DatetimeIndex, sizes: Floats, day_effects: Floats, steps: int) -> Inputs:
    known_dau = np.where(history.ignored, np.nan, history.dau)[-len(days) :]
    rows, calendar = [sizes, day_effects, known_dau], history.calendar
    plain = intake = returns = forecast_rows(days, rows, steps, replace(calendar, country=None, events=()))
    if calendar.country or calendar.events:
        intake = forecast_rows(days, rows[:1], steps, calendar.for_metric("new_users"))
        returns = forecast_rows(days, rows, steps, calendar.for_metric("dau"))

    def with_calendar(dated: Forecast, row: int, smoothed: Floats) -> Forecast:
        """`smoothed` times the effect of holidays and events: the engine's forecast with them over that without."""
        engine = row_of(dated, row, history.segment, steps)
        factors, own = divide(smoothed, plain.expected[row]), engine.expected[0]
        expected = np.where(np.isnan(factors), np.nan_to_num(own) + smoothed, own * factors)
        return banded(engine, expected, deviations_of(engine) * np.nan_to_num(factors, nan=1), engine.models[0])

    # Reversion starts at 0, so that tomorrow's forecast is the one that the detector will judge tomorrow against.
    pull = _reversion(sizes) * (1 - np.exp(-np.arange(steps) / tuning.REVERSION_DAYS))
    effects = np.nan_to_num(plain.expected[1], nan=1)
    fast, slow = (_level(day_effects, life, steps) for life in (tuning.FAST_HALF_LIFE, tuning.SLOW_HALF_LIFE))
    middle = np.median([effects, fast, slow], axis=0)
    # Flat levels lag behind a lasting rise or decline, so they count only as far as day effects have reverted before.
    smoothing = min(_reversion(day_effects) / tuning.FULL_SMOOTHING_REVERSION, 1)
    return Inputs(
        with_calendar(intake, 0, plain.expected[0] ** (1 - pull) * _level(sizes, tuning.SLOW_HALF_LIFE, steps) ** pull),
        with_calendar(returns, 1, effects + smoothing * (middle - effects)),
        row_of(returns, 2, history.segment, steps),
        (returns.expected[2] - intake.expected[0]).clip(min=0),
    )


def forecast_rows(days: pd.DatetimeIndex, rows: Sequence[Floats], steps: int, calendar: Calendar) -> Forecast:
    """The default engine's forecast of a few daily series, in one call."""
    from daybreak.forecast.engine import forecast

    names = tuple(Segment.of({"row": str(number)}) for number in range(len(rows)))
    return forecast(Panel(days, np.array(rows), names), steps, calendar)


def _weekly_profile(series: Floats) -> Floats:
    """Each day's weekday factor, with a mean of 1, for the series' days and one week more."""
    weekday = np.arange(len(series) + WEEK) % WEEK
    around = pd.Series(series).rolling(WEEK, center=True).mean().to_numpy()
    weights = recency(len(series), tuning.WEEKDAY_HALF_LIFE) * np.isfinite(around)
    is_on = weekday[:-WEEK] == np.arange(WEEK)[:, None]
    own, usual = (is_on @ (np.nan_to_num(values) * weights) for values in (series, around))
    factors = np.nan_to_num(divide(own, usual), nan=1)
    profile: Floats = factors[weekday] / factors.mean()
    return profile


def _level(series: Floats, half_life: float, steps: int) -> Floats:
    """A flat forecast with the weekly cycle. Its level is an M-estimate (Huber 1964), so spikes count little."""
    profile = _weekly_profile(series)
    values = divide(series, profile[:-WEEK])
    weights = recency(len(series), half_life) * profile[:-WEEK] * np.isfinite(values)
    if not weights.any():
        return np.ones(steps)
    values = np.nan_to_num(values)
    level = np.average(values, weights=weights)
    for _ in range(5):
        residuals = np.abs(values - level)
        threshold = tuning.HUBER_THRESHOLD * np.average(residuals, weights=weights) + 1e-12
        level = np.average(values, weights=weights / np.maximum(residuals / threshold, 1))
    return np.resize(level * profile[-WEEK:], steps)


def _reversion(series: Floats) -> float:
    """The share of the way from its recent level back to its long-run level that the series goes within weeks.

    Each candidate is weighted by how well it would have forecast the weeks gone by. Steady growth gives 0.
    """
    profile, values = pd.Series(_weekly_profile(series)[:-WEEK]), pd.Series(series)

    def level(half_life: float) -> pd.Series:
        return values.ewm(halflife=half_life).mean() / profile.ewm(halflife=half_life).mean()

    levels = level(tuning.FAST_HALF_LIFE), level(tuning.SLOW_HALF_LIFE), values.rolling(WEEK).mean()
    fast, slow, weekly = (each.to_numpy()[WEEK:][-tuning.REVERSION_BACKTEST_DAYS :] for each in levels)
    candidates = slow * np.where(fast > 0, divide(fast, slow), 1) ** (1 - _REVERSIONS[:, None])
    residuals = (candidates[:, :-lead] - weekly[lead:] for lead in tuning.REVERSION_LEADS)
    errors = sum(np.nansum(np.abs(each), axis=1) for each in residuals) + 1e-9
    weeks = max(len(weekly) - tuning.REVERSION_LEADS[1], 0) / WEEK
    prior_mean, prior_sd = tuning.REVERSION_PRIOR
    prior = np.exp(-0.5 * ((_REVERSIONS - prior_mean) / prior_sd) ** 2)
    return max(float(np.average(_REVERSIONS, weights=prior * (np.min(errors) / errors) ** weeks)), 0)
