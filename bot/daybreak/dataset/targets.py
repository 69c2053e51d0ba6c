"""Where each target stands on a Dataset."""

from collections.abc import Iterable
from datetime import timedelta

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.core.period import midnight
from daybreak.core.target import Target
from daybreak.dataset.model import Dataset
from daybreak.growth.findings import TargetStatus
from daybreak.growth.targets import arithmetic_of, first_day_of, target_status, with_levers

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
    if target.metric not in dataset.metrics:
        raise InputError(dataset.failures.get(target.metric, f"{target.metric} has not been read."))
    series = dataset.series(target.metric, target.segment)
    metric, panel = series.metric, series.panel
    if not len(panel.dates):
        raise InputError(f"{metric.title} has no complete day yet.")
    first_day, days_left = first_day_of(target, metric), (target.last_day - panel.dates[-1].date()).days
    if first_day < panel.dates[0].date():
        raise InputError(f"The data begins on {panel.dates[0]:%Y-%m-%d}, after the target's first day.")
    if days_left > _FURTHEST_DAYS:
        raise InputError(f"The deadline is over {_FURTHEST_DAYS:,} days away, which is too far to forecast.")
    if days_left <= 0:
        return target_status(target, metric, panel, None)
    start, end = midnight(first_day), midnight(target.last_day) + timedelta(days=1)
    (outcome,) = series.outcomes(series.forecast(days_left), start, end, arithmetic_of(metric))
    status = target_status(target, metric, panel, outcome)
    has_levers = metric.name == "dau" and series.histories
    return with_levers(status, dataset.outlook(target.segment, days_left)) if has_levers else status
