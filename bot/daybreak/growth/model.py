"""The cohort model: forecast new users, complete the triangle, forecast the old pool, and sum along the diagonals.

The fitted retention gives the users who would return on an ordinary day. A day's effect is the users who did return
over that number: 0.9 on a quiet Sunday. It takes in weekdays, holidays and slow drift, and is forecast as a series.

New users and day effects start from the default engine's forecast. An error in either is carried into every later day
of DAU, so each is then drawn towards its long-run level (mean reversion), as far as its own backtest supports. A
campaign's plateau thus fades, and steady growth does not. In a series, NaN marks a day not to learn from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.cohorts import Cohorts
from daybreak.core.errors import InputError, suggest
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.growth import tuning
from daybreak.growth.outlook import SCORES, History, Outlook, Projection, banded, check_history, deviations_of, row_of
from daybreak.growth.retention import Retention, fit_retention, project_pool
from daybreak.growth.textbook import TEXTBOOK, forecast_textbook
from daybreak.growth.triangle import (
    WEEK,
    calendar_days,
    dau,
    delayed,
    from_day,
    known_sizes,
    left_censored_days,
    recency,
    recent_ratio,
    returns_by_day,
    with_usual_ages,
)

MODEL = "cohort"
_REVERSIONS = np.linspace(-0.5, 1, 7)  # the candidates; below 0, a series moves on away from its long-run level


@dataclass(frozen=True, eq=False)
class _Fit:
    """Returning users on an ordinary day, and how each real day differed."""

    cohorts: Cohorts
    """With NaN on the masked days."""
    retention: Retention
    cells: Floats
    """(days, ages from 1)"""
    pool: Floats
    """(days + horizon,)"""
    day_effects: Floats


def forecast_cohorts(history: History, horizon: int) -> Outlook:
    check_history(history)
    everyone = with_usual_ages(history.cohorts)
    start = max(left_censored_days(history.masked(everyone)), len(everyone.days) - tuning.MAX_DAYS)
    cohorts = from_day(everyone, start)
    fit, reported = _fit(history.masked(cohorts), horizon), history.dau[-len(cohorts.days) :]
    steps = horizon + cohorts.active.shape[1]  # far enough for the last cohort to reach the last age
    inputs = _forecast_inputs(history, fit, steps)
    projection = _project(fit, cohorts, inputs.day_effects, reported, horizon)

    new_users, direct = (row_of(ahead, 0, history.segment, horizon) for ahead in (inputs.new_users, inputs.direct))
    parts, share = projection.parts(new_users.expected[0]), _direct_share(fit)
    returning = (1 - share) * (parts.retained + parts.old) + share * inputs.direct_returning[:horizon]
    deviations = projection.deviations(new_users)
    deviations += tuning.DIRECT_BAND_WEIGHT * (deviations_of(direct) - deviations)
    # Quantiles of a count are whole numbers, unless the data itself holds fractions of users.
    middle, *edges = (parts.new + returning + np.pad(deviations, ((1, 0), (0, 0)))).round(6 * (reported % 1 > 0).any())
    middle = np.maximum(middle, parts.new)
    deviations = np.sign(SCORES) * (np.sign(SCORES) * (edges - middle)).clip(min=0)
    return Outlook(history, projection, new_users, banded(direct, middle, deviations, MODEL))


def _fit(cohorts: Cohorts, horizon: int) -> _Fit:
    days, ages = cohorts.active.shape
    retention = fit_retention(cohorts)
    cells = cohorts.sizes[:, None] * retention.fitted_rates(ages)
    pool = project_pool(cohorts, delayed(np.pad(cells[:, -1], (0, horizon)), ages))
    ordinary = returns_by_day(cells[:, :-1]) + pool[:days]
    # Where almost nobody is expected, as on a launch's first days, actual over expected is noise and is left NaN.
    is_measurable = ordinary > min(0.01 * ordinary.mean(), 1)
    day_effects = divide(dau(cohorts) - cohorts.active[:, 0], ordinary * is_measurable)
    return _Fit(cohorts, retention, cells[:, :-1], pool, day_effects)


def _project(fit: _Fit, actual: Cohorts, ahead: Forecast, reported: Floats, horizon: int) -> Projection:
    cohorts, days = fit.cohorts, len(fit.day_effects)
    effects, seen, new = ahead.expected[0], np.nan_to_num(fit.day_effects), cohorts.active[:, 0]
    returning = dau(cohorts) - new
    # One day effect serves both the cohorts and the old pool, so each is rescaled to its own recent actuals.
    young = effects * recent_ratio(returning - cohorts.old_active, returns_by_day(fit.cells) * seen)
    old = effects[:horizon] * recent_ratio(cohorts.old_active, fit.pool[:days] * seen)
    cells = fit.cells * young[(calendar_days(cohorts.active)[:, 1:] - days).clip(min=0)]
    expected = np.column_stack([new, np.minimum(cells, cohorts.sizes[:, None])])
    return Projection(
        MODEL,
        actual,
        completed=np.where(np.isnan(actual.active), expected, actual.active),
        old=fit.pool[days:] * old,
        rates=partial(_next_rates, fit.retention, recent_ratio(new, cohorts.sizes), young),
        spread=np.nan_to_num(divide(deviations_of(ahead), effects))[:, :horizon],
        reported_ratio=recent_ratio(reported - new, returning),
    )


def _next_rates(retention: Retention, activation: float, effects: Floats, sizes: Floats) -> Floats:
    """(horizon, ages) retention of future cohorts. `activation` is the share who are active on their first day."""
    ages = max(len(sizes), len(retention.curve) + 1)
    rates = np.column_stack([np.ones(len(sizes)), retention.next_rates(sizes, ages - 1)])
    rates *= effects[calendar_days(rates).clip(max=len(effects) - 1)]
    rates[:, 0] = activation
    return rates.clip(max=1)


def _direct_share(fit: _Fit) -> float:
    """The direct forecast's weight in the combination (Bates and Granger 1969): less, the more the cohorts explain.

    Each week is forecast naively by the week a fortnight before, once for returning users and once for day effects.
    If day effects are no easier to forecast, the cohorts explain nothing, and the weight is at its most.
    """
    weekly = pd.DataFrame({"effects": fit.day_effects, "returning": dau(fit.cohorts) - fit.cohorts.active[:, 0]})
    weekly = weekly.tail(tuning.BLEND_BACKTEST_DAYS).rolling(7, min_periods=4).mean()
    errors = ((weekly - weekly.shift(14)).abs() / (weekly + weekly.shift(14))).mean()
    unexplained = float(errors["effects"] / errors["returning"]) if (errors > 1e-9).all() else 0.0
    return tuning.MOST_DIRECT_WEIGHT * min(unexplained, 1) ** tuning.BLEND_POWER


COHORT_MODELS = {MODEL: forecast_cohorts, TEXTBOOK: forecast_textbook}


def outlook_by(model: str, history: History, horizon: int) -> Outlook:
    """For DAU, `default` is the cohort model. A named model forecasts the total, and the parts are scaled to it."""
    if model in ("default", *COHORT_MODELS):
        return COHORT_MODELS.get(model, forecast_cohorts)(history, horizon)
    if model.lower().startswith(MODEL):
        raise InputError(f"There is no model '{model}'. {suggest(model, COHORT_MODELS)}")
    from daybreak.forecast.models import forecast_with

    panel = Panel(history.cohorts.days, history.dau[None], (history.segment,))
    total = forecast_with(model, panel, horizon, history.calendar.for_metric("dau"), history.ignored)
    return replace(forecast_cohorts(history, horizon), dau=total, total_model=model)


class _Inputs(NamedTuple):
    new_users: Forecast
    day_effects: Forecast
    direct: Forecast
    """DAU, by the engine alone."""
    direct_returning: Floats
    """The engine's DAU less the engine's new users."""


def _forecast_inputs(history: History, fit: _Fit, steps: int) -> _Inputs:
    days, sizes, day_effects = fit.cohorts.days, known_sizes(fit.cohorts), fit.day_effects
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
    return _Inputs(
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
