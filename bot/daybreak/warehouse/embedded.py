"""DuckDB, through its own module: it reads files, and is the warehouse when the config names no other."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow as pa

from daybreak.config.settings import Settings
from daybreak.warehouse.database import PLACEHOLDER, Database
from daybreak.warehouse.dialects import DIALECTS

PART_ROWS = 1_000_000
_MB_PER_THREAD = 250
_LOCK_WAIT_SECONDS = 30


class Embedded(Database):
    row_limit = "max_rows"  # its results arrive as columns, at far less cost than a driver's rows

    def __init__(self, settings: Settings, sent: list[str], file: str = "") -> None:
        super().__init__(DIALECTS["duckdb"], settings, sent)
        warehouse = settings.warehouse
        path = self._existing(file) if file not in ("", ":memory:") else None
        self._spill = TemporaryDirectory(prefix="daybreak-")
        self.connection = duckdb.connect(
            config={
                "temp_directory": self._spill.name,
                "memory_limit": f"{warehouse.memory_mb}MB",
                "threads": min(os.cpu_count() or 1, warehouse.memory_mb // _MB_PER_THREAD),
                "preserve_insertion_order": False,
            }
        )
        self.connection.execute("SET enable_progress_bar = false")
        self.connection.execute("SET TimeZone = ?", [settings.timezone])
        self.connection.execute("SET file_search_path = ?", [str(warehouse.folder)])
        if path:
            with self._explained():
                self._attach(path)
        self.connection.execute("SET max_execution_time = ?", [max(1, round(warehouse.timeout_seconds * 1000))])

    def share(self, steps: Mapping[str, str], values: Sequence[str]) -> str:
        """Each step is computed once, into a table that lives only in this process."""
        for name, sql in steps.items():
            parameters = self._prepare(sql, values)
            self.sent[-1] = f"CREATE OR REPLACE TEMPORARY TABLE {name} AS\n{sql}"
            with self._explained():
                self.connection.execute(_own_placeholders(self.sent[-1]), parameters)
        return ""

    def query_in_parts(self, sql: str) -> Iterator[pd.DataFrame]:
        self._prepare(sql, ())
        count = 0
        # The caller's rows share the memory with the query that makes them.
        self.connection.execute("SET memory_limit = ?", [f"{max(self.settings.warehouse.memory_mb // 2, 250)}MB"])
        with self._explained():
            for batch in self.connection.sql(sql).to_arrow_reader(PART_ROWS):
                self._check_rows(count := count + len(batch))
                yield _without_decimals(pa.table(batch)).to_pandas(date_as_object=False)

    def close(self) -> None:
        self.connection.close()
        self._spill.cleanup()

    def _attach(self, path: Path) -> None:
        """A loader that is writing shuts readers out, so wait a little for it."""
        deadline = time.monotonic() + min(_LOCK_WAIT_SECONDS, self.settings.warehouse.timeout_seconds / 2)
        literal = str(path).replace("'", "''")
        while True:
            try:
                self.connection.execute(f"ATTACH '{literal}' (READ_ONLY)")
                break
            except duckdb.IOException as error:
                if "lock" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
        ((name,),) = self.connection.execute("SELECT database_name FROM duckdb_databases() WHERE readonly").fetchall()
        self.connection.execute(f"USE {self.dialect.quote(name)}")

    def _fetch(self, sql: str, parameters: Mapping[str, str], most: int) -> pd.DataFrame:
        with self._explained():
            result = self.connection.sql(_own_placeholders(sql), params=parameters or None)
            table = result.limit(most).to_arrow_table()
        return _without_decimals(table).to_pandas()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise self._failure(error, time.monotonic() - started) from None


def _without_decimals(table: pa.Table) -> pa.Table:
    plain = [field.with_type(pa.float64()) if pa.types.is_decimal(field.type) else field for field in table.schema]
    return table.cast(pa.schema(plain))


def _own_placeholders(sql: str) -> str:
    return PLACEHOLDER.sub(r"$\1", sql)
