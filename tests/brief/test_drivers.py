"""A configured metric's drivers, in the verdict and the digest. All data is simulated."""

from datetime import date, datetime

import pandas as pd
import pytest

from daybreak import api
from daybreak.core.errors import ConfigError
from daybreak.core.period import Period
from daybreak.dataset.snapshot import read_snapshot
from daybreak.render.digest import digest_text
from daybreak.reporting.compose import compose
from daybreak.service.slack.commands import answer
from daybreak.service.slack.request import Request
from tests.support.projects import write_project
from tests.support.spend import signups
from tests.support.watching import watch

SIGNUPS = '[metrics.signups]\nfile = "rows.csv"\ndrivers = ["spend"]\n'
SPEND = '[metrics.spend]\nfile = "rows.csv"\nvalue = "spend"\n'


def morning(folder, rows, config):
    rows.to_csv(folder / "rows.csv", index=False)
    project = write_project(folder, config, report='period = "day"')
    shown = project.settings.metrics_of(project.config.report("report"))
    snapshot = read_snapshot(project, datetime(2026, 3, 2), metrics=shown)
    brief = compose(project, "report", Period.ending_by(date(2026, 3, 1), "day"), watch(project, snapshot, live=False))
    return {reading.metric: reading.status for reading in brief.readings}, digest_text(brief, project.settings.style)


@pytest.mark.parametrize("days", [1, 3, 10])
def test_a_cut_in_spend_is_explained_and_does_not_alert(tmp_path, days):
    rows = signups(last_spend=[0] * days)
    statuses, text = morning(tmp_path, rows, SIGNUPS + SPEND + "alerts = false")
    assert statuses == {"signups": "expected"}
    assert "Spend was 100% below usual, so Signups was expected" in text and "no experiment" in text


def test_without_its_driver_the_same_cut_alerts(tmp_path):
    rows = signups(last_spend=[2000] * 20 + [0] * 3)
    assert morning(tmp_path, rows, '[metrics.signups]\nfile = "rows.csv"')[0] == {"signups": "alert"}


def test_a_fault_during_a_cut_still_alerts(tmp_path):
    rows = signups(last_spend=[500] * 3)
    rows.loc[rows.index[-1], "value"] *= 0.5
    assert morning(tmp_path, rows, SIGNUPS + SPEND + "alerts = false")[0] == {"signups": "alert"}


def test_a_driver_that_collapses_with_its_metric_explains_no_outage_unless_that_was_the_plan(tmp_path):
    rows = signups(effect=30, last_spend=[100])
    assert morning(tmp_path, rows, SIGNUPS + SPEND + "alerts = false")[0] == {"signups": "alert"}
    rows[-5:].to_csv(tmp_path / "plan.csv", index=False)
    assert morning(tmp_path, rows, SIGNUPS + SPEND + 'plan = "plan.csv"')[0] == {"signups": "expected"}


@pytest.mark.parametrize("source", ["plan file", "future rows", "query", "neither"])
def test_the_future_comes_from_a_plan_or_is_forecast(tmp_path, source):
    rows = signups()
    rows["date"] += pd.Timestamp.now("UTC").tz_localize(None).normalize() - rows["date"].iloc[-14]
    rows[:-14].to_csv(tmp_path / "rows.csv", index=False)
    rows.to_csv(tmp_path / "all.csv", index=False)
    spend = {
        "plan file": SPEND + 'plan = "all.csv"',
        "future rows": SPEND.replace("rows.csv", "all.csv"),
        "query": "[metrics.spend]\nsql = \"select date, spend as value from 'all.csv' where date < :end\"",
        "neither": SPEND,
    }
    write_project(tmp_path, SIGNUPS + spend[source])
    ahead = api.forecast("signups", config=tmp_path / "config.toml")
    assert set(ahead["drivers"]) == {"spend: forecast" if source == "neither" else "spend: plan"}
    if source != "neither":
        assert ahead["forecast"].tolist() == pytest.approx(rows["truth"][-14:].tolist(), rel=0.06)


def test_slack_takes_a_what_if_on_spend(tmp_path):
    signups().to_csv(tmp_path / "rows.csv", index=False)
    slack = '\n[slack]\nbot_token = "xoxb-1"\nfull_access = ["U0000000001"]\n'
    project = write_project(tmp_path, SIGNUPS + SPEND + "alerts = false" + slack, report='period = "day"')
    read_snapshot(project, datetime(2026, 3, 2))
    said = str(answer(project, Request("U0000000001", "", "D0000000001", "whatif spend -50% 2w")).message.blocks)
    assert "With Spend -50%, expect Signups" in said and "below the baseline" in said
    assert "Spend is itself forecast" in said and "no experiment" in said


@pytest.mark.parametrize(
    ("config", "message"),
    [(SIGNUPS, "drivers of signups"), (SPEND + 'plan = "plan.csv"', "only a driver has one")],
)
def test_config_mistakes_are_named(tmp_path, config, message):
    with pytest.raises(ConfigError, match=message):
        write_project(tmp_path, config)
