"""The one forecast of a configured metric's future that reports, Slack and `forecast` all show."""

from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.forecast import Forecast
from daybreak.core.observed import Snapshot
from daybreak.core.rollup import narrow
from daybreak.core.segment import Segment
from daybreak.dataset.cohorts import cohort_outlook
from daybreak.forecast.models import forecast_with
from daybreak.growth.outlook import Outlook


def metric_outlook(snapshot: Snapshot, calendar: Calendar, name: str, segment: Segment, horizon: int) -> Forecast:
    """One row. DAU comes from its cohorts where there are any, and the rest from the metric's own model."""
    if name == "dau" and (cohorts := dau_outlook(snapshot, calendar, segment, horizon)):
        return cohorts.dau
    observed = narrow(snapshot.metrics[name], segment)
    return forecast_with(observed.metric.model, observed.total, horizon, calendar.for_metric(name))


def dau_outlook(snapshot: Snapshot, calendar: Calendar, segment: Segment, horizon: int) -> Outlook | None:
    """The cohort model, or None without this segment's cohorts or with too little history for it."""
    if not snapshot.activity or segment not in snapshot.activity.cohorts:
        return None
    try:
        return cohort_outlook(snapshot, calendar, segment, horizon)
    except TooLittleHistory:
        return None
