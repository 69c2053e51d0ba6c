"""Mutes and notes, with who made them. Times here are local."""

from dataclasses import dataclass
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
    Column("made_at", DateTime),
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
    Column("channel", Text),
    Column("removed_by", Text),
)


@dataclass(frozen=True)
class Note:
    """An event that somebody declared outside the config."""

    id: int
    event: Event
    by: str
    at: datetime
    channel: str | None
    """The Slack conversation where it was typed. None if it came from Python, or from version 0.1.0."""


def read_mutes(connection: Connection, at: datetime) -> tuple[Mute, ...]:
    """Those in force at a local time."""
    rows = connection.execute(select(mutes).where(mutes.c.until > at, mutes.c.ended_by.is_(None)).order_by(mutes.c.id))
    return tuple(Mute(row.metric, row.until, row.made_by, Segment.from_key(row.segment)) for row in rows)


def add_mute(connection: Connection, mute: Mute, at: datetime) -> None:
    row = {"metric": mute.metric, "segment": mute.segment.key, "until": mute.until, "made_by": mute.by, "made_at": at}
    connection.execute(mutes.insert().values(row))


def end_mutes(connection: Connection, metric: str, segment: Segment, at: datetime, by: str) -> bool:
    """Returns whether any was in force."""
    in_force = mutes.update().filter_by(metric=metric, segment=segment.key, ended_by=None).where(mutes.c.until > at)
    return connection.execute(in_force.values(until=at, ended_by=by)).rowcount > 0


def read_notes(connection: Connection) -> tuple[Note, ...]:
    rows = connection.execute(select(notes).filter_by(removed_by=None).order_by(notes.c.id))
    return tuple(
        Note(r.id, Event(r.text, r.first_day, r.last_day, tuple(r.metrics)), r.made_by, r.made_at, r.channel)
        for r in rows
    )


def add_note(connection: Connection, event: Event, at: datetime, by: str, channel: str | None) -> Note:
    row = {"text": event.name, "first_day": event.first_day, "last_day": event.last_day, "metrics": event.metrics}
    insert = notes.insert().values(made_by=by, made_at=at, channel=channel, **row).returning(notes.c.id)
    return Note(connection.execute(insert).scalar_one(), event, by, at, channel)


def remove_note(connection: Connection, note: Note, by: str) -> None:
    """The row stays, so that its number is never given to another note."""
    connection.execute(notes.update().filter_by(id=note.id).values(removed_by=by))
