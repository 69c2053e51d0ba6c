"""The cohort model: forecast new users, complete the triangle, forecast the old pool, and sum along the diagonals.

The fitted retention gives the users who would return on an ordinary day. A day's effect is the users who did return
over that number: 0.9 on a quiet Sunday. It takes in weekdays, holidays and slow drift, and is forecast as a series.

New users and day effects start from the default engine's forecast. An error in either is carried into every later day
of DAU, so new users are then drawn towards their long-run level (mean reversion), and day effects towards their level
and trend. The sum is combined with the engine's direct forecast of DAU. The log's own backtest sets each weight, so a
campaign's plateau fades and steady growth does not. In a series, NaN marks a day not to learn from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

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
from daybreak.growth.combination import (
    SHARES,
    Backtested,
    actual_paths,
    backtested_share,
    combined,
    engine_paths,
    errors_of,
    level_paths,
    trend_paths,
)
from daybreak.growth.outlook import SCORES, History, Outlook, Projection, banded, check_history, deviations_of, row_of
from daybreak.growth.retention import RetentionFit, fit_retention, project_pool
from daybreak.growth.textbook import TEXTBOOK, forecast_textbook
from daybreak.growth.triangle import (
    calendar_days,
    dau,
    delayed,
    from_day,
    known_sizes,
    left_censored_days,
    recent_ratio,
    returns_by_day,
    with_usual_ages,
)

MODEL = "cohort"
_REVERSIONS = (-0.5, -0.25, *SHARES)  # below 0, a series moves on away from its long-run level


@dataclass(frozen=True, eq=False)
class _Fit:
    """Returning users on an ordinary day, and how each real day differed."""

    cohorts: Cohorts
    """With NaN on the masked days."""
    retention: RetentionFit
    cells: Floats
    """(days, ages from 1)"""
    pool: Floats
    """(days + horizon,)"""
    ordinary: Floats
    """(days,) the sum of both."""
    day_effects: Floats


def forecast_cohorts(history: History, horizon: int) -> Outlook:
    check_history(history)
    everyone = with_usual_ages(history.cohorts)
    start = max(left_censored_days(history.masked(everyone)), len(everyone.days) - tuning.MAX_DAYS)
    cohorts = from_day(everyone, start)
    fit, reported = _fit(history.masked(cohorts), horizon), history.dau[-len(cohorts.days) :]
    # Far enough for the last cohort to reach the last age.
    steps, segment = max(horizon + cohorts.active.shape[1], tuning.BACKTEST_LEADS), history.segment
    intake, direct_intake = _forecast_new_users(history, fit.cohorts, steps)
    effects = _forecast_day_effects(history, fit, steps)
    known = np.where(history.ignored, np.nan, history.dau)
    engine = engine_paths(history.cohorts.days, known, segment, steps, history.calendar.for_metric("dau"))
    share = _direct_share(fit, intake.paths, effects.paths, errors_of(engine.paths, known))

    direct = row_of(engine.ahead, 0, segment, horizon)
    projection = _project(fit, cohorts, effects.ahead, reported, horizon)
    summed = projection.parts(intake.paths[-1, :horizon]).total
    # New users are combined as DAU is, so that a plan is compared with the number that the baseline rests on.
    new_users = banded(intake.ahead, *_between(intake.ahead, direct_intake, share), intake.ahead.models[0])
    new_users = row_of(new_users, 0, segment, horizon)
    expected, parts = summed + share * (direct.expected[0] - summed), projection.parts(new_users.expected[0])
    deviations = projection.deviations(new_users)
    deviations += tuning.DIRECT_BAND_WEIGHT * (deviations_of(direct) - deviations)
    # Quantiles of a count are whole numbers, unless the data itself holds fractions of users.
    middle, *edges = (expected + np.pad(deviations, ((1, 0), (0, 0)))).round(6 * (reported % 1 > 0).any())
    middle = np.maximum(middle, parts.new)
    deviations = np.sign(SCORES) * (np.sign(SCORES) * (edges - middle)).clip(min=0)
    like = replace(direct, failed=direct.failed | new_users.failed | effects.ahead.failed)
    return Outlook(history, projection, new_users, banded(like, middle, deviations, MODEL))


def _between(first: Forecast, second: Forecast, share: float) -> tuple[Floats, Floats]:
    """The expected values and deviations that lie `share` of the way from one forecast to the other."""
    middle, *edges = (1 - share) * np.vstack(first.arrays) + share * np.vstack(second.arrays)
    return middle, np.array(edges) - middle


def _fit(cohorts: Cohorts, horizon: int) -> _Fit:
    days, ages = cohorts.active.shape
    retention = fit_retention(cohorts)
    cells = cohorts.sizes[:, None] * retention.fitted_rates(ages)
    pool = project_pool(cohorts, delayed(np.pad(cells[:, -1], (0, horizon)), ages))
    ordinary = returns_by_day(cells[:, :-1]) + pool[:days]
    # Where almost nobody is expected, as on a launch's first days, actual over expected is noise and is left NaN.
    is_measurable = ordinary > min(0.01 * ordinary.mean(), 1)
    day_effects = divide(dau(cohorts) - cohorts.active[:, 0], ordinary * is_measurable)
    return _Fit(cohorts, retention, cells[:, :-1], pool, ordinary, day_effects)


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


def _next_rates(retention: RetentionFit, activation: float, effects: Floats, sizes: Floats) -> Floats:
    """(horizon, ages) retention of future cohorts. `activation` is the share who are active on their first day."""
    ages = max(len(sizes), len(retention.curve) + 1)
    rates = np.column_stack([np.ones(len(sizes)), retention.next_rates(sizes, ages - 1)])
    rates *= effects[calendar_days(rates).clip(max=len(effects) - 1)]
    rates[:, 0] = activation
    return rates.clip(max=1)


def _direct_share(fit: _Fit, intake: Floats, effects: Floats, direct_errors: Floats) -> float:
    """The direct forecast's weight, from both models' past errors.

    The cohort model's are rebuilt from its past paths for new users and day effects, with today's retention. That
    hindsight flatters it a little.
    """
    leads, sizes = tuning.BACKTEST_LEADS, known_sizes(fit.cohorts)
    extra_users, new = errors_of(intake, sizes), fit.cohorts.active[:, 0]
    rates = np.append(0, fit.retention.next_rates(fit.cohorts.sizes[-leads:].mean(keepdims=True), leads - 1))
    returns = np.triu(rates[np.abs(np.subtract.outer(np.arange(leads), np.arange(leads)))])  # (cohort, day)
    returning = effects[:, :leads] * (actual_paths(fit.ordinary) + np.nan_to_num(extra_users) @ returns)
    errors = recent_ratio(new, sizes) * extra_users + returning - actual_paths(dau(fit.cohorts) - new)
    gap = direct_errors[-len(errors) :] - errors
    return backtested_share(lambda share: errors + share * gap, SHARES, tuning.DIRECT_PRIOR)


COHORT_MODELS = {MODEL: forecast_cohorts, TEXTBOOK: forecast_textbook}


def outlook_by(model: str, history: History, horizon: int) -> Outlook:
    """For DAU, `default` is the cohort model. A named model forecasts the total, and the parts are scaled to it."""
    if model in ("default", *COHORT_MODELS):
        return COHORT_MODELS.get(model, forecast_cohorts)(history, horizon).with_closures()
    if model.lower().startswith(MODEL):
        raise InputError(f"There is no model '{model}'. {suggest(model, COHORT_MODELS)}")
    from daybreak.forecast.models import forecast_with

    panel = Panel(history.cohorts.days, history.dau[None], (history.segment,))
    total = forecast_with(model, panel, horizon, history.calendar.for_metric("dau"), history.ignored)
    return replace(forecast_cohorts(history, horizon), dau=total, total_model=model).with_closures()


def _forecast_new_users(history: History, cohorts: Cohorts, steps: int) -> tuple[Backtested, Forecast]:
    """With mean reversion, and the engine's own forecast."""
    sizes = known_sizes(cohorts)
    plain, dated = _plain_and_dated(history, "new_users", sizes, steps)
    ratios = np.nan_to_num(divide(level_paths(sizes, steps), plain.paths), nan=1).clip(min=1e-9)

    def reverted(share: float, leads: int = tuning.BACKTEST_LEADS) -> Floats:
        paths: Floats = plain.paths[:, :leads] * ratios[:, :leads] ** (share * _onset(tuning.REVERSION_DAYS, leads))
        return paths

    share = backtested_share(lambda share: errors_of(reverted(share), sizes), _REVERSIONS, tuning.REVERSION_PRIOR)
    return _with_calendar(reverted(share, steps), plain, dated), dated.ahead


