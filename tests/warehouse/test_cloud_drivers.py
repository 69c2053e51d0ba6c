"""The vendors' own drivers, with no cloud: each is stopped before it connects, or talks to a server on loopback."""

import json
import re
import socket
from contextlib import closing
from types import SimpleNamespace

import pytest
import sqlalchemy

from daybreak.config.settings import Settings
from daybreak.core.errors import DaybreakError
from daybreak.service.http import Endpoint
from daybreak.warehouse.connection import connect, run_query
from daybreak.warehouse.database import placeholder
from tests.support.databases import execute
from tests.support.projects import write_project

pytestmark = pytest.mark.drivers


@pytest.fixture
def snowflake_calls(monkeypatch):
    calls = []

    def refuse(**arguments):
        calls.append(arguments)
        raise ValueError(f"cannot use {arguments['private_key_file_pwd']}")

    monkeypatch.setattr("snowflake.sqlalchemy.snowdialect.SnowflakeDialect.connect", lambda _, **given: refuse(**given))
    return calls


def test_snowflake_gets_its_key_pair(tmp_path, snowflake_calls, monkeypatch):
    monkeypatch.setenv("KEY_PASSPHRASE", "open-sesame")
    config = """
        [warehouse]
        url = "snowflake://reader@acme-main/db/schema?warehouse=wh"
        connect_args = { private_key_file = "key.p8", private_key_file_pwd = "${KEY_PASSPHRASE}" }
        [metrics.sales]
        sql = "select 1"
    """

    with pytest.raises(DaybreakError, match=r"cannot use \*\*\*"):
        run_query("select 1", write_project(tmp_path, config).settings)

    wanted = {"account": "acme-main", "user": "reader", "private_key_file": str(tmp_path / "key.p8")}
    assert wanted.items() <= snowflake_calls[0].items()


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("snowflake://reader@acme-main/db?private_key_file=key.p8", "connect_args"),
        ("bigquery://project/dataset?arraysize=many", "invalid int in url query arraysize"),
    ],
)
def test_a_drivers_own_advice_about_its_url_is_passed_on(url, advice, snowflake_calls):
    with pytest.raises(DaybreakError, match=advice):
        run_query("select 1", Settings(warehouse={"url": url}))
    assert not snowflake_calls


def test_bigquery_is_told_when_to_stop_the_job():
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    requests = []

    def answer(_, body):
        requests.append(json.loads(body))
        result = {"schema": {"fields": [{"name": "n", "type": "INTEGER"}]}, "rows": [{"f": [{"v": "7"}]}]}
        return 200, "application/json", json.dumps(result | {"jobComplete": True, "totalRows": "1"})

    with closing(Endpoint("127.0.0.1", 0, "POST", "/bigquery/v2/projects/shop/queries", answer)) as fake:
        client = bigquery.Client(
            "shop",
            AnonymousCredentials(),
            default_query_job_config=bigquery.QueryJobConfig(default_dataset="shop.events"),
            client_options={"api_endpoint": f"http://127.0.0.1:{fake.server_port}"},
        )
        arguments = {"client": client, "prefer_bqstorage_client": False}
        url = "bigquery://shop/events?user_supplied_client=true"
        settings = Settings(warehouse={"url": url, "timeout_seconds": 42, "connect_args": arguments})
        sql = "# it's 50% :done\nselect 7 as n"
        assert run_query(sql, settings)["n"].tolist() == [7]

    (request,) = requests
    assert (request["query"], request["jobTimeoutMs"]) == (sql, "42000")
    assert request["defaultDataset"]["datasetId"] == "events"


@pytest.fixture
def redshift(postgres_url, monkeypatch):
    """Redshift's driver on PostgreSQL, which is made to read backslashes as Redshift does."""
    from packaging.version import Version

    # Debian adds words to PostgreSQL's version, which the driver cannot parse.
    lenient = SimpleNamespace(Version=Version, parse=lambda text: Version(text.split()[0]))
    monkeypatch.setattr("redshift_connector.core.version", lenient)
    write = socket.SocketIO.write
    # PostgreSQL refuses the options with which the driver introduces itself, unless their names have a dot.
    introduction = re.compile(rb"(client_protocol|driver|driver_discovery|os)_version")
    monkeypatch.setattr(
        socket.SocketIO, "write", lambda io, data: write(io, introduction.sub(rb"\1.version", bytes(data)))
    )
    url = sqlalchemy.make_url(postgres_url)
    execute(postgres_url, f"alter database {url.database} set standard_conforming_strings = off")
    address = postgres_url.replace("postgresql://daybreak", "redshift://daybreak:unused")
    return Settings(warehouse={"url": address, "connect_args": {"ssl": False}})


def test_redshift_keeps_percent_signs_and_values(redshift):
    hostile = "O'Hara\\'; -- 50% :x 日本"
    with connect(redshift) as database:
        row = database.query(f"select length('50%') as a, 7 % 4 as b, {placeholder(0)} as c", [hostile]).iloc[0]
    assert row.tolist() == [3, 3, hostile]


def test_redshift_may_build_temporary_tables_and_keeps_no_write(redshift, postgres_url):
    """A read-only transaction would refuse both."""
    execute(postgres_url, "create table orders as select 1 as amount")

    run_query("with gone as (delete from orders returning *) select * from gone", redshift)

    assert execute(postgres_url, "select count(*) from orders") == [(1,)]
