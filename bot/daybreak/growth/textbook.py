"""The textbook cohort method, `cohort-ets`: one Holt-Winters fit for new users, each age and the old pool's rate."""

import warnings
from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.panel import Panel, dates_after
from daybreak.core.threads import one_thread
from daybreak.growth import tuning
from daybreak.growth.outlook import SCORES, History, Outlook, Projection, banded, check_history
from daybreak.growth.triangle import (
    WEEK,
    calendar_days,
    dau,
    delayed,
    fill_by_weekday,
    recent_ratio,
    returns_by_day,
    with_usual_ages,
)

TEXTBOOK = "cohort-ets"


class _Smoothed(NamedTuple):
    ahead: Floats
    errors: Floats
    """The standard error at each step ahead."""


def forecast_textbook(history: History, horizon: int) -> Outlook:
    """Future cohorts return at each age's forecast rate, and past the last age at the old pool's."""
    check_history(history)
    cohorts, mask = with_usual_ages(history.cohorts), history.ignored
    days, ages = cohorts.active.shape
    intake = _holt_winters(cohorts.sizes, mask, horizon)
    old_rate = _holt_winters(divide(cohorts.old_active, cohorts.old_sizes), mask, horizon)

    rates = np.pad(divide(cohorts.active, cohorts.sizes[:, None]), ((0, horizon), (0, 0)))
    errors = np.zeros_like(rates)
    for age in range(ages):
        seen = max(days - age, 0)
        rates[seen:, age], errors[seen:, age] = _holt_winters(rates[:seen, age], mask[age:], len(rates) - seen)
    rates = np.nan_to_num(rates).clip(0, 1)
    coming = np.zeros((horizon, max(horizon, ages)))
    coming[:] = old_rate.ahead.clip(0, 1)[calendar_days(coming).clip(max=horizon - 1)]
    coming[:, :ages] = rates[days:]

    pool = cohorts.old_sizes[-1] + np.cumsum(delayed(np.pad(cohorts.sizes, (0, horizon)), ages)[days:])
    sizes, old = np.concatenate([cohorts.sizes, intake.ahead])[:, None], pool * old_rate.ahead.clip(0, 1)
    # The method treats every age on its own, so their variances add.
    error = np.sqrt(returns_by_day((sizes * errors)[:, 1:] ** 2)[days:] + (pool * old_rate.errors) ** 2)
    returning = returns_by_day((sizes * rates)[:, 1:])[days:] + old
    new = cohorts.active[:, 0]
    projection = Projection(
        TEXTBOOK,
        cohorts,
        completed=(sizes * rates)[:days],
        old=old,
        rates=lambda _: coming.copy(),
        spread=SCORES * np.nan_to_num(divide(error, returning)),
        reported_ratio=recent_ratio(history.dau - new, dau(history.masked(cohorts)) - new),
    )
    dates = dates_after(cohorts.days[-1], horizon, "day")
    like = Panel(dates, intake.ahead[None], (history.segment,))
    new_users = banded(like, intake.ahead, SCORES * intake.errors, TEXTBOOK)
    total = banded(new_users, projection.parts(intake.ahead).total, projection.deviations(new_users), TEXTBOOK)
    return Outlook(history, projection, new_users, total)


def _holt_winters(series: Floats, mask: Flags, steps: int) -> _Smoothed:
    """Additive, weekly and with a damped trend (Gardner and McKenzie 1985). Short or flat series keep their mean."""
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    values = fill_by_weekday(series, mask)[-tuning.TEXTBOOK_DAYS :]
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return _Smoothed(np.zeros(steps), np.zeros(steps))
    if len(known) < 2 * WEEK or not np.ptp(values[known]):
        return _Smoothed(np.full(steps, values[known].mean()), np.full(steps, values[known].std()))
    filled = np.interp(np.arange(known[0], len(values)), known, values[known])
    # On matrices this small, the linear algebra library's threads only wait for each other.
    with warnings.catch_warnings(action="ignore"), one_thread("statsmodels.tsa.holtwinters"):
        fit = ExponentialSmoothing(filled, trend="add", damped_trend=True, seasonal="add", seasonal_periods=WEEK).fit()
    errors = np.sqrt(fit.sse / len(filled) * (1 + np.arange(steps) * fit.params["smoothing_level"] ** 2))
    return _Smoothed(fit.forecast(steps).clip(min=0), errors)
