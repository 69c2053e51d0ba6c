"""Removes what was judged, or muted, at a time that has not come. Times here are local."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, select

from daybreak.core.metric import hourly_name
from daybreak.core.period import Period
from daybreak.state.forecasts import issued_forecasts
from daybreak.state.incidents import changes, incidents, read_incidents, save_incidents
from daybreak.state.marks import mutes
from daybreak.state.verdicts import verdicts


def forget_dates_from(connection: Connection, unfinished: Mapping[str, Period]) -> bool:
    """`unfinished` has each metric's date that is in progress. Returns whether that or a later one had been judged."""
    earliest = min((period.start for period in unfinished.values()), default=datetime.max)
    judged = connection.execute(select(verdicts.c.metric, verdicts.c.date).where(verdicts.c.date >= earliest))
    metrics = {metric for metric, date in judged if metric in unfinished and date >= unfinished[metric].start}
    for metric in metrics:
        first, step = unfinished[metric].start, unfinished[metric].end - unfinished[metric].start
        connection.execute(verdicts.delete().filter_by(metric=metric).where(verdicts.c.date >= first))
        for steps in connection.scalars(select(issued_forecasts.c.steps_ahead).distinct()).all():
            issued = issued_forecasts.delete().filter_by(metric=metric, steps_ahead=steps)
            connection.execute(issued.where(issued_forecasts.c.date >= first + steps * step))
        _rewind_incidents(connection, metric, first, unfinished)
    return bool(metrics)


def shorten_mutes_from(connection: Connection, now: datetime, *, later_than: datetime) -> None:
    """A mute that was made in the future lasts as long as was asked, from now."""
    for row in connection.execute(select(mutes).where(mutes.c.made_at > later_than)).all():
        connection.execute(
            mutes.update().filter_by(id=row.id).values(made_at=now, until=now + (row.until - row.made_at))
        )


def _rewind_incidents(connection: Connection, metric: str, first: datetime, stored_names: Collection[str]) -> None:
    for incident in read_incidents(connection, first):
        by_hour = incident.grain == "hour" and hourly_name(incident.metric) in stored_names
        if (hourly_name(incident.metric) if by_hour else incident.metric) != metric:
            continue
        connection.execute(changes.delete().filter_by(incident=incident.id).where(changes.c.date >= first))
        if incident.opened >= first:
            connection.execute(incidents.delete().filter_by(id=incident.id))
            continue
        readings = tuple(reading for reading in incident.readings if reading.date < first)
        earlier = replace(
            incident, readings=readings, abnormal=tuple(date for date in incident.abnormal if date < first)
        )
        is_accepted = incident.mark and incident.mark.kind == "expected"
        rewound = earlier.closed_as("accepted") if is_accepted else replace(earlier, state="open", closed=None)
        save_incidents(connection, [rewound], {})
