"""Reports, targets, Slack, the command line and Python agree, after a mark, a note and a half-loaded day."""

import io
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import time_machine

from daybreak import api
from daybreak.render.numbers import Formatter
from daybreak.service.slack.commands import answer
from daybreak.service.slack.request import Request
from tests.support.projects import daybreak, write_project
from tests.support.shops import DAY, morning_after
from tests.support.slack import FakeSlack
from tests.support.slack_limits import words

CHANNEL, USUAL = "C0000000001", 1000
FIRST, OUTAGE, SALE, DEADLINE = (DAY + timedelta(days=days) for days in (-119, -9, -40, 6))
CONFIG = f"""
[activity]
file = "events.parquet"
[metrics.sales]
file = "sales.csv"
ready_sql = "select max(date) >= :start from 'loaded.csv'"
[[targets]]
metric = "dau"
value = {USUAL}
by = {DEADLINE}
[[targets]]
metric = "sales"
value = {USUAL}
by = {DEADLINE}
[[targets]]
metric = "sales"
value = 25000
since = 2026-03-01
by = 2026-03-31
"""


def load(folder, until):
    """Simulated users and sales. Both double in a sale, and lose 40% from the outage on."""
    random, days = np.random.default_rng(0), pd.date_range(FIRST, DAY)
    factors = np.where(days.date >= OUTAGE, 0.6, np.where(days.date == SALE, 2, 1))
    sales = pd.DataFrame({"date": days, "value": USUAL * factors * random.normal(1, 0.01, len(days))})
    logs = []
    for number, (day, factor) in enumerate(zip(days, factors, strict=True)):
        users = np.r_[np.flatnonzero(random.random(2450) < 0.4 * factor), 10_000 + 20 * number + np.arange(20)]
        logs.append(pd.DataFrame({"user_id": users, "ts": day + pd.to_timedelta(random.random(len(users)), "D")}))
    log, until = pd.concat(logs), pd.Timestamp(until)
    log[log["ts"] < until].to_parquet(folder / "events.parquet")
    loaded_share = ((until - sales["date"]) / pd.Timedelta(days=1)).clip(0, 1)
    sales.assign(value=sales["value"] * loaded_share)[loaded_share > 0].to_csv(folder / "sales.csv", index=False)
    sales[loaded_share == 1].to_csv(folder / "loaded.csv", index=False)


def ask(project, text, button=None):
    return words(answer(project, Request("U0000000001", "ann", CHANNEL, text, button)).message.model_dump())


@pytest.fixture(scope="module")
def morning(tmp_path_factory):
    """The project and its Brief, on a morning when the day before has loaded only until 07:00."""
    folder, day_before = tmp_path_factory.mktemp("one"), DAY - timedelta(days=1)
    with FakeSlack() as slack:
        project = write_project(folder, CONFIG + slack.config, daily=f'slack = ["{CHANNEL}"]')
        with time_machine.travel(morning_after(day_before)):
            load(folder, DAY)
            api.run_report(project, "daily")
            for incident in api.status(project).incidents:
                ask(project, incident.id, button="real")
            ask(project, f'note {SALE} "Sale"')
            ask(project, f'note {DEADLINE - timedelta(days=2)} "Sale"')
        with time_machine.travel(morning_after(DAY)):
            load(folder, f"{DAY} 07:00")
            yield project, api.run_report(project, "daily", patient=False).brief


@pytest.mark.parametrize("metric", ["dau", "sales"])
def test_every_forecast_is_the_same(morning, metric):
    project, brief = morning
    config = project.config.file
    (outlook,) = (outlook for outlook in brief.outlooks if outlook.metric == metric)
    reported = {point.at.date(): point.band.expected for point in outlook.points if point.band}
    assert min(reported) == DAY, "the half-loaded day is still to come"
    assert reported[DEADLINE] == pytest.approx(USUAL, rel=0.1), "the marked outage is not learnt"
    assert reported[DEADLINE - timedelta(days=2)] > 1.3 * USUAL, "the noted sale is expected again"

    printed = pd.read_csv(io.StringIO(daybreak("forecast", metric, "--config", config, "--format", "csv").out))
    assert printed["forecast"].tolist() == pytest.approx(list(reported.values()), rel=1e-5)
    assert api.forecast(metric, config=config)["forecast"].tolist() == pytest.approx(list(reported.values()))
    target = next(status for status in brief.targets if status.target.metric == metric)
    assert target.expected == pytest.approx(reported[DEADLINE])
    about = Formatter("en_US").about(reported[DEADLINE], brief.metrics[metric])
    assert f"expect about {about} on" in ask(project, f"forecast {metric} 7d")


def test_growth_forecasts_as_the_report_does(morning):
    project, brief = morning
    table = api.growth(config=project.config.file, horizon=14)
    for outlook in (outlook for outlook in brief.outlooks if outlook.metric in ("dau", "new_users")):
        reported = [point.band.expected for point in outlook.points if point.band]
        assert table[table["metric"] == outlook.metric]["forecast"].tolist() == pytest.approx(reported)


def test_targets_are_the_same_everywhere(morning):
    project, brief = morning
    table = api.targets(config=project.config.file)
    assert table["expected"].tolist() == pytest.approx([status.expected for status in brief.targets])
    assert table["chance"].tolist() == pytest.approx([status.chance for status in brief.targets])
    march = api.forecast("sales", config=project.config.file, horizon=1, sum_over="month").iloc[0]
    assert (march["forecast"], march["lo_80"]) == pytest.approx((brief.targets[2].expected, brief.targets[2].lo_80))
    lines = [line for line in ask(project, "targets").splitlines() if "🎯" in line]
    assert len(lines) == 3 and all(line.strip() in ask(project, "digest") for line in lines)


@pytest.mark.parametrize("metric", ["dau", "sales"])
def test_a_half_loaded_day_is_neither_explained_nor_detected(morning, metric):
    project, brief = morning
    (reading,) = (reading for reading in brief.readings if reading.metric == metric)
    assert reading.status == "late"
    found, last = (
        api.explain(metric, config=project.config.file),
        api.detect(metric, config=project.config.file).iloc[-1],
    )
    assert found.start == last["date"] == reading.period.start
    assert (found.actual, found.expected) == pytest.approx((reading.actual, reading.band.expected), rel=1e-5)
    assert (last["value"], last["expected"]) == pytest.approx((reading.actual, reading.band.expected), rel=1e-5)
    assert f"the expected {Formatter('en_US').value(found.expected, brief.metrics[metric])}" in ask(
        project, f"why {metric}"
    )
