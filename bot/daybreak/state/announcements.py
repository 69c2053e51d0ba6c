"""What each recipient has been told, and in which message."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from sqlalchemy import Column, Connection, Integer, Table, Text, select

from daybreak.state.database import metadata, upsert
from daybreak.state.outbox import outbox

announcements = Table(
    "announcements",
    metadata,
    Column("recipient", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("incident", Text),
    Column("message", Text, nullable=False),
)
cursors = Table(
    "cursors",
    metadata,
    Column("report", Text, primary_key=True),
    Column("change", Integer, nullable=False),
)


@dataclass(frozen=True)
class Announcement:
    recipient: str
    subject: str
    """An entry in the log of changes, or a spell of late data."""
    incident: str | None
    message: str
    """The key of the message whose thread holds it."""


def announced_to(connection: Connection, recipients: Iterable[str]) -> list[Announcement]:
    query = select(announcements).where(announcements.c.recipient.in_(list(recipients)))
    return [Announcement(**row) for row in connection.execute(query).mappings()]


def record_announcements(connection: Connection, made: Iterable[Announcement]) -> None:
    for announcement in made:
        connection.execute(upsert(connection, announcements).values(asdict(announcement)).on_conflict_do_nothing())


def read_cursor(connection: Connection, report: str) -> int | None:
    """The id of the last change that the report has dealt with."""
    change: int | None = connection.scalar(select(cursors.c.change).where(cursors.c.report == report))
    return change


def move_cursor(connection: Connection, report: str, change: int) -> None:
    insert = upsert(connection, cursors).values(report=report, change=change)
    connection.execute(insert.on_conflict_do_update(index_elements=["report"], set_={"change": change}))


def prune_announcements(connection: Connection) -> None:
    """They last as long as the record of their message."""
    connection.execute(announcements.delete().where(announcements.c.message.not_in(select(outbox.c.key))))
