"""Mutes and notes, with who made them."""

from datetime import datetime

from sqlalchemy import JSON, Column, Connection, Date, DateTime, Integer, Table, Text, select

from daybreak.anomalies.incident import Mute
from daybreak.core.calendar import Event
from daybreak.core.segment import Segment
from daybreak.state.database import metadata

mutes = Table(
    "mutes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("metric", Text, nullable=False),
    Column("segment", Text, nullable=False),
    Column("until", DateTime, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("ended_by", Text),
)
notes = Table(
    "notes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("first_day", Date, nullable=False),
    Column("last_day", Date, nullable=False),
    Column("metrics", JSON, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("made_at", DateTime, nullable=False),
)


def read_mutes(connection: Connection, at: datetime) -> tuple[Mute, ...]:
    """Those in force at a local time."""
    rows = connection.execute(select(mutes).where(mutes.c.until > at).order_by(mutes.c.id))
    return tuple(Mute(row.metric, row.until, row.made_by, Segment.from_key(row.segment)) for row in rows)


def add_mute(connection: Connection, mute: Mute) -> None:
    row = {"metric": mute.metric, "segment": mute.segment.key, "until": mute.until, "made_by": mute.by}
    connection.execute(mutes.insert().values(row))


def end_mutes(connection: Connection, metric: str, segment: Segment, at: datetime, by: str) -> bool:
    """Returns whether any was in force."""
    in_force = mutes.update().where(mutes.c.metric == metric, mutes.c.segment == segment.key, mutes.c.until > at)
    return connection.execute(in_force.values(until=at, ended_by=by)).rowcount > 0


def read_notes(connection: Connection) -> tuple[Event, ...]:
    rows = connection.execute(select(notes).order_by(notes.c.id))
    return tuple(Event(row.text, row.first_day, row.last_day, tuple(row.metrics)) for row in rows)


def add_note(connection: Connection, event: Event, at: datetime, by: str) -> None:
    days = {"first_day": event.first_day, "last_day": event.last_day}
    connection.execute(notes.insert().values(text=event.name, metrics=event.metrics, made_by=by, made_at=at, **days))
