"""Opens the state database and keeps its schema current."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    DateTime,
    Dialect,
    Engine,
    MetaData,
    NullPool,
    Table,
    TypeDecorator,
    create_engine,
    event,
    inspect,
    make_url,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError

from daybreak.core.errors import ConfigError, StateError, install_extra
from daybreak.core.secrets import redact

metadata = MetaData()
"""Holds every table of the state."""

# Not Alembic's usual name, which another application in the same database may own.
VERSION_TABLE = "daybreak_version"
_MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0xDA7B4EA6
_TIME_LIMITS: dict[str, dict[str, Any]] = {
    "sqlite": {"timeout": 60},
    "postgresql": {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000},
}


class Moment(TypeDecorator[datetime]):
    """An instant. It is stored as plain UTC, because SQLite drops zones and PostgreSQL applies the session's."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def open_state(url: str) -> Engine:
    """Connect to SQLite or PostgreSQL, and migrate it if it is behind. Every failure, now or later, is a StateError."""
    engine = _create_engine(url)
    file = engine.url.database if engine.dialect.name == "sqlite" else None
    name = f"The state database {file}" if file else "The state database"

    def fail(context: ExceptionContext) -> None:
        if isinstance(context.sqlalchemy_exception, DBAPIError) and not context.is_pre_ping:
            cause = " ".join(str(context.original_exception).split())
            raise StateError(redact(f"{name} cannot be used: {cause.rstrip('.')}.")) from None

    def require_file(*_: object) -> None:
        if file and not Path(file).exists():  # SQLite would make an empty one
            raise StateError(f"{name} has been deleted.")

    event.listen(engine, "handle_error", fail)
    with engine.connect() as connection:
        is_current = _is_current(connection)
    if not is_current:
        _migrate(engine)
    event.listen(engine, "do_connect", require_file)
    return engine


def check_integrity(engine: Engine) -> None:
    """SQLite notices a damaged page only when it reads it. PostgreSQL has no such check built in."""
    if engine.dialect.name == "sqlite":
        with engine.connect() as connection:
            if (found := connection.scalar(text("pragma quick_check(1)"))) != "ok":
                raise StateError(f"The state database {engine.url.database} is damaged: {' '.join(found.split())}.")


def insert_new(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows whose keys are not stored yet."""
    if rows:
        connection.execute(_insert(connection, table).on_conflict_do_nothing(), rows)


def upsert(
    connection: Connection,
    table: Table,
    row: Mapping[str, Any],
    *,
    keep: Collection[str] = (),
    where: ColumnElement[bool] | None = None,
) -> bool:
    """Insert a row, or update the one with its key `where` that holds, but for the columns to `keep`.

    Returns whether anything was written.
    """
    key = table.primary_key.columns
    changed = {name: value for name, value in row.items() if name not in key and name not in keep}
    insert = _insert(connection, table).values(row)
    statement = insert.on_conflict_do_update(index_elements=list(key), set_=changed, where=where)
    return connection.execute(statement.returning(*key)).first() is not None


def _insert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def _create_engine(url: str) -> Engine:
    try:
        backend = make_url(url).get_backend_name()
        if backend not in _TIME_LIMITS:
            raise ConfigError(f"state.url: state is kept in SQLite or PostgreSQL, not in {backend}.")
        # A pooled SQLite connection would go on using a file that has been deleted or replaced.
        pool: dict[str, Any] = {"poolclass": NullPool} if backend == "sqlite" else {"pool_pre_ping": True}
        return create_engine(url, hide_parameters=True, connect_args=_TIME_LIMITS[backend], **pool)
    except (ArgumentError, ValueError):
        raise ConfigError("state.url: use a URL such as postgresql://user:password@host/database.") from None
    except ImportError:
        raise ConfigError(f"state.url: the driver is missing. {install_extra('postgres')}") from None


def _is_current(connection: Connection) -> bool:
    """Revisions are numbered in their file names, so the usual case needs no slow import of Alembic."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    found: str = connection.scalar(text(f"select version_num from {VERSION_TABLE}")) or ""
    latest = max(path.name[:4] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
    if found > latest:
        raise StateError("The state database was written by a newer Daybreak. Upgrade this one.")
    return found == latest


def _migrate(engine: Engine) -> None:
    from alembic import command
    from alembic.config import Config

    with engine.begin() as connection:
        # Of two processes that start together, the second waits here and then finds nothing to do.
        is_sqlite = connection.dialect.name == "sqlite"
        connection.execute(text("begin immediate" if is_sqlite else f"select pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