def _forecast_day_effects(history: History, fit: _Fit, steps: int) -> Backtested:
    plain, dated = _plain_and_dated(history, "dau", fit.day_effects, steps)
    own = np.nan_to_num(plain.paths, nan=1)
    level, trend = level_paths(fit.day_effects, steps), trend_paths(fit.day_effects, steps)
    usual = combined(level, trend, fit.day_effects, tuning.TREND_PRIOR)
    usual = own + np.nan_to_num(usual - own) * _onset(tuning.SMOOTHING_DAYS, steps)
    return _with_calendar(combined(own, usual, fit.day_effects, tuning.SMOOTHING_PRIOR), plain, dated)


def _onset(days: float, steps: int) -> Floats:
    """Rises from 0 to 1, so that tomorrow's forecast is the one that the detector will judge tomorrow against."""
    return 1 - np.exp(-np.arange(steps) / days)


def _plain_and_dated(history: History, metric: str, series: Floats, steps: int) -> tuple[Backtested, Backtested]:
    """The engine's paths without holidays and events, and with those of `metric`."""
    run = partial(engine_paths, history.cohorts.days[-len(series) :], series, history.segment, steps)
    calendar = history.calendar.for_metric(metric)
    plain = run(replace(calendar, country=None, events=()))
    return plain, run(calendar) if calendar.country or calendar.events else plain


def _with_calendar(smoothed: Floats, plain: Backtested, dated: Backtested) -> Backtested:
    """`smoothed` times the effect of holidays and events: the engine's forecast with them over that without."""
    factors, ahead = divide(smoothed, plain.paths), dated.ahead
    paths = np.where(np.isnan(factors), np.nan_to_num(dated.paths) + smoothed, dated.paths * factors)
    deviations = deviations_of(ahead) * np.nan_to_num(factors[-1], nan=1)
    return Backtested(paths, banded(ahead, paths[-1], deviations, ahead.models[0]))


def forecast_rows(days: pd.DatetimeIndex, rows: Sequence[Floats], steps: int, calendar: Calendar) -> Forecast:
    """The default engine's forecast of a few daily series, in one call."""
    from daybreak.forecast.engine import forecast

    names = tuple(Segment.of({"row": str(number)}) for number in range(len(rows)))
    return forecast(Panel(days, np.array(rows), names), steps, calendar)
