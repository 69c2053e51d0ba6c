"""A source that cannot be read says why, names its metric, and holds back no other."""

import subprocess
import sys
from datetime import datetime

import duckdb
import pandas as pd
import pytest

from daybreak.core.errors import ConfigError
from daybreak.dataset.snapshot import inspect_sources, read_snapshot
from tests.support.network import free_port
from tests.support.projects import write_project

END = datetime(2024, 5, 15)
ONE_ROW = "select '2024-05-01' as date, 1 as value"
GOOD = '[metrics.good]\nfile = "good.csv"\n'


def failure(folder, tables, name="bad"):
    (folder / "good.csv").write_text("date,value\n2024-05-01,1\n")
    snapshot = read_snapshot(write_project(folder, f"{tables}\n{GOOD}"), END)
    assert list(snapshot.metrics) == ["good"]
    assert snapshot.failures[name].startswith(name)
    return snapshot.failures[name]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("selct 1", "single SELECT"),
        ("select from where", "DuckDB says: Parser Error"),
        (f"{ONE_ROW} where false", "has no rows"),
        (f"{ONE_ROW} union all {ONE_ROW}", "duplicate dates: 2024-05-01 comes more than once"),
        ("select '2024-05-01' as date, 'n/a' as value", "row 1 of column 'value' holds 'n/a', which is not a number"),
        ("select '2024-05-01' as date, 'inf'::double as value", "'inf', which is not a number"),
        ("select '2024-05-01' as date, null::int as value", "every one is empty"),
        ("select '01/05/2024' as date, 1 as value", "'01/05/2024', which is not a date"),
        ("select 2024 as date, 1 as value", "'2024', which is not a date"),
        ("select null as date, 1 as value", "an empty cell, where a date must be"),
        ("select '2024-05-01' as date, 1 as values", "no column 'value'. Did you mean 'values'?"),
        ("select '2024-06-01' as date, 1 as value", "no complete value before 2024-05-15. Its first is 2024-06-01"),
    ],
)
def test_a_bad_result_names_its_cause(tmp_path, sql, cause):
    assert cause in failure(tmp_path, f'[metrics.bad]\nsql = "{sql}"')


@pytest.mark.parametrize("key", ["sql_file", "file"])
def test_a_missing_file_fails_only_its_metric(tmp_path, key):
    assert "gone.csv" in failure(tmp_path, f'[metrics.bad]\n{key} = "gone.csv"')


@pytest.mark.parametrize(("limit", "most"), [("max_rows", 39), ("max_series", 3), ("max_cells", 39)])
def test_input_past_a_limit_names_the_setting(tmp_path, limit, most):
    sql = "select date '2024-05-01' + (n // 4)::int as date, n % 4 as shop, 1 as value from range(40) r(n)"

    assert f"limits.{limit}" in failure(
        tmp_path, f'[limits]\n{limit} = {most}\n[metrics.bad]\nsql = "{sql}"\nby = ["shop"]'
    )


def test_a_huge_result_is_refused_without_being_read(tmp_path, postgres_url):
    sql = "select generate_series(1, 100000000000) as value"
    tables = f'[warehouse]\nurl = "{postgres_url}"\n[limits]\nmax_query_rows = 10\n[metrics.bad]\nsql = "{sql}"'

    assert "limits.max_query_rows" in failure(tmp_path, tables)


@pytest.mark.parametrize(
    ("rows", "keys", "cause"),
    [
        ("1 as user_id, now() as time", "", "no column 'ts'"),
        ("1 as user_id, date '2024-05-01' as ts", 'by = ["plan"]', "no column 'plan'"),
        ("1 as user_id, 'monday' as ts", "", "holds 'monday', which is not a time"),
        ("1 as user_id, '2024-05-01' as ts", "", "Cast it"),
        ("null::int as user_id, now() as ts", "", "no rows with a value in 'user_id'"),
        ("1 as user_id, date '2024-05-01' as ts", 'where = "false"', "Check `where`"),
        ("1 as user_id, date '2024-06-01' as ts", "", "before 2024-05-15. Its first is on 2024-06-01"),
    ],
)
def test_a_bad_log_names_its_cause(tmp_path, rows, keys, cause):
    for name in ("dau", "new_users"):
        assert cause in failure(tmp_path, f'[activity]\nsql = "select {rows}"\n{keys}', name)


