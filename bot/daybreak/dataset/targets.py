"""Where each target stands on a Dataset."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from daybreak.anomalies.incident import Incident
from daybreak.config.sources import Limits
from daybreak.core.arrays import known
from daybreak.core.errors import InputError
from daybreak.core.forecast import Forecast
from daybreak.core.panel import FREQUENCIES
from daybreak.core.period import midnight
from daybreak.core.target import Target
from daybreak.dataset.model import Dataset
from daybreak.dataset.series import MetricSeries
from daybreak.dataset.states import DateState
from daybreak.forecast.estimate import Estimate, Total
from daybreak.forecast.models import DEFAULT
from daybreak.growth import tuning
from daybreak.growth.findings import Persistence, TargetStatus
from daybreak.growth.targets import first_day_of, has_weekly_rhythm, persistence, with_levers, with_outcome, with_paces
from daybreak.growth.triangle import WEEK

_FURTHEST_DAYS = Limits().max_horizon


def judge_targets(dataset: Dataset, targets: Iterable[Target]) -> tuple[TargetStatus, ...]:
    """One status for each target. One that cannot be judged says why, and does not hold back the others."""
    statuses, daily = [], dataset.rolled_up("day")
    for target in targets:
        try:
            statuses.append(_judge(daily, target))
        except InputError as error:
            statuses.append(TargetStatus(target, "unknown", note=str(error)))
    return tuple(statuses)


def _judge(dataset: Dataset, target: Target) -> TargetStatus:
    series = _series_of(dataset, target)
    metric, panel, end = series.metric, series.panel, midnight(target.last_day) + timedelta(days=1)
    dates = pd.date_range(panel.dates[0], end, freq=FREQUENCIES[panel.grain], inclusive="left")
    steps, is_period = len(dates) - len(panel.dates), target.first_day is not None and not metric.arithmetic.is_stock
    status = TargetStatus(
        target,
        "open",
        is_ceiling=metric.good == "down",
        is_average=is_period and not metric.arithmetic.accumulates,
        is_weekly_average=not is_period and len(dates) >= WEEK and _has_rhythm(series.before(end)),
        is_level=not is_period,
        grain=panel.grain,
    )
    first_day = first_day_of(target, metric, status.is_weekly_average)
    start, arithmetic = midnight(first_day), metric.arithmetic if is_period else metric.arithmetic.per_date
    if status.is_average:
        arithmetic = arithmetic.per_date

    ahead = series.forecast(steps) if steps > 0 else None
    (total,) = series.outcomes(ahead, start, end, arithmetic)
    if ahead is None and arithmetic is metric.arithmetic and panel.grain == "day" and not total.lost_dates:
        total = _as_reported(total, series.actual(start, end))
    status = with_outcome(status, total, is_over=ahead is None)
    status = _period(status, series, total, start, end) if is_period else _level(status, series, total, steps)
    if status.current is not None and target.value:
        status = replace(status, progress=status.current / target.value)
    if ahead is None or status.state != "open":
        return status
    status = replace(status, incident=_assumed(series, ahead, start, dataset.open_incidents))
    if metric.name == "dau" and series.histories:
        return with_levers(status, dataset.outlook(target.segment, steps), first_day, total)
    return status


def _series_of(dataset: Dataset, target: Target) -> MetricSeries:
    if target.metric not in dataset.metrics:
        raise InputError(dataset.failures.get(target.metric, f"{target.metric} has not been read."))
    series = dataset.series(target.metric, target.segment)
    dates = series.panel.dates
    if not len(dates):
        raise InputError(f"{series.metric.title} has no complete {series.panel.grain} yet.")
    if first_day_of(target, series.metric) < dates[0].date():
        raise InputError(f"The data begins on {dates[0]:%Y-%m-%d}, after the target's first day.")
    if (target.last_day - dates[-1].date()).days > _FURTHEST_DAYS:
        raise InputError(f"The deadline is over {_FURTHEST_DAYS:,} days away, which is too far to forecast.")
    return series


def _as_reported(total: Total, value: float | None) -> Total:
    """A finished period has the value that reports give it: for a ratio or a formula, from its inputs' totals."""
    return total if value is None else replace(total, estimate=Estimate(*[value] * 5), so_far=value, least=-np.inf)


def _has_rhythm(series: MetricSeries) -> bool:
    if series.panel.grain != "day":
        return False
    is_unusual = series.gaps[0] | series.mask[0]
    values = np.where(is_unusual, np.nan, series.panel.values[0])
    return bool(series.states.on_cycle[0, -WEEK:].any()) or has_weekly_rhythm(values)


def _level(status: TargetStatus, series: MetricSeries, total: Total, steps: int) -> TargetStatus:
    """Its paces are changes: from now to the deadline, and so far over the last `PACE_DAYS`."""
    if steps <= 0:
        return replace(status, current=known(total.estimate.expected))
    panel, window = series.panel, WEEK if status.is_weekly_average else 1
    values = pd.Series(np.where(series.gaps[0], np.nan, panel.values[0]))
    sizes = values.notna() * (1.0 if panel.denominators is None else np.nan_to_num(panel.denominators[0]))
    levels = ((values * sizes).fillna(0).rolling(window).sum() / sizes.rolling(window).sum()).ffill()
    back = tuning.PACE_DAYS if panel.grain == "day" else 1
    current = levels.iloc[-1]
    return with_paces(replace(status, current=known(current)), levels.diff(back).iloc[-1] / back, current, steps)


def _period(status: TargetStatus, series: MetricSeries, total: Total, start: datetime, end: datetime) -> TargetStatus:
    """Its paces are amounts for each open date."""
    if status.is_average:
        is_begun = total.weight_ahead < 1 - 1e-9
        current = total.so_far / (1 - total.weight_ahead) if is_begun else np.nan
        return with_paces(replace(status, current=known(current)), current, total.so_far, total.weight_ahead)
    counted = ~series.gaps[0] & ~series.states.are(DateState.CLOSED)[0]
    dates_so_far = series.shares(series.panel.dates, start, end) @ counted
    pace = total.so_far / dates_so_far if dates_so_far else np.nan
    settled = total.so_far + np.nan_to_num(total.lost_amount)
    return with_paces(replace(status, current=total.so_far), pace, settled, total.open_ahead)


def _assumed(
    series: MetricSeries, ahead: Forecast, start: datetime, incidents: Iterable[Incident]
) -> Persistence | None:
    """What the forecast for the dates from `start` on makes of the incidents that are open on this series, if any."""
    panel, segment = series.panel, series.segments[0]
    own = [
        incident
        for incident in incidents
        if incident.metric == series.metric.name and incident.start < panel.end + timedelta(days=1)
        if segment.is_within(incident.scope) and incident.segment.overlaps(segment)
    ]
    if not own:
        return None
    origin, began = (
        panel.dates.searchsorted(min(moments), side="right") - 1
        for moments in zip(*((incident.origin, incident.start) for incident in own), strict=True)
    )
    if series.mask[0, -1] or origin < 1 or min(incident.start for incident in own) >= panel.end:
        return "ends"
    seen = len(panel.dates) - origin
    baseline = series.before(panel.dates[origin]).forecast(seen + len(ahead.dates), DEFAULT).expected[0]
    now = pd.Series(panel.values[0, origin:] - baseline[:seen])[began - origin :].tail(WEEK).mean()
    counts = series.shares(ahead.dates, start, datetime.max) > 0
    later = pd.Series(ahead.expected[0] - baseline[seen:])[counts].mean()
    return persistence(now, later)
