import duckdb
import pandas as pd
import pytest

from daybreak import api
from daybreak.core.errors import InputError
from daybreak.growth.tables import Table, Tables, cohorts_from
from tests.support.cohorts import aggregate, simulate_log, true_curve
from tests.support.projects import daybreak, write_project


@pytest.fixture(scope="module")
def log():
    return simulate_log(days=60, new_users=150)


@pytest.fixture(scope="module")
def tables(log):
    return aggregate(log, oldest_age=30)


def dau(tables, **options):
    return api.growth(**tables, **options).query("metric == 'dau'").set_index("date")["forecast"]


def changed(tables, name, row, **cells):
    table = tables[name].copy()
    for column, value in cells.items():
        table[column] = table[column].where(table.index != row, value)
    return tables | {name: table}


def as_counts(tables):
    rows = tables["retention"].merge(tables["new_users"], left_on="cohort", right_on="date")
    return tables | {
        "retention": rows.assign(count=(rows["rate"] * rows["new_users"]).round())[["cohort", "age", "count"]]
    }


def test_counts_and_rates_with_a_percent_sign_mean_what_rates_do(tables):
    percentages = tables["retention"].assign(rate=lambda rows: rows["rate"].map("{:.10%}".format))
    assert list(dau(as_counts(tables))) == list(dau(tables)) == list(dau(tables | {"retention": percentages}))


def test_of_duplicate_rows_the_last_wins(tables):
    twice = pd.concat([tables["retention"].assign(rate=0.9), tables["retention"]])
    assert dau(tables | {"retention": twice}).equals(dau(tables))


@pytest.mark.parametrize("name", ["new_users", "old_users"])
def test_the_tables_are_cut_to_the_day_that_all_of_them_reach(tables, name, caplog):
    assert dau(tables | {name: tables[name][:-3]}).equals(dau(tables, as_of="2024-02-26"))
    assert f"after 2024-02-26 are left out, since the {name} table ends" in caplog.text


def test_rows_dated_in_the_future_are_not_taken_for_fact(tables):
    later = pd.DataFrame({"date": [pd.Timestamp("2099-01-01")], "new_users": [5]})
    assert dau(tables | {"new_users": pd.concat([tables["new_users"], later])}).equals(dau(tables))


def test_users_past_the_last_age_are_estimated_when_no_pool_takes_them_in(log, caplog):
    short = aggregate(log, oldest_age=14)
    del short["old_users"]
    assert dau(short).mean() == pytest.approx(dau(aggregate(log)).mean(), rel=0.1)
    assert "No table counts users past age 14" in caplog.text


def test_a_weekday_with_no_rows_anywhere_is_a_closed_day(log):
    forecast = dau(aggregate(log[log["ts"].dt.day_of_week != 5]))
    assert forecast[forecast.index.day_of_week == 5].max() == 0


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("retention", {"rate": 45}, r"retention table, row 7: rate is 45\. .* write 45% or 0\.45"),
        ("retention", {"rate": -0.1}, "row 7: rate is -0.1. A rate cannot be negative"),
        ("retention", {"age": -1}, "row 7: age is -1. .* cannot be negative"),
        ("retention", {"age": 1.5}, "row 7: age is 1.5. Give a whole number"),
        ("retention", {"rate": None}, "hole: the cohort from 2024-01-01 has no value at age 8"),
        (
            "retention",
            {"cohort": pd.Timestamp("2023-06-01")},
            "row 7: cohort is 2023-06-01. Add that day",
        ),
        ("old_users", {"rate": 1.2}, "old_users table, row 7: rate is 1.2"),
        ("old_users", {"rate": None}, "has no rate for 2024-02-08"),
        ("new_users", {"new_users": None}, "new_users table, row 7: new_users is blank"),
        ("new_users", {"date": pd.Timestamp("2024-01-01")}, "row 7: date is 2024-01-01. An earlier row has that day"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row_and_cause(tables, name, cells, cause):
    with pytest.raises(InputError, match=cause):
        dau(changed(tables, name, 7, **cells))


def test_more_returns_than_users_are_refused(tables):
    with pytest.raises(InputError, match=r"row 7: count is 9999\. That is more than the cohort's new users"):
        dau(changed(as_counts(tables), "retention", 7, count=9999))


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        ("age in (1, 7, 30)", "no rows for age 2"),
        ("cohort.dt.day_of_year != 20", "the cohort from 2024-01-20 has no value at age 1"),
        ("not (cohort.dt.day_of_year == 20 and age == 3)", "the cohort from 2024-01-20 has no value at age 3"),
    ],
)
def test_rows_left_out_where_many_users_are_expected_are_a_hole(tables, kept, cause):
    with pytest.raises(InputError, match=cause):
        dau(tables | {"retention": tables["retention"].query(kept)})


def test_tables_by_segment_give_each_segment_its_own_forecast(log):
    halves = {name: aggregate(log[(log["user_id"] % 3 == 0) == (name == "small")], 30) for name in ("small", "large")}
    both = {
        role: pd.concat([half[role].assign(shop=name) for name, half in halves.items()]) for role in halves["small"]
    }
    small = (
        api.growth(**both, by="shop").query("shop == 'small'").pivot(index="date", columns="metric", values="forecast")
    )
    assert list(small["dau"]) == list(dau(halves["small"]))
    assert small["retention_d7"].mean() == pytest.approx(true_curve(7), rel=0.15)


def test_tables_in_the_config_feed_the_command_and_the_reports(tables, tmp_path):
    retention = tables["retention"]
    with duckdb.connect(tmp_path / "warehouse.duckdb") as warehouse:
        warehouse.from_df(retention).create("triangle")
        warehouse.from_df(tables["old_users"]).create("pool")
    tables["new_users"].to_csv(tmp_path / "new.csv", index=False)
    config = write_project(
        tmp_path,
        """
        [warehouse]
        url = "duckdb:///warehouse.duckdb"
        [cohorts]
        new_users = { file = "new.csv" }
        retention = { table = "triangle" }
        old_users = { sql = "select * from pool" }
        """,
        daily='period = "day"',
        weekly='period = "week"',
    ).config.file
    assert dau({}, config=config, as_of="2024-02-29").equals(dau(tables))
    for report in ("daily", "weekly"):
        result = daybreak(
            "run", report, "--config", config, "--as-of", "2024-02-29", "--no-send", "--out", tmp_path / report
        )
        assert result.code == 0, result.err
        assert "Day-7 retention" in next((tmp_path / report).glob("*.html")).read_text()


def test_tables_that_are_too_large_name_the_limit_that_applies():
    days = pd.date_range("2024-01-01", periods=10)
    new_users = Table("new users", pd.DataFrame({"date": days, "new_users": 100}))
    retention = Table("retention", pd.DataFrame({"cohort": days, "age": 1, "rate": 0.5}))

    with pytest.raises(InputError, match=r"10 days and 2 ages pass limits\.max_cells \(19\)"):
        cohorts_from(Tables(new_users, retention, None), days[-1].date(), max_cells=19)