def test_text_that_sqlite_cannot_read_as_a_time_is_refused(sqlite):
    sqlite.load("events", pd.DataFrame({"user_id": 1, "ts": ["2024-05-01 10:00", "2024-05-01 noon"]}))

    assert "not a time" in read_snapshot(sqlite.project('[activity]\ntable = "events"'), END).failures["dau"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://ann:hunter22@127.0.0.1:{port}/shop", "PostgreSQL says: connection failed"),
        ("mysql://ann:hunter22@127.0.0.1:{port}/shop", "MySQL says"),
        ("postgresql+absent://ann:hunter22@127.0.0.1:{port}/shop", "pip install '.[postgres]'"),
        ("postgres://ann:hunter22@127.0.0.1:{port}/shop", "PostgreSQL says: connection failed"),
        ("mysql://ann:hunter22@127.0.0.1:{port}/shop?connect_timeout=soon", "MySQL says: invalid literal for int"),
        ("postgresql://ann:hunter22@127.0.0.1:port/shop", "warehouse.url cannot be read"),
        ("sqlite:///gone.db", "gone.db, which does not exist"),
        ("duckdb:///gone.db", "gone.db, which does not exist"),
        ("duckdb:///good.csv.db", "DuckDB says"),
    ],
)
def test_a_warehouse_out_of_reach_is_named_without_its_password(tmp_path, url, cause):
    (tmp_path / "good.csv.db").write_text("not a database")

    message = failure(
        tmp_path, f'[warehouse]\nurl = "{url.format(port=free_port())}"\n[metrics.bad]\nsql = "{ONE_ROW}"'
    )

    assert cause in message
    assert "hunter22" not in message
    assert not (tmp_path / "gone.db").exists()


def test_connect_args_reach_the_driver_and_a_change_reads_afresh(tmp_path, postgres_url):
    def read(name):
        sql = "select '2024-05-01' as date, length(current_setting('application_name')) as value"
        arguments = f'connect_args = {{application_name = "{name}", connect_timeout = 5, password = "hunter22"}}'
        project = write_project(
            tmp_path, f'[warehouse]\nurl = "{postgres_url}"\n{arguments}\n[metrics.a]\nsql = "{sql}"'
        )
        assert "hunter22" not in repr(project.settings) + project.settings.warehouse.address
        return read_snapshot(project, END).metrics["a"].total.values[0, 0], project.settings.warehouse.address

    (three, one), (four, other) = read("abc"), read("abcd")

    assert (three, four) == (3, 4) and one != other


def test_a_secret_in_connect_args_is_hidden_when_an_error_quotes_it(tmp_path, postgres_url):
    warehouse = f'[warehouse]\nurl = "{postgres_url}"\nconnect_args = {{sslpassword = "opensesame"}}'

    assert '"***" does not exist' in failure(tmp_path, f'{warehouse}\n[metrics.bad]\nsql = "select * from opensesame"')


def test_duckdb_waits_for_a_loader_and_then_leaves_the_file_free(tmp_path):
    loading = "import duckdb, time; db = duckdb.connect('shop.duckdb'); print(flush=True); time.sleep(0.5); "
    loading += f'db.execute("create table sales as {ONE_ROW}"); db.close()'
    project = write_project(tmp_path, '[warehouse]\nurl = "duckdb:///shop.duckdb"\n[metrics.sales]\nsql = "from sales"')
    with subprocess.Popen([sys.executable, "-c", loading], cwd=tmp_path, stdout=subprocess.PIPE) as loader:
        loader.stdout.readline()

        assert list(read_snapshot(project, END).metrics) == ["sales"]

    duckdb.connect(tmp_path / "shop.duckdb").close()


def test_files_in_a_query_are_found_beside_the_config(tmp_path):
    (tmp_path / "sales.csv").write_text("date,value\n2024-05-01,1\n")

    assert not read_snapshot(write_project(tmp_path, "[metrics.sales]\nsql = \"from 'sales.csv'\""), END).failures


@pytest.mark.parametrize(
    ("sql", "ready"),
    [
        ("select :start = date '2024-05-14'", True),
        ("select 3", True),
        ("select 0", False),
        ("select 'false'", False),
        ("select null", False),
        ("select true where false", False),
    ],
)
def test_the_readiness_query_says_whether_loading_has_finished(tmp_path, sql, ready):
    project = write_project(tmp_path, f'[warehouse]\nready_sql = "{sql}"\n[metrics.sales]\nsql = "{ONE_ROW}"')

    assert read_snapshot(project, END).load_of("sales").ready == ready
    assert any("not finished" in note for note in inspect_sources(project, END)[0].notes) != ready


def test_a_readiness_query_that_fails_is_a_failure_and_no_delay(tmp_path):
    assert "ready_sql failed" in failure(
        tmp_path, f'[metrics.bad]\nsql = "{ONE_ROW}"\nready_sql = "select * from gone"'
    )


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ("[warehouse]\nconnect_args = {threads = 1}", "DuckDB takes none"),
        ('[metrics.a]\nsql = "s"\nkind = "ratio"', "per go together"),
        ('[metrics.a]\nsql = "s"\nkind = "distinct"\nby = ["plan"]', 'distinct = "user_id"'),
        ('[metrics.a]\nsql = "s"\ndistinct = "id"\ngrain = "hour"', "daily distinct count"),
        ('[metrics.a]\nsql = "s"\nby = ["plan", "Plan"]', "named twice"),
        ('[metrics.a]\nsql = "s"\nby = ["value"]', "another name"),
        ('[activity]\ntable = "t"\nfirst_seen = {file = "a.csv"}', "both files"),
        ('[activity]\ntable = "t"\nfirst_seen = {tabel = "a"}', "first_seen.tabel: unknown key. Did you mean 'table'?"),
    ],
)
def test_settings_that_would_give_a_wrong_number_are_refused(tmp_path, keys, fix):
    with pytest.raises(ConfigError) as refusal:
        write_project(tmp_path, keys)

    assert fix in str(refusal.value)
