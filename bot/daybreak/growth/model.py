"""The cohort model: forecast new users, complete the triangle, forecast the old pool, and sum along the diagonals.

The fitted retention says how many users would return on an ordinary day. Those who did, over that number, are the
day's effect: weekends, holidays, outages and slow drift. The default engine forecasts it, as it does new users.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.growth.outlook import History, Outlook, Projection, banded, deviations_of, row_of
from daybreak.growth.pool import project_pool
from daybreak.growth.retention import Retention, fit_retention, returns_by_day
from daybreak.growth.triangle import calendar_days, dau, delayed, from_day, unsure_days, with_usual_ages

MODEL = "cohort"
MIN_DAYS = 14
_MAX_DAYS = 1100  # three years, enough for the engine to see a yearly cycle
_DIRECT_SHARE = 0.25
_RECENT_HALF_LIFE = 28


def check_history(history: History) -> None:
    if (days := len(history.dau)) < MIN_DAYS:
        raise TooLittleHistory(f"A cohort forecast needs {MIN_DAYS} days of history, and there are {days}.")


def forecast_cohorts(history: History, horizon: int) -> Outlook:
    check_history(history)
    cohorts = with_usual_ages(history.cohorts)
    cohorts = from_day(cohorts, max(unsure_days(cohorts), len(cohorts.days) - _MAX_DAYS))
    days, ages = cohorts.active.shape
    retention = fit_retention(cohorts)
    steps = horizon + ages  # far enough for the last cohort to reach the last age

    ordinary = cohorts.sizes[:, None] * retention.fitted_rates(ages)
    young = returns_by_day(ordinary[:, :-1])
    pool = project_pool(cohorts, delayed(np.pad(ordinary[:, -1], (0, horizon)), ages))
    returning = dau(cohorts) - cohorts.active[:, 0]
    usual = young + pool[:days]
    day_effects = divide(returning, np.where(usual > 0.01 * usual.mean(), usual, 0))

    reported = history.dau[-days:]
    intake = forecast_rows(cohorts.days, [cohorts.sizes], horizon, history.calendar.for_metric("new_users"))
    ahead = forecast_rows(cohorts.days, [reported, day_effects], steps, history.calendar.for_metric("dau"))
    effects = np.nan_to_num(ahead.expected[1], nan=1)
    # The day effect is shared with the old pool, so it is put on the scale of the young cohorts' own.
    scale = recent_ratio(returning - cohorts.old_active, young * np.nan_to_num(day_effects))
    future_days = (calendar_days(cohorts.active)[:, 1:] - days).clip(min=0)
    expected = np.minimum(ordinary[:, :-1] * scale * effects[future_days], cohorts.sizes[:, None])
    activation = recent_ratio(cohorts.active[:, 0], cohorts.sizes)

    projection = Projection(
        MODEL,
        cohorts,
        completed=np.where(np.isnan(cohorts.active), np.column_stack([cohorts.sizes, expected]), cohorts.active),
        old=pool[days:]
        * effects[:horizon]
        * recent_ratio(cohorts.old_active, pool[:days] * np.nan_to_num(day_effects)),
        rates=lambda sizes: _next_rates(retention, sizes, activation, scale * effects),
        spread=np.nan_to_num(divide(deviations_of(ahead, 1), effects))[:, :horizon],
        visits=recent_ratio(reported - cohorts.active[:, 0], returning),
    )
    new_users = row_of(intake, 0, history.segment, horizon)
    return Outlook(
        history, projection, new_users, _blend(projection, new_users, row_of(ahead, 0, history.segment, horizon))
    )


def scaled_to(outlook: Outlook, total: Forecast) -> Outlook:
    """The same cohorts under another DAU forecast, such as the one that a report shows."""
    segment = outlook.history.segment
    return replace(outlook, dau=row_of(total, total.segments.index(segment), segment, len(outlook.dates)))


def forecast_rows(days: pd.DatetimeIndex, rows: Sequence[Floats], steps: int, calendar: Calendar) -> Forecast:
    """The default engine's forecast of a few daily series, in one call."""
    from daybreak.forecast.engine import forecast

    names = tuple(Segment.of({"row": str(number)}) for number in range(len(rows)))
    return forecast(Panel(days, np.array(rows), names), steps, calendar)


def _next_rates(retention: Retention, sizes: Floats, activation: float, effects: Floats) -> Floats:
    ages = max(len(sizes), len(retention.curve) + 1)
    rates = np.column_stack([np.ones(len(sizes)), retention.next_rates(sizes, ages - 1)])
    rates *= effects[calendar_days(rates).clip(max=len(effects) - 1)]
    rates[:, 0] = activation
    return rates.clip(max=1)


def recent_ratio(numerators: Floats, denominators: Floats) -> float:
    weights = 0.5 ** (np.arange(len(numerators))[::-1] / _RECENT_HALF_LIFE)
    total = float(denominators @ weights)
    return max(float(numerators @ weights) / total, 0) if total > 0 else 1.0


def _blend(projection: Projection, new_users: Forecast, direct: Forecast) -> Forecast:
    parts = projection.parts(new_users.expected[0])
    expected = (1 - _DIRECT_SHARE) * parts.total + _DIRECT_SHARE * direct.expected[0]
    deviations = (projection.deviations(new_users) + deviations_of(direct)) / 2
    return banded(direct, np.maximum(expected, parts.new), deviations, MODEL)
