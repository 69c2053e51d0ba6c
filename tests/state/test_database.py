import importlib
import pkgutil
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import daybreak.state
from daybreak.core.errors import ConfigError, DaybreakError
from daybreak.state.database import VERSION_TABLE, metadata, open_state

OPEN = "import sys; from daybreak.state.database import open_state; input(); open_state(sys.argv[1]); "


def test_migrations_equal_the_tables(state_url):
    for module in pkgutil.iter_modules(daybreak.state.__path__):
        importlib.import_module(f"daybreak.state.{module.name}")
    with open_state(state_url).connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_two_processes_can_start_together(state_url):
    command = [sys.executable, "-c", f"import alembic.command; print(flush=True); {OPEN}", state_url]
    starts = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)]
    for start in starts:
        start.stdout.readline()
    for start in starts:
        start.stdin.write(b"\n")
        start.stdin.close()
    assert [start.wait() for start in starts] == [0, 0]


def test_a_current_schema_does_not_import_alembic(tmp_path):
    url = f"sqlite:///{tmp_path}/state.sqlite"
    open_state(url)
    subprocess.run([sys.executable, "-c", OPEN + "assert 'alembic' not in sys.modules", url], input=b"\n", check=True)


def test_a_newer_schema_is_refused(tmp_path):
    url = f"sqlite:///{tmp_path}/state.sqlite"
    with open_state(url).begin() as connection:
        connection.execute(text(f"update {VERSION_TABLE} set version_num = '9999'"))
    with pytest.raises(DaybreakError, match="newer Daybreak"):
        open_state(url)


def test_other_databases_are_refused():
    with pytest.raises(ConfigError, match="SQLite or PostgreSQL, not in duckdb"):
        open_state("duckdb:///state.duckdb")
