"""The one way to run a query: read-only, with a time-out and a limit on rows."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from daybreak.config.settings import Settings
from daybreak.core.errors import InputError, QueryError
from daybreak.core.secrets import redact
from daybreak.warehouse.dialects import Dialect
from daybreak.warehouse.statements import check_is_query

PLACEHOLDER = re.compile(r":(daybreak_(\d+))")


def placeholder(index: int) -> str:
    """Stands for `values[index]`, which stays text whatever it holds. A query may have any number."""
    return f":daybreak_{index}"


class Database(ABC):
    row_limit = "max_query_rows"
    """The setting that bounds a result."""

    def __init__(self, dialect: Dialect, settings: Settings, sent: list[str]) -> None:
        self.dialect = dialect
        self.settings = settings
        self.sent = sent
        """The text of each query, for `check --show-sql`."""
        self._scripts = [""]
        """The statements that `share` has put before queries. Each is made of steps that it checked."""
        self._shared: tuple[str, ...] = ()
        """All that `share` has returned."""

    def query(self, sql: str, values: Sequence[str] = ()) -> pd.DataFrame:
        """The result, with column names in lower case."""
        return self.query_as_named(sql, values).rename(columns=str.lower)

    def query_as_named(self, sql: str, values: Sequence[str] = ()) -> pd.DataFrame:
        table = self._fetch(sql, self._prepare(sql, values), self._most_rows + 1)
        self._check_rows(len(table))
        return table

    def query_in_parts(self, sql: str) -> Iterator[pd.DataFrame]:
        """The result as a series of tables, for a caller that keeps less than all of each."""
        yield self.query_as_named(sql)

    def share(self, steps: Mapping[str, str], values: Sequence[str]) -> str:
        """What to put before each of several queries that read the named steps."""
        script = ""
        clauses: list[str] = []
        for name, sql in steps.items():
            reads = len(re.findall(rf"\b(?:FROM|JOIN) {name}\b", "\n".join(steps.values())))
            if self.dialect.runs_scripts and reads > 1:
                check_is_query(sql, self.dialect)
                script += f"CREATE TEMP TABLE {name} AS\n{_with(clauses)}SELECT * FROM (\n{sql}\n);\n"
            else:
                clauses.append(f"{name} AS (\n{sql}\n)")
        self._scripts.append(script)
        self._shared += (script + _with(clauses),)
        return self._shared[-1]

    @property
    def _most_rows(self) -> int:
        return int(getattr(self.settings.limits, self.row_limit))

    def _check_rows(self, count: int) -> None:
        if count > self._most_rows:
            limit = f"limits.{self.row_limit}"
            raise InputError(f"The query returns over {self._most_rows:,} rows, which is {limit}. Aggregate more.")

    def _prepare(self, sql: str, values: Sequence[str]) -> dict[str, str]:
        check_is_query(sql.removeprefix(max(filter(sql.startswith, self._scripts), key=len)), self.dialect)
        self.sent.append(sql)
        return {name: values[int(index)] for name, index in PLACEHOLDER.findall(sql)}

    def _failure(self, error: BaseException, seconds_taken: float) -> QueryError:
        limit = self.settings.warehouse.timeout_seconds
        if seconds_taken >= limit:
            return QueryError(f"The query took over {limit:g} s, which is warehouse.timeout_seconds.")
        # Drivers go on to quote the query, which may be long.
        message = re.split(r"\n\s*(?:LINE \d|\[SQL)", str(error))[0]
        return QueryError(f"{self.dialect.name} says: {redact(' '.join(message.split()))[:400]}")

    def _existing(self, name: str) -> Path:
        path = self.settings.warehouse.folder / Path(name).expanduser()
        if not path.is_file():
            raise QueryError(f"warehouse.url names {path}, which does not exist.")
        return path

    @abstractmethod
    def _fetch(self, sql: str, parameters: Mapping[str, str], most: int) -> pd.DataFrame:
        """The first `most` rows."""

    @abstractmethod
    def close(self) -> None: ...


def _with(clauses: Sequence[str]) -> str:
    return "WITH " + ",\n".join(clauses) + "\n" if clauses else ""
