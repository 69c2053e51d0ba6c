"""A report reads, waits for and judges only its own metrics."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import time_machine

from daybreak import api
from tests.support.projects import write_project
from tests.support.shops import DAY, METRIC, QUICK, morning_after, write_orders

pytestmark = pytest.mark.usefixtures("cheap_pdf")
ERRORS = '[metrics.errors]\nfile = "errors.csv"\ngrain = "hour"\ngood = "down"\n'
NEVER_ENDS = "select current_date as date, count(*) as value from range(1000000000000) a, range(1000000) b"


@pytest.fixture(autouse=True)
def at_three():
    with time_machine.travel(morning_after(DAY, hour=3, minute=5)):
        yield


def open_project(folder, slack, config="", spike=1):
    hours = pd.date_range(
        end=datetime.combine(DAY + timedelta(days=1), datetime.min.time()) + timedelta(hours=2),
        periods=24 * 30,
        freq="h",
    )
    errors = np.random.default_rng(0).poisson(200, len(hours))
    errors[-1] *= spike
    pd.DataFrame({"date": hours, "value": errors}).to_csv(folder / "errors.csv", index=False)
    write_orders(folder)
    return write_project(
        folder,
        f"{config}\n{METRIC}{ERRORS}{slack.config}",
        hourly='period = "hour"\nalerts_only = true\nslack = ["C0000000001"]',
        daily='metrics = ["orders"]\nslack = ["C0000000001"]',
    )


def test_an_hourly_report_opens_no_incident_on_a_half_loaded_metric_of_another(tmp_path, slack):
    project = open_project(tmp_path, slack)
    write_orders(tmp_path, outages=[DAY])
    assert api.run_report(project, "hourly").status == "quiet"
    assert api.status(project).incidents == ()
    write_orders(tmp_path)
    brief = api.run_report(project, "daily").brief
    assert (brief.stories, brief.changes, len(slack.messages)) == ((), (), 1)


def test_a_query_that_hangs_is_not_sent_for_a_report_that_lacks_its_metric(tmp_path, slack):
    project = open_project(tmp_path, slack, f'[metrics.slow]\nsql = "{NEVER_ENDS}"')
    assert [api.run_report(project, name).problems for name in ("hourly", "daily")] == [(), ()]


def test_a_day_that_is_not_ready_holds_back_no_hourly_metric(tmp_path, slack):
    project = open_project(tmp_path, slack, '[warehouse]\nready_sql = "select false"', spike=9)
    hourly, daily = (api.run_report(project, name, patient=False).brief for name in ("hourly", "daily"))
    assert (hourly.late, [story.incidents[0].metric for story in hourly.stories]) == ((), ["errors"])
    assert [(late.metric, late.reason) for late in daily.late] == [("orders", "not_ready")]


def test_each_source_can_have_its_own_readiness(tmp_path):
    write_orders(tmp_path)
    sources = {"shared": "", "ready": 'ready_sql = "select true"', "unasked": 'ready_sql = ""'}
    tables = "".join(f"{METRIC.replace('orders]', f'{name}]')}{key}\n" for name, key in sources.items())
    project = write_project(tmp_path, f'[warehouse]\nready_sql = "select false"\n{tables}', daily="")
    assert [late.metric for late in api.run_report(project, "daily", send=False).brief.late] == ["shared"]


def test_an_incident_gains_its_factors_when_a_report_reads_them(tmp_path, slack):
    write_orders(tmp_path, outages=[DAY])
    twin = METRIC.replace("orders]", "revenue]") + 'factors = ["orders"]\n'
    to_slack = 'slack = ["C0000000001"]\n'
    project = write_project(
        tmp_path, METRIC + twin + slack.config + QUICK, alone=f'{to_slack}metrics = ["revenue"]', both=to_slack
    )
    api.run_report(project, "alone")
    incidents = [i for story in api.run_report(project, "both").brief.stories for i in story.incidents]
    assert [f.metric for i in incidents if i.metric == "revenue" for f in i.explanation.factors][:1] == ["orders"]
