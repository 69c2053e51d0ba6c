import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from daybreak.analyses.explain import why
from daybreak.api import explain
from daybreak.core.errors import InputError
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from tests.support.gaps import DAY, LAST, changed, counted, named, segment, usual
from tests.support.projects import daybreak, write_project
from tests.support.watching import watch

BY = "platform,country,channel"
REVENUE = """
[metrics.revenue]
file = "revenue.csv"
by = ["platform", "country", "channel"]
"""


@pytest.fixture
def outage(tmp_path):
    counted(changed(usual(), 0.3, platform="android", country="US")).to_csv(tmp_path / "revenue.csv", index=False)
    return tmp_path / "revenue.csv"


def test_json_names_each_cause_with_its_share(outage):
    (cause,) = json.loads(daybreak("explain", outage, "--by", BY, "--format", "json").out)["causes"]
    assert cause["segment"] == {"country": "US", "platform": "android"}
    assert cause["share"] == pytest.approx(1, abs=0.1)


def test_the_table_says_when_no_single_segment_explains_the_gap(outage):
    result = daybreak("explain", outage, "--by", BY, "--as-of", "2026-06-26", "--target", "90000")
    assert "No single segment" in result.err
    assert "90,000" in result.out


def test_a_dataframe_gives_a_table_whose_parts_add_up():
    table = explain(counted(changed(usual(), 0.5, country="DE")), by=BY).to_frame()
    assert table["part"].tolist() == ["total", "country=DE", "(the rest)"]
    assert table["contribution"][1:].sum() == pytest.approx(table["contribution"][0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--against", "target"], "has no target"),
        (["--segment", "contry=US"], "Did you mean 'country'"),
        (["--segment", "US"], "NAME=VALUE"),
        (["--target", "5", "--against", "last-week"], "does not go with"),
        (["--since", "2027-01-01"], "has no value for 2027-01-01"),
    ],
)
def test_bad_usage_names_the_cause(outage, options, message):
    result = daybreak("explain", outage, "--by", BY, *options)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_monthly_target_is_due_in_proportion_to_the_days_gone(outage):
    target = '[[targets]]\nmetric = "revenue"\nvalue = 3e6\nsince = 2026-06-01\nby = 2026-06-30'
    project = write_project(outage.parent, REVENUE + target)
    found = explain("revenue", against="target", as_of="2026-06-27", config=project.config.file)
    assert (found.start.date(), found.expected) == (date(2026, 6, 1), pytest.approx(2.7e6))


def test_why_tells_nothing_of_other_metrics_or_segments(outage):
    project = write_project(outage.parent, REVENUE + REVENUE.replace("metrics.revenue", "metrics.revenues"))
    snapshot = read_snapshot(project, LAST + DAY)
    found = why(
        project, project_dataset(project, snapshot), "revenue", within=segment(country="DE"), permitted=["revenue"]
    )
    assert "US" not in json.dumps(found.to_dict())
    with pytest.raises(InputError, match=r"no metric 'revenues'\. Did you mean 'revenue'"):
        why(project, project_dataset(project, snapshot), "revenues", permitted=["revenue"])
    with pytest.raises(InputError, match=r"no values for country=UK\.$"):
        why(project, project_dataset(project, snapshot), "revenue", within=segment(country="UK"))


def test_during_an_incident_why_compares_with_the_time_before_it(tmp_path):
    rows = counted(changed(usual(days=120), 0.3, since=LAST - 5 * DAY, platform="android"))
    rows.to_csv(tmp_path / "revenue.csv", index=False)
    project = write_project(tmp_path, REVENUE)
    snapshot = read_snapshot(project, LAST + DAY)
    incidents = watch(project, snapshot, live=True).incidents
    incident = next(each for each in incidents if each.state == "open" and not each.segment)
    found = why(project, project_dataset(project, snapshot), "revenue", LAST.date())
    assert named(found) == [{"platform": "android"}]
    assert found.expected == incident.latest.expected


def test_users_on_two_platforms_are_not_counted_twice(tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range(end=LAST, periods=30)
    log = pd.MultiIndex.from_product([range(900), days, ["ios", "web"]], names=["user_id", "ts", "platform"]).to_frame()
    log["country"] = np.array(["US", "DE", "BR"])[log["user_id"] % 3]
    log = log[rng.random(len(log)) < np.where((log["ts"] == LAST) & (log["country"] == "DE"), 0.1, 0.6)]
    log.to_parquet(tmp_path / "log.parquet", index=False)
    project = write_project(tmp_path, '[activity]\nfile = "log.parquet"\nby = ["platform", "country"]')
    found = why(project, project_dataset(project, read_snapshot(project, LAST + DAY)), "dau")
    (cause,), today = found.causes, log[log["ts"] == LAST]
    assert (found.actual, found.rest) == (today["user_id"].nunique(), None)
    assert (cause.segment, cause.actual) == (segment(country="DE"), today.query("country == 'DE'")["user_id"].nunique())
    assert cause.expected == pytest.approx(300 * (1 - 0.4**2), rel=0.05)
    assert cause.returning_share == pytest.approx(1, abs=0.02)
