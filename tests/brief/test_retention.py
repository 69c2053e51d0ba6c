"""A report shows the retention that suits its log, and the heat map follows."""

import json

import pandas as pd
import pytest

from tests.support.projects import daybreak, write_project

LOG = '[activity]\nfile = "events.parquet"\nevent = "event"\n'
DAILY = ["retention_d1", "retention_d7", "retention_d30"]


def report(folder, period, as_of, *, new_users, back_after, config="", listed=""):
    """Each day from January to June has `new_users`, of whom every second one is back after `back_after` days."""
    days = pd.date_range("2024-01-01", "2024-06-30")
    joined = pd.DataFrame({"ts": days.repeat(new_users), "event": "visit"}).rename_axis("user_id").reset_index()
    back = joined[::2].assign(ts=lambda rows: rows["ts"] + pd.Timedelta(days=back_after), event="buy")
    pd.concat([joined, back[back["ts"] <= days[-1]]]).to_parquet(folder / "events.parquet")
    project = write_project(folder, LOG + config, usual=f'period = "{period}"\n{listed}')
    result = daybreak("run", "usual", "--config", project.config.file, "--as-of", as_of, "--no-send", "--out", folder)
    assert result.code == 0, result.err
    brief = json.loads(next(folder.glob("*.json")).read_text())
    assert not brief["late"]
    return brief, {each["metric"]: each for each in brief["readings"] if brief["metrics"][each["metric"]]["retention"]}


@pytest.mark.parametrize(
    ("new_users", "back_after", "config", "shown"),
    [
        (12, 1, "", DAILY),
        (4, 7, "", ["retention_w1", "retention_m1"]),
        (40, 30, "", ["retention_m1"]),
        (2, 30, "[activity.metrics.retention_d30]\nalerts = false", ["retention_d30", "retention_m1"]),
        (2, 30, 'retention = ["d1", "d7", "d30"]', DAILY),
    ],
)
def test_the_default_is_the_shortest_cohort_with_enough_users_back(tmp_path, new_users, back_after, config, shown):
    _, readings = report(tmp_path, "day", "2024-06-20", new_users=new_users, back_after=back_after, config=config)
    assert list(readings) == shown


def test_a_report_that_names_daily_retention_keeps_it(tmp_path):
    _, readings = report(tmp_path, "day", "2024-06-20", new_users=2, back_after=7, listed='metrics = ["retention_d7"]')
    assert readings["retention_d7"]["actual"] == 0.5


def test_a_monthly_report_has_the_cohort_that_its_short_month_completed(tmp_path):
    brief, readings = report(tmp_path, "month", "2024-04-30", new_users=2, back_after=30)

    # Of March's 62 new users 31 come back, but one of them does so on 31 March.
    assert readings["retention_m1"]["period"]["start"].startswith("2024-03-01")
    assert (readings["retention_m1"]["actual"], readings["retention_m1"]["cohort_size"]) == (30 / 62, 62)
    heat = brief["retention_map"]
    assert (heat["age_grain"], heat["ages"]) == ("month", [1, 2, 3])
    assert [row["rates"] for row in heat["rows"]] == [[29 / 62, 1 / 62, 0], [0.5, 0, None], [30 / 62, None, None]]


def test_the_heat_map_follows_a_named_event(tmp_path):
    config = '[metrics.bought]\nevent = "buy"\nretention = "d3"\n[metrics.visited]\nevent = "visit"\nretention = "d3"'
    listed = 'metrics = ["bought", "visited"]'
    brief, readings = report(tmp_path, "week", "2024-06-16", new_users=2, back_after=3, config=config, listed=listed)

    assert [reading["actual"] for reading in readings.values()] == [0.5, 0]
    assert brief["retention_map"]["rows"][0]["rates"][:3] == [0, 0.5, 0]
    assert "The cohorts behind Bought" in next(tmp_path.glob("*.html")).read_text()
