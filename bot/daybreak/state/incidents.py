"""Incidents and the append-only log of their changes. Dates here are local, like the values that they belong to."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Column, ColumnElement, Connection, DateTime, Engine, Integer, Table, Text, select

from daybreak.anomalies.incident import Change, Incident
from daybreak.state.database import metadata, upsert

incidents = Table(
    "incidents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("closed", DateTime, index=True),
    Column("content", Text, nullable=False),
)
changes = Table(
    "changes",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("incident", Text, index=True),
    Column("date", DateTime, nullable=False),
    Column("content", Text, nullable=False),
)
counter = Table("change_counter", metadata, Column("last_id", Integer, nullable=False))

_INCIDENT = TypeAdapter(Incident)
_CHANGE = TypeAdapter(Change)


@contextmanager
def editing(engine: Engine) -> Iterator[Connection]:
    """A transaction that holds the counter's row. Writers queue here, so change ids are committed in order."""
    with engine.begin() as connection:
        connection.execute(counter.update().values(last_id=counter.c.last_id))
        yield connection


def read_incidents(connection: Connection, since: datetime | None = None) -> list[Incident]:
    """Those still open and those closed from `since` on, oldest first."""
    is_open = incidents.c.closed.is_(None)
    return _incidents_where(connection, is_open | (incidents.c.closed >= since) if since else is_open)


def read_incident(connection: Connection, incident_id: str) -> Incident | None:
    return next(iter(_incidents_where(connection, incidents.c.id == incident_id)), None)


def read_definitions(connection: Connection) -> dict[str, str]:
    """For each incident's id, the definition that its metric had."""
    return dict(connection.execute(select(incidents.c.id, incidents.c.definition)).all())


def save_incidents(connection: Connection, items: Iterable[Incident], definitions: Mapping[str, str]) -> None:
    """`definitions`, by metric, is needed only for new incidents."""
    for incident in items:
        row = {"id": incident.id, "closed": incident.closed, "content": _INCIDENT.dump_json(incident).decode()}
        upsert(connection, incidents, row | {"definition": definitions.get(incident.metric, "")}, keep=["definition"])


def append_changes(connection: Connection, items: Iterable[Change]) -> list[Change]:
    """Log them inside `editing`, and return them with their ids."""
    numbered = [replace(change, id=number) for number, change in enumerate(items, last_id(connection) + 1)]
    for change in numbered:
        incident_id = change.incident.id if change.incident else None
        content = _CHANGE.dump_json(change).decode()
        connection.execute(
            changes.insert().values(id=change.id, incident=incident_id, date=change.date, content=content)
        )
    connection.execute(counter.update().values(last_id=counter.c.last_id + len(numbered)))
    return numbered


def last_id(connection: Connection) -> int:
    found: int = connection.execute(select(counter.c.last_id)).scalar_one()
    return found


def read_changes(connection: Connection, after_id: int) -> list[Change]:
    return _changes_where(connection, changes.c.id > after_id)


def read_changes_of(connection: Connection, incident_ids: Iterable[str]) -> list[Change]:
    return _changes_where(connection, changes.c.incident.in_(list(incident_ids)))


def prune_incidents(connection: Connection, before: datetime) -> None:
    """Forget the incidents that closed before a local time, and their changes."""
    connection.execute(incidents.delete().where(incidents.c.closed < before))
    is_orphan = changes.c.incident.is_(None) | changes.c.incident.not_in(select(incidents.c.id))
    connection.execute(changes.delete().where(changes.c.date < before, is_orphan))


def _incidents_where(connection: Connection, condition: ColumnElement[bool]) -> list[Incident]:
    found = map(_INCIDENT.validate_json, connection.scalars(select(incidents.c.content).where(condition)))
    return sorted(found, key=lambda incident: (incident.opened, incident.id != incident.group, incident.id))


def _changes_where(connection: Connection, condition: ColumnElement[bool]) -> list[Change]:
    contents = connection.scalars(select(changes.c.content).where(condition).order_by(changes.c.id))
    return [_CHANGE.validate_json(content) for content in contents]
