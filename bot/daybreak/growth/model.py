"""The cohort model: forecast new users, complete the triangle, forecast the old pool, and sum along the diagonals.

The fitted retention says how many users would return on an ordinary day. Those who did, over that number, are the
day's effect: weekends, holidays, outages and slow drift. It is forecast as a series, as new users are.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, divide
from daybreak.core.cohorts import Cohorts
from daybreak.core.errors import InputError, suggest
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.growth.inputs import forecast_drivers
from daybreak.growth.outlook import SCORES, History, Outlook, Projection, banded, check_history, deviations_of, row_of
from daybreak.growth.retention import Retention, fit_retention, project_pool, returns_by_day
from daybreak.growth.textbook import TEXTBOOK, forecast_textbook
from daybreak.growth.triangle import (
    calendar_days,
    dau,
    delayed,
    from_day,
    left_censored_days,
    recent_ratio,
    with_usual_ages,
)

MODEL = "cohort"
_MAX_DAYS = 1100  # three years, enough for the engine to see a yearly cycle
_BLEND_DAYS = 400
_MOST_DIRECT = 0.5


@dataclass(frozen=True, eq=False)
class _Fit:
    """Returning users on an ordinary day, and how each real day differed."""

    cohorts: Cohorts
    retention: Retention
    cells: Floats
    """(days, ages from 1)"""
    pool: Floats
    """(days + horizon,)"""
    day_effects: Floats


def forecast_cohorts(history: History, horizon: int) -> Outlook:
    check_history(history)
    fit = _fit(history.cohorts, horizon)
    cohorts, reported = fit.cohorts, history.dau[-len(fit.day_effects) :]
    steps = horizon + cohorts.active.shape[1]  # far enough for the last cohort to reach the last age
    drivers = forecast_drivers(history, cohorts.days, cohorts.sizes, fit.day_effects, steps)
    projection = _project(fit, drivers.day_effects, reported, horizon)

    new_users, direct = (row_of(ahead, 0, history.segment, horizon) for ahead in (drivers.new_users, drivers.direct))
    parts, share = projection.parts(new_users.expected[0]), _direct_share(fit)
    returning = (1 - share) * (parts.retained + parts.old) + share * drivers.direct_returning[:horizon]
    deviations = (projection.deviations(new_users) + deviations_of(direct)) / 2
    # Quantiles of a count are whole numbers, unless the data itself holds fractions of users.
    middle, *edges = (parts.new + returning + np.pad(deviations, ((1, 0), (0, 0)))).round(6 * (reported % 1).any())
    middle = np.maximum(middle, parts.new)
    deviations = np.sign(SCORES) * (np.sign(SCORES) * (edges - middle)).clip(min=0)
    return Outlook(history, projection, new_users, banded(direct, middle, deviations, MODEL))


def _fit(everyone: Cohorts, horizon: int) -> _Fit:
    everyone = with_usual_ages(everyone)
    cohorts = from_day(everyone, max(left_censored_days(everyone), len(everyone.days) - _MAX_DAYS))
    days, ages = cohorts.active.shape
    retention = fit_retention(cohorts)
    cells = cohorts.sizes[:, None] * retention.fitted_rates(ages)
    pool = project_pool(cohorts, delayed(np.pad(cells[:, -1], (0, horizon)), ages))
    ordinary = returns_by_day(cells[:, :-1]) + pool[:days]
    # A day on which next to nobody could have returned says nothing about days.
    is_telling = ordinary > min(0.01 * ordinary.mean(), 1)
    day_effects = divide(dau(cohorts) - cohorts.active[:, 0], ordinary * is_telling)
    return _Fit(cohorts, retention, cells[:, :-1], pool, day_effects)


def _project(fit: _Fit, ahead: Forecast, reported: Floats, horizon: int) -> Projection:
    cohorts, days = fit.cohorts, len(fit.day_effects)
    effects, seen, new = ahead.expected[0], np.nan_to_num(fit.day_effects), cohorts.active[:, 0]
    returning = dau(cohorts) - new
    # The cohorts and the old pool share the day effect, so each is put back on its own recent scale.
    young = effects * recent_ratio(returning - cohorts.old_active, returns_by_day(fit.cells) * seen)
    old = effects[:horizon] * recent_ratio(cohorts.old_active, fit.pool[:days] * seen)
    cells = fit.cells * young[(calendar_days(cohorts.active)[:, 1:] - days).clip(min=0)]
    expected = np.column_stack([new, np.minimum(cells, cohorts.sizes[:, None])])
    return Projection(
        MODEL,
        cohorts,
        completed=np.where(np.isnan(cohorts.active), expected, cohorts.active),
        old=fit.pool[days:] * old,
        rates=partial(_next_rates, fit.retention, recent_ratio(new, cohorts.sizes), young),
        spread=np.nan_to_num(divide(deviations_of(ahead), effects))[:, :horizon],
        visits=recent_ratio(reported - new, returning),
    )


def _next_rates(retention: Retention, activation: float, effects: Floats, sizes: Floats) -> Floats:
    ages = max(len(sizes), len(retention.curve) + 1)
    rates = np.column_stack([np.ones(len(sizes)), retention.next_rates(sizes, ages - 1)])
    rates *= effects[calendar_days(rates).clip(max=len(effects) - 1)]
    rates[:, 0] = activation
    return rates.clip(max=1)


def _direct_share(fit: _Fit) -> float:
    """The direct forecast's weight: from a half, where cohorts explain none of the past's changes, down to 0.

    It compares two backtests of "a week will be like the one a fortnight before": one of returning users, and one of
    the day effects that are left once the cohorts have been allowed for.
    """
    weekly = pd.DataFrame({"left": fit.day_effects, "all": dau(fit.cohorts) - fit.cohorts.active[:, 0]})
    weekly = weekly.tail(_BLEND_DAYS).rolling(7, min_periods=4).mean()
    errors = ((weekly - weekly.shift(14)).abs() / (weekly + weekly.shift(14))).mean()
    return (
        _MOST_DIRECT * min(float(errors["left"] / errors["all"]), 1) ** 4
        if errors["left"] > 1e-9 < errors["all"]
        else 0.0
    )


COHORT_MODELS = {MODEL: forecast_cohorts, TEXTBOOK: forecast_textbook}


def outlook_by(model: str, history: History, horizon: int) -> Outlook:
    """For DAU, `default` is the cohort model. A named model forecasts the total, and the parts are scaled to it."""
    if model in ("default", *COHORT_MODELS):
        return COHORT_MODELS.get(model, forecast_cohorts)(history, horizon)
    if model.lower().startswith(MODEL):
        raise InputError(f"There is no model '{model}'. {suggest(model, COHORT_MODELS)}")
    from daybreak.forecast.models import forecast_with

    panel = Panel(history.cohorts.days, history.dau[None], (history.segment,))
    total = forecast_with(model, panel, horizon, history.calendar.for_metric("dau"))
    return replace(forecast_cohorts(history, horizon), dau=total, total_model=model)
