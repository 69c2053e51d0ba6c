"""What each recipient has been told, and in which message."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass

from sqlalchemy import Column, Connection, Integer, Table, Text, select

from daybreak.state.database import insert_new, metadata, upsert
from daybreak.state.outbox import messages_of, outbox

announcements = Table(
    "announcements",
    metadata,
    Column("recipient", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("incident", Text),
    Column("message", Text, nullable=False),
    Column("carrier", Text),
)
cursors = Table(
    "cursors",
    metadata,
    Column("report", Text, primary_key=True),
    Column("change", Integer, nullable=False),
    Column("period", Text),
    Column("start", Integer),
)


@dataclass(frozen=True)
class Announcement:
    recipient: str
    subject: str
    """An entry in the log of changes, or a spell of late data."""
    incident: str | None
    message: str
    """The key of the message that starts the incident's thread."""
    carrier: str
    """The key of the message that carries this announcement."""


@dataclass(frozen=True)
class Cursor:
    """How far a report has read the log of changes."""

    report: str
    period: str
    start: int | None
    """The last change dealt with before this period. None in a report's first period."""
    change: int
    """The last change dealt with."""


def announced_to(connection: Connection, recipients: Iterable[str]) -> list[Announcement]:
    query = select(announcements).where(announcements.c.recipient.in_(list(recipients)))
    return [Announcement(**row) for row in connection.execute(query).mappings()]


def record_announcements(connection: Connection, made: Iterable[Announcement]) -> None:
    insert_new(connection, announcements, list(map(asdict, made)))


def withdraw_messages(connection: Connection, keys: Collection[str]) -> None:
    """Drop those of the messages that are still unsent, and with them the record that their news was told."""
    withdrawal = outbox.delete().where(outbox.c.key.in_(keys), outbox.c.status != "sent").returning(outbox.c.key)
    withdrawn = connection.scalars(withdrawal).all()
    connection.execute(announcements.delete().where(announcements.c.carrier.in_(withdrawn)))


def disown_messages(connection: Connection, job: str, period: str) -> None:
    """As if the period had never been reported. What has arrived is kept under another name, for its threads."""
    messages = messages_of(connection, job, period)
    withdraw_messages(connection, [message.key for message in messages])
    is_carried = announcements.c.carrier.in_([message.key for message in messages])
    connection.execute(announcements.delete().where(is_carried, announcements.c.incident.is_(None)))
    connection.execute(outbox.update().filter_by(job=job, period=period).values(period=f"(too early) {period}"))


def read_cursor(connection: Connection, report: str) -> Cursor | None:
    row = connection.execute(select(cursors).where(cursors.c.report == report)).mappings().first()
    return Cursor(**row) if row else None


def move_cursor(connection: Connection, cursor: Cursor) -> None:
    upsert(connection, cursors, asdict(cursor))


def prune_announcements(connection: Connection, open_groups: Collection[str]) -> None:
    """Drop those whose message has been pruned, unless their incident is open and would be announced again."""
    is_over = announcements.c.incident.is_(None) | announcements.c.incident.not_in(open_groups)
    connection.execute(announcements.delete().where(announcements.c.message.not_in(select(outbox.c.key)), is_over))
