"""One way to put a table into each kind of warehouse, and a project that reads it."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from uuid import uuid4

import duckdb
import pandas as pd
import pytest
import sqlalchemy

from tests.support.databases import execute
from tests.support.projects import write_project

TYPES = {
    "text": "varchar(80)",
    "integer": "bigint",
    "decimal": "decimal(12, 2)",
    "date": "date",
    "timestamp": "timestamp",
    "zoned": "timestamp with time zone",
    "uuid": "uuid",
}
MYSQLS = ("mariadb", "mysql")
OWN_TYPES = {
    "mariadb": {"timestamp": "datetime(3)", "zoned": "timestamp null"},
    "mysql": {"timestamp": "datetime(3)", "zoned": "timestamp null", "uuid": "char(36)"},
    "spark": {"text": "string", "timestamp": "timestamp_ntz", "zoned": "timestamp", "uuid": "string"},
    "zetasql": {"uuid": "text"},
    "sqlite": {"uuid": "text", "text": "text collate nocase"},
    "clickhouse": {"timestamp": "DateTime64(3)", "zoned": "DateTime('Asia/Tokyo')", "uuid": "UUID"},
}


@dataclass
class Warehouse:
    kind: str
    url: str
    folder: Path

    def execute(self, *statements):
        if self.kind in ("duckdb", "sqlite", "zetasql"):
            connect = sqlite3.connect if self.kind == "sqlite" else duckdb.connect
            with closing(connect(self.folder / "warehouse.db")) as connection:
                rows = [connection.execute(statement).fetchall() for statement in statements][-1]
                connection.commit()
            return rows
        return execute(self.url, *["set time_zone = '+00:00'"] * (self.kind in MYSQLS), *statements)

    def load(self, name, table, **kinds):
        """Make or replace a table. `kinds` names the columns' types where their dtype does not."""
        kinds = {column: _kind(table[column]) for column in table} | kinds
        types = {column: (TYPES | OWN_TYPES.get(self.kind, {}))[kind] for column, kind in kinds.items()}
        mark, form, engine = "`" if self.kind in (*MYSQLS, "spark") else '"', "{}", ""
        if self.kind == "clickhouse":
            form, engine = "Nullable({})", " engine = MergeTree order by tuple()"
        columns = ", ".join(f"{mark}{column}{mark} {form.format(kind)}" for column, kind in types.items())
        rows = ", ".join(
            f"({', '.join(self._literal(value, kind) for value, kind in zip(row, kinds.values(), strict=True))})"
            for row in table.itertuples(index=False)
        )
        insert = [f"insert into {name} values {rows}"] * bool(rows)
        self.execute(f"drop table if exists {name}", f"create table {name} ({columns}){engine}", *insert)

    def project(self, tables, top="", warehouse="", **reports):
        config = f'{top}\n[warehouse]\nurl = "{self.url}"\n{warehouse}\n{dedent(tables)}'
        return write_project(self.folder, config, **reports)

    def _literal(self, value, kind):
        if pd.isna(value):
            return "null"
        if kind in ("integer", "decimal"):
            return str(value)
        if kind == "zoned" and self.kind == "clickhouse":
            value = value + pd.Timedelta(hours=9)
        elif kind == "zoned" and self.kind not in MYSQLS:
            value = value.tz_localize("UTC").tz_convert("Asia/Tokyo")
        text = f"{value:%Y-%m-%d}" if kind == "date" else str(value)
        if self.kind in (*MYSQLS, "clickhouse", "spark"):
            text = text.replace("\\", "\\\\")
        text = text.replace("'", "\\'" if self.kind == "spark" else "''")
        if self.kind == "spark":
            return f"cast('{text}' as {(TYPES | OWN_TYPES['spark'])[kind]})"
        prefix = {"date": "date", "timestamp": "timestamp", "zoned": "timestamp", "uuid": "uuid"}.get(kind, "")
        return f"{prefix * (self.kind == 'trino')} '{text}'"


def _kind(column):
    return {"i": "integer", "f": "decimal", "M": "timestamp"}.get(column.dtype.kind, "text")


@pytest.fixture(scope="session")
def clickhouse_engine(tmp_path_factory):
    """The real ClickHouse engine, embedded as chDB, behind the maker's own driver. It stops when nobody holds it."""
    options = f"?interface=chdb&path={tmp_path_factory.mktemp('clickhouse')}"
    with sqlalchemy.create_engine(f"clickhousedb:///{options}").connect():
        yield options


@pytest.fixture
def clickhouse_url(clickhouse_engine):
    name = f"test_{uuid4().hex}"
    execute(f"clickhousedb:///{clickhouse_engine}", f"create database {name}")
    return f"clickhousedb:///{name}{clickhouse_engine}"


def _warehouse(request, kind, folder):
    if kind in ("duckdb", "sqlite"):
        return Warehouse(kind, f"{kind}:///warehouse.db", folder)
    return Warehouse(kind, request.getfixturevalue(f"{kind}_url"), folder)


@pytest.fixture(
    params=[
        *("duckdb", "sqlite", "postgres", "mariadb"),
        *(
            pytest.param(kind, marks=getattr(pytest.mark, kind))
            for kind in ("trino", "clickhouse", "mysql", "spark", "zetasql")
        ),
    ]
)
def warehouse(request, tmp_path):
    """Each warehouse in turn."""
    return _warehouse(request, request.param, tmp_path)


@pytest.fixture
def sqlite(request, tmp_path):
    """The quickest to load, for behaviour that does not depend on the warehouse."""
    return _warehouse(request, "sqlite", tmp_path)
