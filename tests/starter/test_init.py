"""`daybreak init --from`, on simulated logs in the shapes that people have."""

import sqlite3
import tomllib
from contextlib import closing
from datetime import date, timedelta
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlalchemy
import sqlglot

from daybreak import api
from daybreak.demo.simulate import simulate
from daybreak.project import Project, now
from daybreak.starter import source
from daybreak.starter.config_text import can_be_written
from daybreak.warehouse.dialects import DIALECTS
from daybreak.warehouse.statements import with_dates
from tests.support.projects import daybreak

LAST = date(2026, 3, 10)
STEPS = ["view_item", "add_to_cart", "payment", "purchase"]


@cache
def shop():
    events = simulate(LAST, daily_signups=15).astype(dict.fromkeys(["event", "platform", "country"], str))
    return events[events["ts"].between("2026-01-20", "2026-03-11")].reset_index(drop=True)


def init(folder, *arguments):
    result = daybreak("init", folder / "acme", "--from", *arguments)
    assert result.code == 0, result.err
    return tomllib.loads((folder / "acme" / "config.toml").read_text()), result.out


def total(folder, metric):
    return api.show(metric, config=folder / "acme" / "config.toml", as_of=LAST)["value"].sum()


def test_a_shops_log_gives_a_project_that_runs_with_no_edit(tmp_path, monkeypatch):
    monkeypatch.delenv("WAREHOUSE_URL", raising=False)
    monkeypatch.chdir(tmp_path)
    shop().to_parquet("events.parquet")
    config, said = init(tmp_path, "events.parquet")
    assert (config["activity"]["by"], config["funnels"]["checkout"]["steps"]) == (["platform", "country"], STEPS)
    assert config["metrics"]["revenue"] == {"event": "purchase", "value": "amount", "unit": "currency"}
    assert config["activity"]["retention"] == ["d1", "d7", "d30"] and f"run daily --no-send --as-of {LAST}" in said
    monkeypatch.chdir(tmp_path / "acme")
    assert daybreak("check", "--as-of", LAST).code == 0
    assert total(tmp_path, "revenue") == pytest.approx(shop()["amount"].sum())
    assert config["currency"] == "USD" and "No hourly report" in said and "run hourly" not in said
    (funnel,) = (line.split()[1:] for line in said.splitlines() if "daybreak show checkout" in line)
    assert daybreak(*funnel).code == 0


def test_a_flag_in_a_csv_file_is_no_segment(tmp_path):
    shop().assign(is_return=shop()["user_id"] % 2 == 0).to_csv(tmp_path / "events.csv", index=False)
    assert init(tmp_path, tmp_path / "events.csv")[0]["activity"]["by"] == ["platform", "country"]


def test_no_id_or_personal_detail_is_proposed_as_a_segment_whatever_its_column_is_called(tmp_path):
    few = shop()["user_id"] % 4
    tempting = {
        "Email": few.map("person{}".format),
        "owner": few.map("p{}@example.com".format),
        "customer_name": few.map(dict(enumerate(["Ann", "Bo", "Cy", "Di"]))),
        "storeId": few.map("s{}".format),
        "workspace": few.map("3f2b8c1e-0000-4000-8000-00000000000{}".format),
        "origin": few.map("10.0.0.{}".format),
        "contact": few.map("+1 555 010 000{}".format),
        "tenant": few.map("cus_0000{}".format),
        "colour": few.map(dict(enumerate(["red", "green", "blue", "grey"]))),
    }
    shop().drop(columns=["platform", "country"]).assign(**tempting).to_parquet(tmp_path / "events.parquet")
    assert init(tmp_path, tmp_path / "events.parquet")[0]["activity"]["by"] == ["colour"]


def test_a_spreadsheet_of_order_items_counts_each_order_once_and_goes_by_longer_cohorts(tmp_path):
    random, count = np.random.default_rng(0), 600
    days = pd.Timestamp(LAST) - pd.to_timedelta(random.integers(200, size=count), unit="D")
    orders = pd.DataFrame({"Invoice No": range(count), "Customer ID": random.integers(400, size=count)})
    items = orders.assign(**{"Invoice Date": days.strftime("%d.%m.%Y"), "Total": "1,5"}).loc[[*range(count)] * 3]
    items.to_csv(tmp_path / 'it\'s "sales".csv', sep=";", index=False)
    config, _ = init(tmp_path, tmp_path / 'it\'s "sales".csv')
    assert [config["activity"][key] for key in ("user", "time", "retention")] == ["Customer ID", "Invoice Date", ["m1"]]
    assert (total(tmp_path, "orders"), total(tmp_path, "revenue")) == (count, 4.5 * count)


def test_a_funnel_is_found_among_events_with_unknown_names_and_fresh_data_needs_no_as_of(tmp_path):
    names = dict(zip(["app_open", *STEPS], ["Page Viewed", 'Saw "plans"', "Trial", "Invited", "Shared"], strict=True))
    later = now().date() - timedelta(days=1) - LAST
    log = pd.DataFrame({"who": shop()["user_id"], "logged": shop()["ts"] + later, "action": shop()["event"].map(names)})
    log.to_parquet(tmp_path / "events.parquet")
    refused = daybreak("init", tmp_path / "acme", "--from", tmp_path / "events.parquet")
    assert (refused.code, "with --user" in refused.err, (tmp_path / "acme").exists()) == (2, True, False)
    config, said = init(tmp_path, tmp_path / "events.parquet", "--user", "who")
    assert [funnel["steps"] for funnel in config["funnels"].values()] == [list(names.values())[1:]]
    assert "daybreak run hourly --no-send" in said and (tmp_path / "acme" / "reports" / "hourly.toml").exists()
    assert "--as-of" not in said and Project.open(tmp_path / "acme" / "config.toml").settings.activity.time == "logged"


