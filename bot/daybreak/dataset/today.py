"""Where an hourly metric's day is heading."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from daybreak.anomalies.incident import Incident
from daybreak.core.arrays import Floats
from daybreak.core.period import Period
from daybreak.core.segment import Segment
from daybreak.dataset.hours import changes_clocks
from daybreak.dataset.model import Dataset
from daybreak.dataset.series import MetricSeries
from daybreak.dataset.states import DateState
from daybreak.forecast.day_end import LEADS, rest_of_day
from daybreak.forecast.estimate import Estimate
from daybreak.forecast.models import DEFAULT


@dataclass(frozen=True)
class DayEnd:
    through: datetime
    so_far: float
    total: Estimate
    expected: float
    """For the whole day, as forecast at its start, or before an incident that began earlier."""
    persists: bool
    """Whether `total` takes an open incident to go on."""


def day_end(dataset: Dataset, name: str, segment: Segment, incidents: Sequence[Incident] = ()) -> DayEnd | None:
    """For the day that its whole hours have reached. None for a metric whose hours do not add up to a day.

    `incidents` are the open ones that move it.
    """
    observed = dataset.metrics[name]
    if observed.total.grain != "hour" or observed.total.dates.empty or observed.metric.entries_of:
        return None
    if observed.first_of_day and segment in observed.first_of_day.row_of:
        counted = observed.first_of_day.select([segment]).between(observed.total.dates[0], observed.total.end)
        series = dataset.series_on(name, replace(counted, values=counted.values + 0 * observed.total.values))
    elif observed.metric.arithmetic.accumulates and observed.metric.arithmetic.is_additive:
        series = dataset.series(name, segment)
    else:
        return None
    panel, now = series.panel, len(series.panel.dates)
    day, began = Period.containing(panel.end, "day"), min((incident.onset for incident in incidents), default=None)
    hours_left, origin = _hours(day.end - panel.end), min(day.start, began or day.start)
    if origin <= panel.dates[0]:
        return None
    hours_moved = min(max(_hours(panel.end - began), 0), LEADS - 24) if began else 0
    values, paths = hourly_paths(series)
    costs = [i.cost.amount for i in incidents if i.cost and i.cost.metric == name and not observed.first_of_day]
    gap = max(costs, key=abs, default=None) if 0 < hours_moved < LEADS - 24 else None
    rest = rest_of_day(values, paths, now, hours_left, hours_moved, gap)
    so_far = float(np.nansum(panel.since(day.start).values))
    baseline = series.before(origin).forecast(_hours(day.end - origin), DEFAULT).expected[0, -24:]
    if np.isnan(rest.expected) or np.isnan(baseline).all():
        return None
    total = Estimate(*(so_far + edge for edge in astuple(rest)))
    return DayEnd(panel.end, so_far, total, float(np.nansum(baseline)), hours_moved > 0)


def hourly_paths(series: MetricSeries) -> tuple[Floats, Floats]:
    """The first series' values, and its expected path from each hour and from the next. A closed hour is zero."""
    panel, states = series.panel, series.states
    ahead = pd.date_range(panel.end, periods=LEADS, freq="h", unit=panel.dates.unit)
    is_closed = np.logical_or(*states.closures(ahead))[0]
    is_closed[: len(panel.dates)] = states.are(DateState.CLOSED)[0]
    values = np.where(is_closed[: len(panel.dates)], 0, panel.values[0])
    values[changes_clocks(panel.dates, series.timezone) | series.mask[0]] = np.nan
    paths = np.vstack([series.replay(LEADS).paths[0], series.forecast(LEADS, DEFAULT).expected[:1]])
    return values, np.where(sliding_window_view(is_closed, LEADS), 0, paths)


def _hours(span: timedelta) -> int:
    return span // timedelta(hours=1)
