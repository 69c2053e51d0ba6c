"""Forecasts of what drives the cohort model: new users, and each day's effect on returning users.

Both come from the default engine, and are then steadied. Campaigns end and good spells pass, and an error here is
carried into every later day of DAU, so each is drawn towards its long-run level as far as its own history supports.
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
from daybreak.growth.outlook import History, banded, deviations_of, row_of
from daybreak.growth.triangle import recency

_WEEK = 7
_FAST, _SLOW, _PROFILE = 7, 60, 90  # half-lives in days
_ORDINARY_MISS = 1.5  # in mean absolute misses; days that are further out count for less
_TESTED_DAYS = 500
_TESTED_LEADS = (14, 21, 28)
_REVERSIONS = np.linspace(-0.5, 1, 7)
_USUAL_REVERSION, _REVERSION_SPREAD = 0.7, 0.5
_REVERSION_DAYS = 4
_FADING = 1 / 3  # the reversion from which day effects are steadied in full


class Drivers(NamedTuple):
    new_users: Forecast
    day_effects: Forecast
    direct: Forecast
    """DAU, by the engine alone."""
    direct_returning: Floats
    """The engine's DAU less the engine's new users."""


def forecast_drivers(
    history: History, days: pd.DatetimeIndex, sizes: Floats, day_effects: Floats, steps: int
) -> Drivers:
    rows, calendar = [sizes, day_effects, history.dau[-len(days) :]], history.calendar
    plain = intake = returns = forecast_rows(days, rows, steps, replace(calendar, country=None, events=()))
    if calendar.country or calendar.events:
        intake = forecast_rows(days, rows[:1], steps, calendar.for_metric("new_users"))
        returns = forecast_rows(days, rows, steps, calendar.for_metric("dau"))

    def steadied(dated: Forecast, row: int, steady: Floats) -> Forecast:
        """The steady forecast knows no holidays or events, so it takes on the effect that they had on the engine's."""
        engine = row_of(dated, row, history.segment, steps)
        factors = divide(steady, plain.expected[row])
        expected = np.where(np.isnan(factors), np.nan_to_num(engine.expected[0]) + steady, engine.expected[0] * factors)
        return banded(engine, expected, deviations_of(engine) * np.nan_to_num(factors, nan=1), engine.models[0])

    # The first day stays the engine's, which is what that day will be judged against.
    pull = _reversion(sizes) * (1 - np.exp(-np.arange(steps) / _REVERSION_DAYS))
    effects = np.nan_to_num(plain.expected[1], nan=1)
    middle = np.median([effects, *(_level(day_effects, life, steps) for life in (_FAST, _SLOW))], axis=0)
    # Flat levels lag behind a lasting rise or decline, so they count only where past swings have faded.
    steadiness = min(_reversion(day_effects) / _FADING, 1)
    return Drivers(
        steadied(intake, 0, plain.expected[0] ** (1 - pull) * _level(sizes, _SLOW, steps) ** pull),
        steadied(returns, 1, effects + steadiness * (middle - effects)),
        row_of(returns, 2, history.segment, steps),
        (returns.expected[2] - intake.expected[0]).clip(min=0),
    )


def forecast_rows(days: pd.DatetimeIndex, rows: Sequence[Floats], steps: int, calendar: Calendar) -> Forecast:
    """The default engine's forecast of a few daily series, in one call."""
    from daybreak.forecast.engine import forecast

    names = tuple(Segment.of({"row": str(number)}) for number in range(len(rows)))
    return forecast(Panel(days, np.array(rows), names), steps, calendar)


def _weekdays(series: Floats) -> Floats:
    """Each day's weekday factor, with a mean of 1, for the series' days and one week more."""
    weekday = np.arange(len(series) + _WEEK) % _WEEK
    around = pd.Series(series).rolling(_WEEK, center=True).mean().to_numpy()
    weights = recency(len(series), _PROFILE) * np.isfinite(around)
    is_on = weekday[:-_WEEK] == np.arange(_WEEK)[:, None]
    own, usual = (is_on @ (np.nan_to_num(values) * weights) for values in (series, around))
    factors = np.nan_to_num(divide(own, usual), nan=1)
    profile: Floats = factors[weekday] / factors.mean()
    return profile


def _level(series: Floats, half_life: float, steps: int) -> Floats:
    """A flat forecast with the weekly cycle. Its level lies between a mean and a median, so spikes count little."""
    profile = _weekdays(series)
    values = divide(series, profile[:-_WEEK])
    weights = recency(len(series), half_life) * profile[:-_WEEK] * np.isfinite(values)
    if not weights.any():
        return np.ones(steps)
    values = np.nan_to_num(values)
    level = np.average(values, weights=weights)
    for _ in range(5):
        misses = np.abs(values - level)
        ordinary = _ORDINARY_MISS * np.average(misses, weights=weights) + 1e-12
        level = np.average(values, weights=weights / np.maximum(misses / ordinary, 1))
    return np.resize(level * profile[-_WEEK:], steps)


def _reversion(series: Floats) -> float:
    """How much of the way from its recent level back to its long-run level the series tends to go.

    Each candidate is weighted by how well it would have forecast the weeks gone by. Steady growth gives 0.
    """
    profile, values = pd.Series(_weekdays(series)[:-_WEEK]), pd.Series(series)
    fast, slow, weekly = (
        levels.to_numpy()[_WEEK:][-_TESTED_DAYS:]
        for levels in (
            *(values.ewm(halflife=life).mean() / profile.ewm(halflife=life).mean() for life in (_FAST, _SLOW)),
            values.rolling(_WEEK).mean(),
        )
    )
    candidates = slow * np.where(fast > 0, divide(fast, slow), 1) ** (1 - _REVERSIONS[:, None])
    errors = sum(np.nansum(np.abs(candidates[:, :-lead] - weekly[lead:]), axis=1) for lead in _TESTED_LEADS) + 1e-9
    weeks = max(len(weekly) - _TESTED_LEADS[1], 0) / _WEEK
    prior = np.exp(-0.5 * ((_REVERSIONS - _USUAL_REVERSION) / _REVERSION_SPREAD) ** 2)
    return max(float(np.average(_REVERSIONS, weights=prior * (np.min(errors) / errors) ** weeks)), 0)