def test_a_last_day_that_stops_early_is_not_offered(tmp_path):
    shop()[shop()["ts"] < "2026-03-10 14:00"].to_parquet(tmp_path / "events.parquet")
    assert "--as-of 2026-03-09" in init(tmp_path, tmp_path / "events.parquet")[1]


def test_a_database_file_is_named_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("shop.db")) as database:
        shop().to_sql("events", database, index=False)
    assert "--table" in daybreak("init", "acme", "--from", "sqlite:///shop.db").err
    config, _ = init(tmp_path, "sqlite:///shop.db", "--table", "events")
    assert config["funnels"]["checkout"]["steps"] == STEPS
    assert total(tmp_path, "revenue") == pytest.approx(shop()["amount"].sum())


def test_a_password_is_neither_written_nor_printed(tmp_path, postgres_url, monkeypatch):
    url = sqlalchemy.make_url(postgres_url)
    url = url if url.password else url.set(password="s3cret-word")
    engine, recent = sqlalchemy.create_engine(url), shop()[shop()["ts"] >= "2026-03-01"]
    with engine.begin() as connection:
        recent.to_sql("events", connection, index=False)
    engine.dispose()
    config, said = init(tmp_path, url.render_as_string(hide_password=False), "--table", "events")
    assert (config["warehouse"]["url"], config["funnels"]["checkout"]["steps"]) == ("${WAREHOUSE_URL}", STEPS)
    assert "WAREHOUSE_URL" in said and f":{url.password}@" not in said
    monkeypatch.setenv("WAREHOUSE_URL", url.render_as_string(hide_password=False))
    assert total(tmp_path, "revenue") == pytest.approx(recent["amount"].sum())


@pytest.mark.parametrize(
    "url",
    ["mysql://u:a/b#c@host/db", "trino://host/db?access_token=x", "databricks://token:x@host", "duckdb:///md:a?t=x"],
)
def test_no_url_that_could_hold_a_secret_is_written(url):
    assert not can_be_written(url) and can_be_written("postgresql://reader@host:5432/db")


@pytest.fixture
def ga4(tmp_path):
    """In the shape of GA4's export, whose `user_id` is mostly null."""
    duckdb.from_df(shop()).select(
        """strftime(ts, '%Y%m%d') as event_date, epoch_us(ts) as event_timestamp, event as event_name,
        [{'key': 'page', 'value': {'string_value': 'x'}}] as event_params, null::text as user_id,
        user_id || '.123' as user_pseudo_id,
        epoch_us(min(ts) over (partition by user_id)) as user_first_touch_timestamp,
        {'category': platform, 'language': 'en'} as device, {'country': country, 'city': 'X'} as geo,
        {'medium': if(user_id % 2 = 0, 'organic', 'cpc')} as traffic_source, 'WEB' as platform,
        {'purchase_revenue_in_usd': amount, 'purchase_revenue': 7.0} as ecommerce"""
    ).write_parquet(str(tmp_path / "export.parquet"))
    return tmp_path / "export.parquet"


def test_ga4s_export_is_flattened(tmp_path, ga4):
    config, _ = init(tmp_path, ga4)
    found = [config["activity"][key] for key in ("user", "time", "event", "by")]
    assert found == ["user_pseudo_id", "event_timestamp", "event_name", ["device", "country", "channel"]]
    assert total(tmp_path, "revenue") == pytest.approx(shop()["amount"].sum())
    assert total(tmp_path, "new_users") == shop()["user_id"].nunique()


def test_in_bigquery_ga4s_daily_tables_are_read_together_and_only_for_the_days_wanted(ga4, monkeypatch):
    def sample_of(url, sql):
        """DuckDB stands in for BigQuery, which is never contacted."""
        return duckdb.sql(sql.replace("`my-shop.analytics_1.events_20260310`", f"'{ga4}'")).to_arrow_table().to_pandas()

    monkeypatch.setattr(source, "_sample_of", sample_of)
    located = source.locate("bigquery://my-shop", "my-shop.analytics_1.events_20260310", None, None, None)
    query = sqlglot.parse_one(with_dates(located.activity["sql"], DIALECTS["bigquery"], LAST, LAST), "bigquery")
    assert query.find(sqlglot.exp.Table).name == "events_*"
    assert query.find(sqlglot.exp.Between).this.name == "_table_suffix"


@pytest.mark.parametrize(
    ("text", "problem"),
    [(None, "does not exist"), ("user_id,ts\n", "no rows"), ("user_id,size\n1,2\n", "with --time")],
)
def test_a_file_that_is_no_log_is_refused_with_the_cause(tmp_path, text, problem):
    if text:
        (tmp_path / "log.csv").write_text(text)
    result = daybreak("init", tmp_path / "acme", "--from", tmp_path / "log.csv")
    assert (result.code, problem in result.err) == (2, True)


def test_a_config_is_never_overwritten(tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    assert daybreak("init", tmp_path, "--from", "any.csv").code == 2
    assert (tmp_path / "config.toml").read_text() == "mine"
