"""SQL for warehouses that cannot run here: sqlglot parses it as their dialect, and DuckDB runs its translation.

This shows that the text is well formed and that the arithmetic is right as sqlglot understands each function. It does
not show that the real service accepts it.
"""

import re
import tomllib
from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlglot
from sqlglot import exp

from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings
from daybreak.core.errors import InputError
from daybreak.core.segment import Segment
from daybreak.repeat.features import COLUMNS, Schema, feature_sql
from daybreak.repeat.task import Task
from daybreak.warehouse import activity
from daybreak.warehouse.database import Database
from daybreak.warehouse.dialects import DIALECTS
from daybreak.warehouse.embedded import Embedded
from tests.support.events import METRICS, EventTally, shop_log
from tests.support.logs import Tally, simulated_log


class Translated(Database):
    def __init__(self, name, settings, events):
        super().__init__(DIALECTS[name], settings, [])
        self.name, self.duckdb = name, Embedded(Settings(), [])
        self.duckdb.connection.register("events", events)

    def _fetch(self, sql, parameters, most):
        tree = sqlglot.parse_one(sql, read=self.name)
        assert not [function.name for function in tree.find_all(exp.Anonymous)], "unknown to this dialect"
        tree = exp.replace_placeholders(tree, **parameters)
        return self.duckdb.query_as_named(tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE))

    def close(self):
        self.duckdb.close()


@pytest.mark.parametrize("name", ["snowflake", "bigquery", "redshift", "databricks"])
@pytest.mark.parametrize("times", ["wall", "zoned", "epoch"])
def test_the_translated_sql_gives_the_pandas_count(name, times, monkeypatch):
    log = simulated_log(users=20, days=75, start="2024-02-20")
    stored = {
        "wall": log["ts"],
        "zoned": log["ts"].dt.tz_localize("UTC"),
        "epoch": log["ts"].dt.as_unit("ms").astype(int),
    }
    settings = Settings(timezone="America/New_York")
    database = Translated(name, settings, log.assign(ts=stored[times]))
    monkeypatch.setattr("daybreak.warehouse.log.connect", lambda *_, **__: closing(database))
    source = ActivitySettings(table="events", by=["country"])

    snapshot = activity.read_activity(source, settings, now=datetime.now(UTC), segments=[Segment.of({"country": "US"})])

    Tally(log, ["country"], "America/New_York").check(snapshot)


def expanded(query, clauses):
    """The query with each WITH clause copied to where it is read, as BigQuery's planner does."""
    read = [clauses.get(table.name) for table in query.find_all(exp.Table)]
    return " ".join([query.sql(), *(expanded(clause, clauses) for clause in read if clause)])


def test_bigquery_scans_the_log_once_for_repeat_buyers_and_no_statement_is_complex():
    steps, select = feature_sql(Schema(COLUMNS, ("country",), ("age",)), Task(45, 30), [1, 2], DIALECTS["bigquery"])
    tables = {"step_events": "SELECT * FROM the_log", "step_people": "SELECT * FROM users"}
    with closing(Translated("bigquery", Settings(), simulated_log(users=1))) as database:
        script = database.share(tables | steps, []) + select
        with pytest.raises(InputError, match="single SELECT"):
            database.share(tables | {"step_events": "SELECT 1); DROP TABLE users; SELECT (1"} | steps, [])

    texts = []
    for statement in sqlglot.parse(script, "bigquery"):
        clauses = {clause.alias: clause.this for clause in statement.find_all(exp.CTE)}
        for definitions in list(statement.find_all(exp.With)):
            definitions.pop()
        texts.append(expanded(statement, clauses))
    assert " ".join(texts).count("the_log") == 1
    assert max(len(re.findall(r"\bSELECT\b", text)) for text in texts) < 100


@pytest.mark.parametrize("name", ["snowflake", "bigquery", "redshift", "databricks"])
def test_the_translated_sql_for_events_and_funnels_gives_the_plain_count(name, monkeypatch):
    log = shop_log(users=12)
    settings = Settings(**tomllib.loads(f'[activity]\ntable = "events"\nevent = "event"\nby = ["country"]\n{METRICS}'))
    database = Translated(name, settings, log)
    monkeypatch.setattr("daybreak.warehouse.log.connect", lambda *_, **__: closing(database))

    snapshot = activity.read_activity(settings.activity, settings, now=datetime.now(UTC))

    EventTally(log, ["country"]).check(snapshot)
