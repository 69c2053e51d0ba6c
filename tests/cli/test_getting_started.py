import json
import re
from datetime import UTC, datetime, timedelta

import duckdb
import pandas as pd
import pytest
import time_machine

from daybreak.brief.model import Brief
from daybreak.core.segment import Segment
from daybreak.project import now
from tests.support.projects import daybreak, write_project


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with time_machine.travel(datetime(2026, 9, 16, 15, tzinfo=UTC)):  # on a holiday, another metric may lead
        return folder, daybreak("demo", "--out", folder)


def read_brief(folder, report):
    return Brief.model_validate_json(next(folder.glob(f"output/reports/{report}-*.json")).read_bytes())


def test_the_demo_writes_its_reports_and_says_that_they_are_simulated(demo):
    folder, result = demo
    assert result.code == 0, result.err
    pdfs = list(folder.glob("output/reports/*.pdf"))
    assert len(pdfs) == 4
    assert all(str(pdf) in result.out and pdf.read_bytes().startswith(b"%PDF") for pdf in pdfs)
    assert "simulated" in next(folder.glob("output/reports/daily-*.html")).read_text().lower()


def test_the_demos_fault_is_traced_to_its_step_and_segment(demo):
    (story,) = read_brief(demo[0], "daily").stories
    lead, main = story.incidents[0], story.incidents[0].explanation.main_factor
    assert (lead.metric, lead.state, main.step) == ("revenue", "open", "payment")
    assert (main.segments or (lead.segment,)) == (Segment.of({"platform": "Android", "country": "US"}),)


def test_the_demos_users_behave_like_an_apps(demo):
    weekly = read_brief(demo[0], "weekly")
    actuals = {reading.metric: reading.actual for reading in weekly.readings}
    assert 0.35 < actuals["dau"] / actuals["wau"] < 0.6
    assert weekly.accounting[-1].retained > weekly.accounting[-1].resurrected > 0


def test_the_demos_weekly_figures_equal_an_independent_count(demo):
    brief = read_brief(demo[0], "weekly")
    with duckdb.connect(demo[0] / "warehouse.duckdb", read_only=True) as warehouse:
        events = warehouse.sql("select user_id, ts from events").df()
    events["day"] = events["ts"].dt.tz_localize("UTC").dt.tz_convert(brief.timezone).dt.tz_localize(None).dt.floor("D")
    week = events[(events["day"] >= brief.period.start) & (events["day"] < brief.period.end)]
    first_days = events.groupby("user_id")["day"].min()
    actuals = {reading.metric: reading.actual for reading in brief.readings}
    assert actuals["wau"] == brief.accounting[-1].active == week["user_id"].nunique()
    assert actuals["dau"] == pytest.approx(week.groupby("day")["user_id"].nunique().mean())
    assert actuals["new_users"] == first_days.isin(week["day"]).sum()


def test_the_demo_never_overwrites_a_real_project(tmp_path):
    (tmp_path / "config.toml").write_text('name = "Mine"')
    result = daybreak("demo", "--out", tmp_path)
    assert (result.code, (tmp_path / "config.toml").read_text()) == (2, 'name = "Mine"')
    assert "--out" in result.err


def test_a_starter_project_checks_out_once_it_has_a_warehouse(demo, tmp_path, monkeypatch):
    assert daybreak("init", tmp_path).code == 0
    assert json.loads((tmp_path / "slack-manifest.json").read_text())["settings"]["socket_mode_enabled"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WAREHOUSE_URL", raising=False)
    unset = daybreak("check")
    assert (unset.code, "WAREHOUSE_URL is not set" in unset.err) == (2, True)

    monkeypatch.setenv("WAREHOUSE_URL", f"duckdb:///{demo[0] / 'warehouse.duckdb'}")
    result = daybreak("check", "--show-sql", "--as-of", "2026-09-15")
    assert result.code == 0, result.err
    for expected in ("OK      dau: ", "SELECT", "retention_d1", "Definitions", "daily: ", "08:00 UTC"):
        assert expected in result.out


def test_a_run_or_check_on_data_that_ended_long_ago_names_the_day_to_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ends = {name: now().date() - timedelta(days=ago) for name, ago in {"old": 40, "slow": 3, "fresh": 1}.items()}
    for name, end in ends.items():
        pd.DataFrame({"date": pd.date_range(end=end, periods=30), "value": 100}).to_csv(f"{name}.csv", index=False)
    config = "".join(f'[metrics.{name}]\nfile = "{name}.csv"\n' for name in ends)
    write_project(
        tmp_path, config, old='metrics = ["old"]', slow='metrics = ["slow"]', mixed='metrics = ["old", "fresh"]'
    )
    assert f"add --as-of {ends['old']}" in daybreak("run", "old", "--no-send").err
    checked = daybreak("check").out
    assert checked.count("It is late") == 2 and re.findall(r"--as-of ([\d-]+)", checked) == [str(ends["old"])]
    for arguments in (["old", "--as-of", ends["old"]], ["slow"], ["mixed"]):
        result = daybreak("run", *arguments, "--no-send")
        assert (result.code, "--as-of" in result.err) == (0, False)


def test_init_keeps_the_files_that_exist(tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    assert "Kept" in daybreak("init", tmp_path).out
    assert (tmp_path / "config.toml").read_text() == "mine"


def test_check_names_each_failure_and_sends_nothing(tmp_path, slack, smtp):
    config = '[metrics.sales]\nsql = "select * from nowhere"\n' + slack.config + smtp.config
    write_project(tmp_path, config, daily='slack = ["C9999999999"]\nemail = ["leads@example.com"]')
    result = daybreak("check", "--config", tmp_path / "config.toml")
    assert result.code == 1
    assert "FAILED  sales: " in result.out
    assert "FAILED  Slack C9999999999: " in result.out
    assert "OK      E-mail: " in result.out
    assert (slack.messages, smtp.messages) == ([], [])


@pytest.mark.parametrize("command", [("init",), ("demo", "--out")])
def test_a_folder_that_cannot_be_made_is_named_without_a_traceback(tmp_path, command):
    (tmp_path / "file").touch()
    result = daybreak(*command, tmp_path / "file" / "acme")
    assert (result.code, "Traceback" in result.err) == (2, False)
    assert f"{tmp_path / 'file' / 'acme'}" in result.err
