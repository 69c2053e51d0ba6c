"""Where a target stands, and for DAU what it would take."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from math import isnan

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.kinds import Arithmetic
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.core.target import Target
from daybreak.forecast.estimate import Estimate
from daybreak.growth.findings import TargetStatus
from daybreak.growth.outlook import Outlook

_PACE_DAYS = 28
_LARGEST_LIFT = 2.0
_LARGEST_INTAKE = 1e12


def first_day_of(target: Target, metric: Metric) -> date:
    """The first day that counts. A level metric's period is worth its last value."""
    return target.last_day if target.first_day is None or metric.arithmetic.is_stock else target.first_day


def arithmetic_of(metric: Metric) -> Arithmetic:
    """Over a target's period, a sum is added and any other metric is averaged."""
    return metric.arithmetic if metric.arithmetic.accumulates else metric.arithmetic.per_date


def target_status(target: Target, metric: Metric, panel: Panel, estimate: Estimate | None) -> TargetStatus:
    """`panel` is the target's one daily series, and `estimate` its outcome, or None once the deadline has passed."""
    is_period, is_ceiling = first_day_of(target, metric) < target.last_day, metric.good == "down"
    known = panel.before(target.last_day + pd.Timedelta(days=1))
    days_left = (target.last_day - panel.dates[-1].date()).days
    if is_period:
        current, pace, needed = _period_pace(target, metric, known.since(first_day_of(target, metric)))
    else:
        current, pace, needed = _level_pace(target, known, days_left)
    status = TargetStatus(
        target,
        "open",
        is_ceiling,
        is_average=is_period and not metric.arithmetic.accumulates,
        current=_number(current),
        progress=_number(current / target.value) if target.value else None,
    )
    if not estimate and isnan(current):
        return replace(status, state="unknown", note="There is no value for its dates.")
    if not estimate:
        is_met = current <= target.value if is_ceiling else current >= target.value
        return replace(status, state="met" if is_met else "missed")
    if isnan(estimate.expected):
        return replace(status, state="unknown", note="There is too little history for a forecast.")
    return replace(
        status,
        expected=estimate.expected,
        lo_80=estimate.lo_80,
        hi_80=estimate.hi_80,
        chance=_chance(estimate, target.value, is_ceiling),
        pace=_number(pace),
        needed_pace=_number(needed),
    )


def _chance(estimate: Estimate, value: float, is_ceiling: bool) -> float:
    return 1 - estimate.chance_above(float(np.nextafter(value, np.inf))) if is_ceiling else estimate.chance_above(value)


def _level_pace(target: Target, known: Panel, days_left: int) -> tuple[float, float, float]:
    """The latest value, and the change a day so far and needed. Paces use weekly means, which weekdays do not sway."""
    values = known.series(known.segments[0])
    if days_left <= 0:
        return values.get(pd.Timestamp(target.last_day), np.nan), np.nan, np.nan
    week, earlier = values.tail(7).mean(), values.shift(_PACE_DAYS).tail(7).mean()
    return values.ffill().iloc[-1], (week - earlier) / _PACE_DAYS, (target.value - week) / days_left


def _period_pace(target: Target, metric: Metric, so_far: Panel) -> tuple[float, float, float]:
    """The figure so far, and the amount a day so far and needed on the days left."""
    values, days = pd.Series(so_far.values[0]), (target.last_day - first_day_of(target, metric)).days + 1
    days_left = max((target.last_day - so_far.dates[-1].date()).days if len(values) else days, 1)
    if metric.arithmetic.accumulates:
        total = values.sum() if values.count() or not len(values) else np.nan
        return total, total / len(values) if len(values) else np.nan, (target.value - np.nan_to_num(total)) / days_left
    mean = arithmetic_of(metric).over_dates(so_far)[0]
    return mean, mean, (target.value * days - np.nan_to_num(mean) * (days - days_left)) / days_left


def with_levers(status: TargetStatus, outlook: Outlook) -> TargetStatus:
    """Add the extra new users a day, and the retention lift, that each make a DAU target an even bet.

    Both apply to every cohort from the first day ahead.
    """
    target = status.target
    if status.expected is None or status.is_ceiling or status.expected >= target.value:
        return status
    first_day = target.first_day or target.last_day
    counted = (outlook.dates.date >= first_day) & (outlook.dates.date <= target.last_day)
    shortfall = (target.value - status.expected) * ((target.last_day - first_day).days + 1)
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


def _number(value: float) -> float | None:
    return None if isnan(value) else float(value)
