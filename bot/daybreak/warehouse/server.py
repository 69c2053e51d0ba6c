"""Any warehouse that SQLAlchemy reaches."""

import math
import re
import time
from collections.abc import Mapping
from concurrent.futures import Future
from importlib.util import find_spec
from itertools import islice
from threading import Thread
from typing import Any
from urllib.parse import quote

import pandas as pd
import sqlalchemy

from daybreak.config.settings import Settings
from daybreak.core.errors import ConfigError, DaybreakError, install_extra
from daybreak.warehouse.database import PLACEHOLDER, Database
from daybreak.warehouse.dialects import DIALECTS, dialect_named

_GRACE_SECONDS = 2
_CONNECT_SECONDS = 15
_BATCH_ROWS = 100_000
_COLONS = re.compile(":")
_OTHER_COLONS = re.compile(f"(?!{PLACEHOLDER.pattern}):")


class Server(Database):
    def __init__(self, settings: Settings, sent: list[str], address: str) -> None:
        backend = re.split(r"[+:]", address)[0]
        super().__init__(dialect_named(backend), settings, sent)
        try:
            url = sqlalchemy.make_url(address)
        except (ValueError, sqlalchemy.exc.ArgumentError):
            raise ConfigError("warehouse.url cannot be read. Percent-encode any @, : or / in its password.") from None
        try:
            self._engine = self._engine_for(url)
        except (ImportError, sqlalchemy.exc.NoSuchModuleError):
            fix = install_extra(self.dialect.extra) if self.dialect.extra else "Check its name, or install one."
            raise ConfigError(f"warehouse.url: there is no driver for {url.drivername}. {fix}") from None
        except DaybreakError:
            raise
        except Exception as error:  # a driver checks its options here, and BigQuery's looks for credentials
            raise self._failure(error, 0) from None

    def close(self) -> None:
        self._engine.dispose()

    def _engine_for(self, url: sqlalchemy.URL) -> sqlalchemy.Engine:
        options: dict[str, Any] = {}
        if url.get_backend_name() == "sqlite":
            file = self._existing((url.database or "").removeprefix("file:"))
            url = url.set(database=f"file:{quote(str(file))}", query={"mode": "ro", "uri": "true"})
        elif url.drivername in ("mysql", "mariadb"):
            url = url.set(drivername=f"{url.drivername}+pymysql")
        elif url.drivername == "redshift" and not find_spec("psycopg2"):
            url = url.set(drivername="redshift+redshift_connector")
        elif url.get_backend_name() == "postgresql" and "connect_timeout" not in url.query:
            options["connect_timeout"] = _CONNECT_SECONDS
        return sqlalchemy.create_engine(url, connect_args=options | self.settings.warehouse.connect_args)

    def _fetch(self, sql: str, parameters: Mapping[str, str], most: int) -> pd.DataFrame:
        """The warehouse is told when to stop. A thread of its own covers one that cannot be told, or that hangs."""
        outcome: Future[pd.DataFrame] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._run(sql, parameters, most))
            except Exception as error:  # drivers share no base class for errors
                outcome.set_exception(getattr(error, "orig", None) or error)

        started = time.monotonic()
        Thread(target=work, daemon=True).start()
        try:
            return outcome.result(self.settings.warehouse.timeout_seconds + _GRACE_SECONDS)
        except Exception as error:
            raise self._failure(error, time.monotonic() - started) from None

    def _run(self, sql: str, parameters: Mapping[str, str], most: int) -> pd.DataFrame:
        with self._engine.connect() as connection:
            self._restrict(connection, joins_steps=sql.startswith(self._shared))
            with self._execute(connection, sql, parameters) as result:
                names, rows = list(result.keys()), islice(result.yield_per(_BATCH_ROWS), most)
                batches = iter(lambda: list(islice(rows, _BATCH_ROWS)), [])
                tables = [pd.DataFrame.from_records(batch, columns=names, coerce_float=True) for batch in batches]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=names)

    def _execute(
        self, connection: sqlalchemy.Connection, sql: str, parameters: Mapping[str, str]
    ) -> sqlalchemy.CursorResult[Any]:
        options: dict[str, Any] = {"driver_column_names": True, "stream_results": True}
        if self.dialect.text_literal:
            sql, parameters = PLACEHOLDER.sub(lambda found: self.dialect.literal(parameters[found[1]]), sql), {}
        if connection.dialect.name == "bigquery":
            from google.cloud.bigquery import QueryJobConfig

            # It has no session to set this in, and a job that nobody waits for would run on and be billed.
            milliseconds = math.ceil(self.settings.warehouse.timeout_seconds * 1000)
            options["job_config"] = QueryJobConfig(job_timeout_ms=milliseconds)
        if connection.dialect.driver == "redshift_connector":
            # `text` doubles each percent sign for this driver, which then leaves it doubled.
            return connection.exec_driver_sql(sql, execution_options=options | {"no_parameters": True})
        statement = sqlalchemy.text((_OTHER_COLONS if parameters else _COLONS).sub(r"\\:", sql))
        return connection.execute(statement, parameters, execution_options=options)

    def _restrict(self, connection: sqlalchemy.Connection, *, joins_steps: bool) -> None:
        seconds = self.settings.warehouse.timeout_seconds
        # A mysql:// URL may lead to either server, and their time-outs differ.
        dialect = DIALECTS["mariadb"] if getattr(connection.dialect, "is_mariadb", False) else self.dialect
        for template in dialect.session + dialect.planning * joins_steps:
            values = {"ms": math.ceil(seconds * 1000), "seconds": math.ceil(seconds), "zone": self.settings.timezone}
            connection.execute(sqlalchemy.text(template.format(**values)))
        if connection.dialect.name == "sqlite":
            deadline = time.monotonic() + seconds
            connection.connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
