"""An hourly report on a simulated log, from the rows to what Slack shows."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import time_machine

from daybreak.alerting.feedback import list_incidents
from daybreak.alerting.scopes import false_alarm_rates
from daybreak.core.errors import ConfigError
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import stored_snapshot
from daybreak.jobs.replay import replay
from daybreak.jobs.run import run_report
from daybreak.render.pages import report_html
from daybreak.service.slack.commands import answer
from daybreak.service.slack.request import Request
from tests.support.projects import write_project
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import pings, words

DAY, OWNER = datetime(2026, 3, 17), "U0000000007"
LOUD = "<!channel>"
HOURLY = f'period = "hour"\nalerts_only = true\nslack = ["{CHANNEL}"]\n'
CONFIG = f"""
timezone = "{{zone}}"
source_timezone = "{{zone}}"
[activity]
file = "events.parquet"
event = "event"
by = ["platform"]
retention = []
[activity.metrics.dau]
alert_below = 500
[metrics.revenue]
event = "buy"
value = "amount"
unit = "currency"
owner = "{OWNER}"
dashboard = "https://charts.example.com/d?id=1&view=2"
"""


def at(hour, minute=0, days=0):
    return DAY + timedelta(days=days, hours=hour, minutes=minute)


def simulate(last_day=DAY, night=3):
    """About 150 visits an hour by day, and a few at night. Half of them buy."""
    random = np.random.default_rng(3)
    hours = pd.date_range(last_day - timedelta(days=34), last_day + timedelta(days=2), freq="h")
    starts = hours.repeat(random.poisson(np.where(hours.hour >= 7, 150, night)))
    visits = pd.DataFrame({"ts": starts + pd.to_timedelta(random.integers(3600, size=len(starts)), "s")})
    visits = visits.assign(
        user_id=random.integers(10**9, size=len(visits)), platform=random.choice([LOUD, "ios"], len(visits))
    )
    bought = visits.sample(frac=0.5, random_state=1).assign(event="buy", amount=20.0)
    return pd.concat([visits.assign(event="view"), bought], ignore_index=True)


class Shop:
    def __init__(self, folder, slack, clock, zone="UTC", **reports):
        self.folder, self.clock, self.zone, self.log = folder, clock, ZoneInfo(zone), simulate()
        self.project = write_project(folder, CONFIG.format(zone=zone) + slack.config, **{"hourly": HOURLY} | reports)

    def lose(self, start, end=datetime.max, rows="ts == ts"):
        self.log = self.log[~(self.log["ts"].between(start, min(end, at(99))) & self.log.eval(rows))]

    def run(self, moment, report="hourly", loaded=None):
        self.clock.move_to(moment.replace(tzinfo=self.zone).astimezone(UTC))
        self.log[self.log["ts"] <= (loaded or moment)].to_parquet(self.folder / "events.parquet")
        result = run_report(self.project, report, wait=False)
        assert result.status in ("done", "quiet") and not result.problems
        return result.brief


@pytest.fixture
def open_shop(tmp_path, slack, cheap_pdf):
    with time_machine.travel(DAY.replace(tzinfo=UTC) - timedelta(days=30)) as clock:
        yield lambda **options: Shop(tmp_path, slack, clock, **options)


def test_a_fault_is_told_once_within_the_hour_and_the_morning_continues_its_thread(open_shop, slack):
    shop = open_shop(daily=f'slack = ["{CHANNEL}"]')
    shop.lose(at(13), rows=f"event == 'buy' and platform == '{LOUD}'")
    assert shop.run(at(8), "daily").verdict == "calm"
    assert shop.run(at(13, 10)).verdict == "calm" and len(slack.posts()) == 1

    brief = shop.run(at(14, 10))
    _, alert = slack.posts()
    assert "1:00" in words(alert) and "Revenue is heading for" in words(alert)
    assert pings(alert) == [f"<@{OWNER}> · <https://charts.example.com/d?id=1&amp;view=2|Revenue dashboard>"]
    assert "&lt;!channel&gt;" in words(alert)
    (story,), truth = brief.stories, shop.log[shop.log["ts"].between(at(0), at(24))]["amount"].sum()
    assert story.heading.band.lo_95 < truth < story.heading.band.hi_95 and story.heading.against_expected.change < -0.15

    page = report_html(brief, shop.project.settings.style)
    assert page.index("<h1") < page.index('class="story ') < page.index("DAU is heading for")

    today = words(answer(shop.project, Request(OWNER, "ann", CHANNEL, "today")).message.model_dump(mode="json"))
    assert all(text in today for text in ("🔴 Revenue", "Revenue is heading for", "DAU is heading for"))
    assert "heading" not in words(
        answer(shop.project, Request(OWNER, "ann", OTHER_CHANNEL, "today")).message.model_dump(mode="json")
    )

    shop.run(at(15, 10))
    shop.run(at(23, 10))
    morning = shop.run(at(8, days=1), "daily")
    *_, digest = slack.posts()
    assert len(slack.posts()) == 3 and "continues the same-day alert" in words(digest)
    assert any("continues the same-day alert" in words(reply) for reply in slack.replies(alert))
    assert not any("<@" in words(message) for message in (digest, slack.replies(alert)[-1]))
    assert len(morning.stories) == 1 and not morning.late
    incidents = list_incidents(shop.project)
    assert {i.grain for i in incidents} == {"hour", "day"} and len({i.group for i in incidents}) == 1


def test_a_first_step_that_stops_alerts_although_the_funnel_has_no_rate_there(tmp_path, open_shop, slack):
    shop = open_shop()
    config = CONFIG.format(zone="UTC").replace(
        "[metrics.revenue]", '[funnels.shop]\nsteps = ["view", "buy"]\n[metrics.revenue]'
    )
    shop.project = write_project(tmp_path, config + slack.config, daily="")
    shop.log = pd.concat([shop.log, shop.log.assign(event="open")])
    shop.lose(at(13), rows="event == 'view' and platform == 'ios'")
    shop.run(at(14, 10))
    assert ["Shop: users at view" in words(message) for message in slack.messages] == [True]
    shop.clock.move_to(at(14, 20).replace(tzinfo=UTC))
    shop.log.to_parquet(tmp_path / "events.parquet")
    readings = {each.metric: each for each in run_report(shop.project, "daily").brief.readings}
    viewers = shop.log[shop.log["ts"].between(at(-24), at(0), inclusive="left") & (shop.log["event"] == "view")]
    assert readings["shop_entries"].actual == viewers["user_id"].nunique()
    assert [incident.metric for incident in list_incidents(shop.project)] == ["shop_entries"]


def test_a_day_whose_total_hides_an_hourly_incident_is_not_all_as_expected(open_shop, slack):
    shop = open_shop(daily=f'slack = ["{OTHER_CHANNEL}"]')
    shop.lose(at(22), at(23), f"event == 'buy' and platform == '{LOUD}'")
    shop.run(at(23, 10))
    morning = shop.run(at(8, days=1), "daily")
    assert [i.grain for story in morning.stories for i in story.incidents] == ["hour"]
    assert "in the hour from" in words(slack.posts(OTHER_CHANNEL)[0])


@pytest.mark.parametrize("is_outage", [False, True])
def test_a_silence_is_told_at_once_and_then_what_it_was(open_shop, slack, is_outage):
    shop = open_shop()
    if is_outage:
        shop.lose(at(14, 6), at(16, 40))
    shop.run(at(14, 10), loaded=at(14, 6))
    for hour in (15, 16):
        assert shop.run(at(hour, 10), loaded=at(14, 6)).verdict == "data"
    (notice,) = slack.messages
    assert "No events since Mar 17, 2:05" in words(notice) and "an outage or a stalled load" in words(notice)

    for hour in (17, 18, 19):
        shop.run(at(hour, 10))
    follow_up, *others = slack.replies(notice)
    assert slack.posts() == [notice]
    assert ("an outage, or lost data" if is_outage else "it was a stalled load") in words(follow_up)
    assert ["has no data" in words(reply) for reply in others] == [True] * is_outage


def test_a_day_lost_in_the_first_week_of_history_is_not_learnt_as_zeros(open_shop):
    shop = open_shop()
    shop.lose(at(0, days=-32), at(0, days=-31))
    shop.run(at(12, 10))
    hourly = shop.project.for_period("hour")
    values = project_dataset(hourly, stored_snapshot(hourly)).metrics["dau"].total.series()
    assert values[at(7, days=-32) : at(23, days=-32)].isna().all()


def test_a_source_that_is_always_two_hours_behind_is_judged_that_much_later(open_shop, slack):
    shop = open_shop()
    briefs = [shop.run(at(hour, 10), loaded=at(hour - 2, 10)) for hour in range(11, 15)]
    assert [brief.verdict for brief in briefs] == ["data", "calm", "calm", "calm"]
    assert {reading.period.end for reading in briefs[-1].readings} == {at(12)}
    assert len(slack.posts()) == 1


@pytest.mark.parametrize("night", [0, 0.7])
def test_nights_and_the_change_of_the_clocks_raise_nothing(open_shop, slack, night):
    shop, sunday = open_shop(zone="America/New_York"), datetime(2026, 3, 8)
    shop.log = simulate(sunday, night)
    shop.lose(sunday + timedelta(hours=2), sunday + timedelta(hours=3))
    for hour in (-1, 1, 3, 6, 7, 8):
        assert shop.run(sunday + timedelta(hours=hour, minutes=10)).verdict == "calm"
    assert not slack.messages


def test_quiet_hours_hold_news_back_until_they_end(open_shop, slack):
    shop = open_shop(hourly=HOURLY + 'quiet_hours = "12:00-17:00"')
    shop.run(at(11, 10))
    shop.run(at(13, 10), loaded=at(12, 5))
    shop.run(at(14, 10))
    assert not slack.messages
    shop.run(at(17, 10))
    assert ["it was a stalled load" in words(message) for message in slack.messages] == [True]


def test_a_severe_incident_breaks_quiet_hours(open_shop, slack):
    shop = open_shop(hourly=HOURLY + 'quiet_hours = "12:00-17:00"')
    shop.lose(at(13), rows="event == 'buy'")
    shop.run(at(14, 10))
    assert ["Revenue" in words(message) for message in slack.messages] == [True]


def test_a_threshold_breaks_quiet_hours_and_the_rest_is_told_afterwards(tmp_path, open_shop, slack):
    shop, hours = open_shop(), pd.date_range(end=at(23), periods=24 * 30, freq="h")
    values = np.random.default_rng(1).normal(1000, 10, len(hours)).round()
    for name, (first, share) in {"rides": (at(2), 0.9), "errors": (at(4), 1.2)}.items():
        rows = pd.DataFrame({"date": hours, "value": np.where(hours >= first, share, 1) * values})
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    config = (
        '[metrics.rides]\nfile = "rides.csv"\ngrain = "hour"\n[metrics.errors]\nfile = "errors.csv"\ngrain = "hour"\n'
    )
    config += f'good = "down"\nalert_above = 1100\n{slack.config}'
    report = HOURLY + 'quiet_hours = "22:00-07:00"\nmetrics = ["{}"]'
    shop.project = write_project(tmp_path, config, hourly=report.format("rides"), errors=report.format("errors"))
    for hour in (1, 3, 5):
        shop.run(at(hour, 10))
    assert not slack.messages and list_incidents(shop.project)
    shop.run(at(5, 10), "errors")
    assert ["Errors" in words(message) for message in slack.messages] == [True]
    shop.run(at(7, 10))
    assert "Rides" in words(slack.messages[1]) and "Rides is heading for" in words(slack.messages[1])


def test_targets_and_drivers_are_for_days_and_an_hourly_report_has_neither(tmp_path, open_shop, slack):
    shop = open_shop()
    config = CONFIG.format(zone="UTC") + 'drivers = ["spend"]\n[metrics.spend]\nfile = "absent.csv"\n'
    shop.project = write_project(
        tmp_path, f'{config}[[targets]]\nmetric = "dau"\nvalue = 9\nby = 2026-05-01\n{slack.config}'
    )
    brief = shop.run(at(12, 10))
    assert brief.verdict == "calm" and not brief.targets


def test_an_hourly_report_leaves_the_daily_false_alarm_rate_alone(open_shop):
    with_hours = open_shop(daily="", hourly=HOURLY + 'segment = {platform = "ios"}').project
    without = open_shop(daily="", hourly="").project
    assert false_alarm_rates(with_hours.config, ["revenue"]) == false_alarm_rates(without.config, ["revenue"])


@pytest.mark.parametrize(
    ("metric", "report", "error"),
    [
        ('owner = "<!channel>"', "", "member id"),
        ('dashboard = "https://a.example/|x><!here>"', "", "full address"),
        ('dashboard = "javascript:alert(1)"', "", "full address"),
        ("", 'period = "hour"\nquiet_hours = "night"', "two different times"),
        ("", 'quiet_hours = "22:00-07:00"', "needs period"),
    ],
)
def test_a_bad_owner_link_or_quiet_hours_is_refused(tmp_path, metric, report, error):
    with pytest.raises(ConfigError, match=error):
        write_project(tmp_path, f'[metrics.a]\nfile = "a.csv"\ngrain = "hour"\n{metric}', hourly=report)


def test_an_hourly_replay_of_a_log_that_ended_long_ago_tells_of_its_fault(open_shop):
    shop = open_shop()
    shop.lose(at(13), rows=f"event == 'buy' and platform == '{LOUD}'")
    shop.log.to_parquet(shop.folder / "events.parquet")
    shop.clock.move_to(at(0, days=200).replace(tzinfo=UTC))

    runs = {run.at: run for run in replay(shop.project.config, "hourly", DAY.date(), DAY.date())}

    assert len(runs) == 24 and runs[at(13, 5)].verdict == "calm"
    (alert,) = runs[at(14, 5)].alerts
    (change,) = shop.run(at(14, 5)).changes
    assert alert.key == ("opened", "revenue", str(change.incident.segment))
