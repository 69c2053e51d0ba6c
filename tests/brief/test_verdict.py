"""Whole mornings on simulated data: calm is earned, and every heading follows from the verdict."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import time_machine

from daybreak import api
from tests.support.projects import daybreak, write_project
from tests.support.shops import DAY, morning_after
from tests.support.slack_limits import words

pytestmark = pytest.mark.usefixtures("cheap_pdf")
SALES = '[metrics.sales]\nfile = "sales.parquet"\nby = ["country"]\n'
TEAM, OWNER = "C0000000001", "C0000000002"


def back(days):
    return pd.Timestamp(DAY) - timedelta(days=days)


def sales(random=None, days=200, last=DAY):
    random, dates = random or np.random.default_rng(0), pd.date_range(end=last, periods=days)
    level = 20_000 * np.where(dates.day_of_week > 4, 0.8, 1)
    tables = (
        pd.DataFrame({"date": dates, "country": name, "value": level * share * random.normal(1, 0.02, days)})
        for name, share in {"US": 0.6, "DE": 0.399, "IS": 0.001}.items()
    )
    return pd.concat(tables, ignore_index=True)


def scaled(rows, factor, where):
    return rows.assign(value=rows["value"].mask(where, rows["value"] * factor))


def preview(folder, rows, config="", report="", as_of=DAY, top=""):
    rows.to_parquet(folder / "sales.parquet")
    return api.run_report(write_project(folder, top + SALES + config, brief=report), "brief", as_of=as_of, send=False)


def heading(result):
    return result.text.splitlines()[0]


@pytest.mark.parametrize("seed", range(16))
def test_a_large_drop_is_never_calm_whatever_else_is_wrong(tmp_path, seed):
    random = np.random.default_rng(seed)
    day = pd.Timestamp(random.choice(["2026-03-10", "2026-06-19", "2026-10-12", "2026-08-22"]))
    rows, config = sales(random, int(random.integers(70, 420)), day), ""
    age = (day - rows["date"]).dt.days

    def happens():
        return random.random() < 0.5

    if happens():
        first = day - timedelta(days=int(random.integers(0, 12)))
        config += f"[[events]]\nname = 'Campaign'\nstart = {first.date()}\nend = {(day + timedelta(3)).date()}\n"
        rows = scaled(rows, random.uniform(0.9, 1.2), rows["date"] >= first)
    rows = scaled(rows, random.uniform(0.02, 0.1), age <= random.integers(0, 3))
    if happens():
        rows = scaled(rows, 1000, age == random.integers(20, 60))
    if happens():
        rows = rows.assign(value=rows["value"].mask((rows["country"] == "IS") & (random.random(len(rows)) < 0.3)))
    if happens():
        rows = rows[~age.isin(random.integers(0, 70, 8))]
    if happens():
        rare = rows[(rows["country"] == "IS") & (random.random(len(rows)) < 0.2)].assign(country="MT")
        rows = pd.concat([rows, rare])
    if happens():
        rows = pd.concat([rows, pd.DataFrame({"date": [day - timedelta(600)], "country": "US", "value": 1.0})])
    result = preview(tmp_path, rows, config, as_of=day.date(), top="country = 'US'\n" * happens())
    assert result.brief.verdict != "calm", result.text
    assert "as expected" not in result.text


def test_a_quiet_morning_is_calm_and_the_json_says_so(tmp_path):
    result = preview(tmp_path, sales())
    assert heading(result).endswith("All as expected") and '"verdict": "calm"' in result.files[-1].read_text()


def test_a_week_with_empty_days_is_not_calm_and_is_compared_with_nothing(tmp_path):
    rows = sales()
    result = preview(tmp_path, rows[~rows["date"].between(back(7), back(4))], report="period = 'week'")
    (reading,) = result.brief.readings
    assert (result.brief.verdict, reading.status, reading.missing_days) == ("data", "gap", 4)
    assert reading.against_previous is None and "as expected" not in result.text and "✅" not in result.text


@pytest.mark.parametrize(("country", "verdict"), [("IS", "incident"), ("DE", "data")])
def test_a_null_leaves_the_total_known_only_in_a_tiny_segment(tmp_path, country, verdict):
    rows = scaled(sales(), 0.5, sales()["date"] == back(0))
    rows.loc[(rows["country"] == country) & (rows["date"] == back(0)), "value"] = np.nan
    brief = preview(tmp_path, rows, "alert_below = 12000").brief
    assert brief.verdict == verdict
    assert [story.incidents[0].threshold for story in brief.stories] == [12000] * (verdict == "incident")


def test_a_report_on_a_mistyped_segment_fails_check_and_is_not_calm(tmp_path):
    result = preview(tmp_path, sales(), report="segment = { country = 'UK' }", top="country = 'GB'\n")
    assert result.brief.verdict == "data" and "country=UK" in result.problems[0]
    checked = daybreak("check", "--config", tmp_path / "config.toml", "--as-of", DAY)
    assert checked.code and "Did you mean 'country=US'" in checked.out and "GB-ENG" in checked.out


def test_a_closed_day_and_a_young_metric_are_named_and_not_called_as_expected(tmp_path):
    rows = sales()
    closed = preview(tmp_path, rows[rows["date"].dt.day_of_week != DAY.weekday()])
    young = preview(tmp_path, sales(days=15))
    assert [each.brief.verdict for each in (closed, young)] == ["calm", "calm"]
    assert "Sales: closed, as usual" in closed.text and "too new to alert" in young.text
    assert "as expected" not in closed.text + young.text


def test_a_sparse_metric_is_zero_and_its_target_is_that_of_explicit_zeros(tmp_path):
    rows = sales().query("country == 'US'")
    is_kept = (np.random.default_rng(1).random(len(rows)) < 0.3) & (rows["date"] < back(1))
    target = "[[targets]]\nmetric = 'sales'\nvalue = 70000\nsince = 2026-03-01\nby = 2026-03-31\n"
    sparse, explicit = (preview(tmp_path, each, target).brief for each in (rows[is_kept], scaled(rows, 0, ~is_kept)))
    assert (sparse.verdict, sparse.readings[0].actual) == ("calm", 0)
    assert sparse.targets[0].chance == pytest.approx(explicit.targets[0].chance, abs=0.05)


@pytest.mark.parametrize(("spacing", "grain"), [("MS", "month"), ("ME", "month"), ("W-MON", "week")])
def test_a_weekly_or_monthly_metric_is_due_when_its_period_ends(tmp_path, spacing, grain):
    dates = pd.date_range(end="2026-02-28" if grain == "month" else "2026-03-02", periods=30, freq=spacing)
    rows = pd.DataFrame({"date": dates, "country": "US", "value": 1000 + 10.0 * np.arange(30)})
    brief = preview(tmp_path, rows, "kind = 'level'").brief
    (reading,) = brief.readings
    assert (brief.verdict, reading.standing, reading.actual, reading.period.grain) == ("calm", "not_due", 1290, grain)
    assert preview(tmp_path, rows[:-1], "kind = 'level'").brief.verdict == "data"


def test_timestamped_rows_that_stop_at_nine_are_late_and_no_alert(tmp_path):
    times = back(59) + pd.to_timedelta(np.random.default_rng(0).random(30_000) * 60, "D")
    rows = pd.DataFrame({"date": times[times < back(0) + timedelta(hours=9)], "country": "US", "value": 20.0})
    brief = preview(tmp_path, rows).brief
    assert (brief.verdict, brief.late[0].reason, brief.stories) == ("data", "stopped", ())


@pytest.mark.parametrize("fault", ["lost days", "a stray event"])
def test_a_log_with_holes_in_its_past_keeps_its_bands(tmp_path, fault):
    random, days = np.random.default_rng(0), pd.date_range(end=DAY, periods=90)
    users = [np.flatnonzero(random.random(2000) < (0.35 if day == back(0) else 0.5)) for day in days]
    log = pd.DataFrame({"user_id": np.concatenate(users), "ts": days.repeat(list(map(len, users)))})
    log["ts"] += pd.to_timedelta(random.random(len(log)), "D")
    if fault == "lost days":
        log = log[~log["ts"].dt.normalize().isin(back(0) - pd.to_timedelta(random.integers(3, 80, 14), "D"))]
    else:
        log.loc[len(log)] = [1, back(200)]
    log.to_parquet(tmp_path / "log.parquet")
    project = write_project(tmp_path, "[activity]\nfile = 'log.parquet'", brief="metrics = ['dau']")
    brief = api.run_report(project, "brief", as_of=DAY, send=False).brief
    assert brief.verdict == "incident" and brief.readings[0].band.lo_95 > 900


def test_a_window_that_holds_a_lost_day_is_not_called_as_expected(tmp_path):
    days = pd.date_range(end=DAY, periods=70).drop([back(9)]).repeat(300)
    pd.DataFrame({"user_id": np.arange(len(days)) % 900, "ts": days}).to_parquet(tmp_path / "log.parquet")
    project = write_project(tmp_path, "[activity]\nfile = 'log.parquet'", brief="metrics = ['dau', 'wau', 'mau']")
    brief = api.run_report(project, "brief", as_of=DAY, send=False).brief
    assert (brief.verdict, [each.standing for each in brief.readings]) == ("calm", ["expected", "expected", "short"])


def test_lost_days_around_a_closed_one_are_one_story_and_delay_nothing_afterwards(tmp_path):
    days = pd.date_range(end=DAY, periods=120).drop([back(4), back(2), back(1)])
    days = days[days.day_of_week != back(3).day_of_week].repeat(60)
    users = np.random.default_rng(0).integers(4000, size=len(days))
    pd.DataFrame({"user_id": users, "ts": days}).to_parquet(tmp_path / "log.parquet")
    project = write_project(tmp_path, "[activity]\nfile = 'log.parquet'\nretention = ['w1']", brief="")
    during, after = (api.run_report(project, "brief", as_of=back(n).date(), send=False).brief for n in (3, 0))
    assert {late.through for late in during.late} == {back(5)} and "wau" in [late.metric for late in during.late]
    (story,) = (story for story in after.stories if story.incidents[0].trigger == "gap")
    assert ([each.metric for each in story.incidents], after.late) == (["dau", "new_users"], ())
    assert story.incidents[0].abnormal == (back(4), back(2), back(1))


class Live:
    """A project that is run on one morning after another."""

    def __init__(self, folder, slack, config="", report=""):
        self.folder, self.slack, self.report = folder, slack, f'slack = ["{TEAM}"]\n{report}'
        self.configure(SALES + config)

    def configure(self, metrics):
        config = f'{metrics}\n{self.slack.config}\n[owner]\nslack = ["{OWNER}"]\n[service]\nretry_seconds = 0.01\n'
        self.project = write_project(self.folder, config, brief=self.report)

    def run(self, days_ago, rows, **options):
        rows[rows["date"] <= back(days_ago)].to_parquet(self.folder / "sales.parquet")
        with time_machine.travel(morning_after(back(days_ago).date())):
            return api.run_report(self.project, "brief", **{"patient": False} | options)

    def told(self, channel):
        return [words(message) for message in self.slack.messages if message["channel"] == channel]


def test_late_data_escalates_reaches_the_owner_and_becomes_an_incident(tmp_path, slack):
    live, whole = Live(tmp_path, slack, "alert_below = 5000", "alerts_only = true"), sales()
    rows = whole[~whole["date"].between(back(5), back(3))]
    verdicts = [live.run(days_ago, rows).verdict for days_ago in range(6, 0, -1)]
    assert verdicts == ["calm", "data", "data", "data", "incident", "calm"]
    first, _, third, opened = live.told(TEAM)
    assert "Data is late" in first and "3 days running" in third
    assert "has no data from Mar 5 to Mar 7" in opened and "lower limit is 5,000" in opened
    assert len(live.told(OWNER)) == 2 and "nothing complete since 2026-03-04" in live.told(OWNER)[0]
    assert "Withdrawn" in live.run(0, whole).text


def test_an_incident_outlives_a_run_without_its_metric(tmp_path, slack):
    live, rows = Live(tmp_path, slack), sales()
    rows = scaled(rows, 0.5, rows["date"] >= back(2))
    (incident,) = live.run(2, rows).brief.stories[0].incidents
    live.configure(SALES.replace("sales]", "other]"))
    live.run(1, rows)
    assert incident.id not in [each.id for each in api.status(live.project).incidents]
    live.configure(SALES)
    brief = live.run(0, rows).brief
    assert ([each.id for each in brief.stories[0].incidents], brief.changes) == ([incident.id], ())


def test_an_incident_that_expires_far_down_gets_no_tick(tmp_path):
    rows = sales()
    result = preview(tmp_path, scaled(rows, 0.47, rows["date"] >= back(14)))
    assert result.brief.verdict == "incident" and "closed without recovering" in heading(result)
    assert "✅" not in result.text


def test_an_open_incident_with_no_new_value_is_not_the_headline(tmp_path):
    rows = sales()
    result = preview(tmp_path, scaled(rows, 0.5, rows["date"] == back(1)).query(f"date < '{DAY}'"))
    assert result.brief.verdict == "incident" and heading(result).endswith("Data is late · 1 incident still open")


def test_an_outlook_says_what_it_assumes_of_an_open_incident(tmp_path):
    rows = sales()
    result = preview(tmp_path, scaled(rows, 0.5, rows["date"] == back(0)))
    assert "This assumes that the open incident ends now" in result.files[0].read_text()
    assert "above the latest week" not in result.files[0].read_text()


def test_a_low_day_that_is_still_rising_is_waited_for(tmp_path, slack, monkeypatch):
    live, rows = Live(tmp_path, slack), sales()

    def load(share):
        scaled(rows, share, rows["date"] == back(0)).to_parquet(tmp_path / "sales.parquet")

    live.run(1, rows)
    monkeypatch.setattr("daybreak.alerting.confirm.time.sleep", lambda _: load(0.6))
    result = live.run(0, scaled(rows, 0.3, rows["date"] == back(0)), patient=True, wait=False)
    assert result.status == "waiting" and api.status(live.project).incidents == ()
    assert live.run(0, scaled(rows, 0.6, rows["date"] == back(0))).verdict == "incident"


@pytest.mark.parametrize("restated", ["per", "country"])
def test_history_that_was_restated_behind_the_cache_opens_no_incident(tmp_path, slack, restated):
    live, rows = Live(tmp_path, slack), sales().assign(per=1000.0)
    sql = "select * from 'sales.parquet' where date >= :start and date < :end"
    live.configure(f'[metrics.sales]\nsql = "{sql}"\nby = ["country"]\nper = "per"')
    live.run(1, rows)
    rows = rows.assign(per=1300.0) if restated == "per" else rows.replace({"country": {"DE": "Germany"}})
    assert live.run(0, rows).brief.stories == ()


def test_a_log_whose_segment_was_renamed_behind_the_cache_opens_no_incident(tmp_path, slack):
    random, days = np.random.default_rng(0), pd.date_range(end=DAY, periods=120).repeat(600)
    log = pd.DataFrame({"user_id": random.integers(3000, size=len(days)), "date": days})
    log["country"] = np.where(log["user_id"] % 2, "US", "DE")
    live = Live(tmp_path, slack)
    live.configure("[activity]\nsql = \"from 'sales.parquet'\"\ntime = 'date'\nby = ['country']")
    before = live.run(1, log).brief.stories
    assert len(live.run(0, log.replace({"country": {"DE": "Germany"}})).brief.stories) <= len(before) == 0
