"""Verdicts as they were reported. The newest one of a series shows how far it has been judged."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Column, ColumnElement, Connection, DateTime, Double, Table, Text, select

from daybreak.anomalies.assessment import Assessment
from daybreak.core.metric import Metric
from daybreak.core.segment import Segment
from daybreak.state.database import metadata, upsert

verdicts = Table(
    "verdicts",
    metadata,
    Column("metric", Text, primary_key=True),
    Column("definition", Text, primary_key=True),
    Column("scope", Text, primary_key=True),
    Column("date", DateTime, primary_key=True),
    Column("first_reading", Double),
    Column("content", Text, nullable=False),
)

_VERDICT = TypeAdapter(Assessment)


@dataclass(frozen=True)
class Reported:
    verdict: Assessment
    first_reading: float | None = None
    """The value as first read, if it was then the newest. A correction leaves it alone."""


def read_verdicts(connection: Connection, metric: Metric) -> dict[Segment, dict[datetime, Reported]]:
    """By scope, then by date in order."""
    found: dict[Segment, dict[datetime, Reported]] = defaultdict(dict)
    for row in connection.execute(select(verdicts).where(_belongs_to(metric)).order_by(verdicts.c.date)):
        found[Segment.from_key(row.scope)][row.date] = Reported(_VERDICT.validate_json(row.content), row.first_reading)
    return dict(found)


def save_verdicts(connection: Connection, metric: Metric, scope: Segment, items: Iterable[Reported]) -> None:
    series = {"metric": metric.stored_name, "definition": metric.definition, "scope": scope.key}
    for item in items:
        content = _VERDICT.dump_json(item.verdict).decode()
        row = {"date": item.verdict.reading.date, "first_reading": item.first_reading, "content": content}
        upsert(connection, verdicts, series | row, keep=["first_reading"])


def forget_verdicts(connection: Connection, metric: Metric, before: datetime) -> None:
    """Drop a metric's old verdicts, and all those of its former definitions."""
    is_stale = (verdicts.c.date < before) | (verdicts.c.definition != metric.definition)
    connection.execute(verdicts.delete().where(verdicts.c.metric == metric.stored_name, is_stale))


def _belongs_to(metric: Metric) -> ColumnElement[bool]:
    return (verdicts.c.metric == metric.stored_name) & (verdicts.c.definition == metric.definition)
