"""Keeps a stored series going when a credential in its query is rotated, which changes the query's digest."""

from sqlalchemy import Column, Connection, Table, Text, select

from daybreak.state.database import metadata, upsert
from daybreak.state.forecasts import issued_forecasts
from daybreak.state.incidents import incidents
from daybreak.state.verdicts import verdicts

definitions = Table(
    "definitions",
    metadata,
    Column("metric", Text, primary_key=True),
    Column("as_written", Text, nullable=False),
    Column("definition", Text, nullable=False),
)


def follow_definition(connection: Connection, metric: str, as_written: str, definition: str) -> None:
    """`as_written` is the digest with `${NAME}` for each credential. While that holds, the series is the same one."""
    last = connection.execute(select(definitions).where(definitions.c.metric == metric)).first()
    if last and (last.as_written, last.definition) == (as_written, definition):
        return
    if last and last.as_written == as_written:
        for table in (verdicts, issued_forecasts):
            connection.execute(table.delete().filter_by(metric=metric, definition=definition))  # or keys would clash
            rows = table.update().filter_by(metric=metric, definition=last.definition)
            connection.execute(rows.values(definition=definition))
        connection.execute(incidents.update().filter_by(definition=last.definition).values(definition=definition))
    upsert(connection, definitions, {"metric": metric, "as_written": as_written, "definition": definition})
