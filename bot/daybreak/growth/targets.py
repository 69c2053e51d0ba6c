"""Where a target stands, and for DAU what it would take."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from math import isnan

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, known
from daybreak.core.metric import Metric
from daybreak.core.target import Target
from daybreak.forecast.estimate import Total
from daybreak.growth import tuning
from daybreak.growth.findings import Persistence, TargetStatus
from daybreak.growth.outlook import Outlook
from daybreak.growth.triangle import WEEK

_LARGEST_LIFT = 2.0
_LARGEST_INTAKE = 1e12


def first_day_of(target: Target, metric: Metric, is_weekly_average: bool = False) -> date:
    """The first day that counts. A level metric's period is worth its last value."""
    if is_weekly_average:
        return target.last_day - timedelta(days=WEEK - 1)
    return target.last_day if target.first_day is None or metric.arithmetic.is_stock else target.first_day


def has_weekly_rhythm(days: Floats) -> bool:
    """Whether some weekdays are reliably above the week around them: an analysis of variance on the gaps' ranks."""
    values = pd.Series(days[-tuning.RHYTHM_DAYS :])
    gaps = (values - values.rolling(WEEK, center=True).mean()).dropna()
    if len(gaps) < 2 * WEEK or not gaps.abs().max() > 1e-9 * values.abs().max():
        return False
    ranks = (gaps / values.abs().max()).round(9).rank()
    usual = ranks.groupby(ranks.index % WEEK).transform("mean")
    between, within = ((usual - ranks.mean()) ** 2).sum(), ((ranks - usual) ** 2).sum()
    return bool(between / (WEEK - 1) > tuning.RHYTHM_F * within / (len(ranks) - WEEK))


def with_outcome(status: TargetStatus, total: Total, is_over: bool) -> TargetStatus:
    """Add the state, and the chance while it is open. `is_over` says that the deadline's date is in the data."""
    estimate, value = total.estimate, status.target.value
    status = replace(status, lost_dates=total.lost_dates, lost_amount=known(total.lost_amount))
    if isnan(estimate.expected):
        note = "There is no value for its dates." if is_over else "There is too little history for a forecast."
        return replace(status, state="unknown", note=note)
    # A ceiling is kept at exactly its value.
    bar = float(np.nextafter(value, np.inf)) if status.is_ceiling else value
    above = 1.0 if total.least >= bar else estimate.chance_above(bar)
    chance = 1 - above if status.is_ceiling else above
    if not is_over:
        return replace(status, expected=estimate.expected, lo_80=estimate.lo_80, hi_80=estimate.hi_80, chance=chance)
    # Lost dates may have been an outage, so their forecasts alone never carry a total over the line.
    if total.lost_amount > 0 and total.so_far < bar and above > tuning.DOUBTFUL_CHANCE:
        return replace(status, state="unknown", note="The result depends on data that was lost.")
    return replace(status, state="met" if chance > 0.5 else "missed")


def with_paces(status: TargetStatus, pace: float, start: float, dates_left: float) -> TargetStatus:
    """Add the paces that lead from `start` to the target and to the forecast, so that they agree with the chance."""
    if status.expected is None or not dates_left:
        return status
    needed, forecast = (known((end - start) / dates_left) for end in (status.target.value, status.expected))
    return replace(status, pace=known(pace), needed_pace=needed, forecast_pace=forecast)


def persistence(gap_now: float, gap_ahead: float) -> Persistence:
    """How much of an incident a forecast carries on. Both gaps are from the forecast made before it."""
    share = gap_ahead / gap_now if gap_now else 0
    if not share > tuning.FADING_SHARES[0]:
        return "ends"
    return "fades" if share < tuning.FADING_SHARES[1] else "lasts"


def with_levers(status: TargetStatus, outlook: Outlook, first_day: date, total: Total) -> TargetStatus:
    """Add the extra new users a day, and the retention lift, that each make a DAU target an even bet.

    Both apply to every cohort from the first day ahead.
    """
    target = status.target
    if status.expected is None or status.is_ceiling or status.expected >= target.value or not total.dates_ahead:
        return status
    counted = (outlook.dates.date >= first_day) & (outlook.dates.date <= target.last_day)
    shortfall = (target.value - status.expected) * total.dates_ahead / total.weight_ahead
    sizes = outlook.new_users.expected[0]

    def users(intake: Floats, lift: float = 0.0) -> float:
        return float(outlook.projection.parts(intake, lift).total[counted].sum())

    needed = users(sizes) + shortfall
    return replace(
        status,
        extra_new_users=_solve(lambda extra: users(sizes + extra) - needed, _LARGEST_INTAKE),
        retention_lift=_solve(lambda lift: users(sizes, lift) - needed, _LARGEST_LIFT),
    )


def _solve(surplus: Callable[[float], float], largest: float) -> float | None:
    """Where a rising, nearly straight function that is negative at 0 crosses zero, by false position."""
    low, high, below, above = 0.0, largest, surplus(0), surplus(largest)
    if above < 0:
        return None
    tolerance = -below * 1e-9
    for _ in range(100):
        guess = low - below * (high - low) / (above - below)
        if abs(value := surplus(guess)) <= tolerance:
            break
        if value < 0:
            low, below = guess, value
        else:
            high, above = guess, value
    return guess
