"""A Snapshot as an earlier read would have given it, had the rows of those dates been what they are now."""

from dataclasses import replace
from datetime import datetime, timedelta

from daybreak.core.observed import Arrivals, Load, Observed, Snapshot
from daybreak.core.period import Period
from daybreak.dataset.hours import with_sighting


def as_read_before(snapshot: Snapshot, end: datetime, read_at: datetime, week_start: int) -> Snapshot:
    """The Dataset cuts the cohorts to DAU's dates, so they are left as they are."""
    metrics = {name: _before(observed, end, week_start) for name, observed in snapshot.metrics.items()}
    loads = dict.fromkeys(snapshot.loads, Load(end, read_at))
    for name, observed in metrics.items():
        if observed.total.grain == "hour":
            loads[name] = Load(end, read_at, sightings=with_sighting((), observed, end))
    return replace(snapshot, end=end, read_at=read_at, metrics=metrics, loads=loads)


def _before(observed: Observed, end: datetime, week_start: int) -> Observed:
    known = end - observed.metric.lag
    edge = Period.containing(known, observed.total.grain, week_start).start
    return replace(
        observed,
        total=observed.total.before(edge),
        segments=observed.segments.before(edge),
        leaves=observed.leaves.before(edge),
        periods={
            grain: panel.before(Period.containing(known, grain, week_start).start)
            for grain, panel in observed.periods.items()
        },
        first_of_day=observed.first_of_day and observed.first_of_day.before(edge),
        arrivals=observed.arrivals and _arrivals_before(observed.arrivals, end),
    )


def _arrivals_before(log: Arrivals, end: datetime) -> Arrivals:
    """Only the last weeks' hours are read. Before those, a day with any event is taken to have run to its end."""
    hourly, daily = log.hourly_events[log.hourly_events.index < end], log.daily[log.daily.index < end]
    last = log.last_event
    for counts, step in ((daily, timedelta(days=1)), (hourly, timedelta(hours=1))):
        if (counts > 0).any():
            last = min(log.last_event, counts.index[counts > 0][-1].to_pydatetime() + step - timedelta(seconds=1))
    return replace(log, hourly_events=hourly, daily=daily, last_event=last)
