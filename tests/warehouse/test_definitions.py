"""Each rule that decides whether a number is right."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
import time_machine
from numpy.testing import assert_array_equal

from daybreak.catalog.definitions import definitions
from daybreak.catalog.metrics import metrics_of
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings
from daybreak.core.cohorts import AGES
from daybreak.core.period import Period
from daybreak.core.rollup import narrow, roll_up
from daybreak.core.segment import TOTAL, Segment
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from daybreak.warehouse.activity import read_activity
from tests.support.logs import Tally, simulated_log

END = datetime(2024, 5, 15)
IOS, WEB = Segment.of({"platform": "ios"}), Segment.of({"platform": "web"})
nan = np.nan


def events(*rows, columns=("user_id", "ts", "platform")):
    table = pd.DataFrame(rows, columns=columns[: len(rows[0])])
    return table.assign(ts=pd.to_datetime(table["ts"], format="ISO8601"))


def counted(log, settings=None, as_of=None, every_segment=False, **keys):
    source = ActivitySettings(table="log", **keys)
    now = datetime(2025, 1, 1, tzinfo=UTC)
    return read_activity(source, settings or Settings(), now=now, as_of=as_of, every_segment=every_segment, frame=log)


def values(snapshot, name, segment=TOTAL):
    return narrow(snapshot.metrics[name], segment).total.values[0].tolist()


def test_each_kind_of_metric_totals_as_pandas_does(sqlite):
    log = simulated_log().fillna({"country": "FR"}).assign(amount=lambda t: t["user_id"] * 0.25)
    sqlite.load("orders", log)
    by_day = "select date(ts) as date, country, sum(amount) as value, count(*) as n from orders group by 1, 2"
    project = sqlite.project(f"""
        [metrics.revenue]
        sql = "{by_day}"
        by = ["country"]
        [metrics.order_value]
        sql = "{by_day}"
        by = ["country"]
        per = "n"
        [metrics.buyers]
        sql = "select ts as date, country, user_id from orders where ts >= :start and ts < :end"
        by = ["country"]
        distinct = "user_id"
    """)

    metrics = read_snapshot(project, END).metrics

    march = log[log["ts"].dt.month == 3]
    for segment, orders in ((TOTAL, march), (Segment.of({"country": "US"}), march.query("country == 'US'"))):
        found = {name: roll_up(narrow(o, segment), "month").total.series()["2024-03-01"] for name, o in metrics.items()}
        amounts = orders["amount"]
        expected = {"revenue": amounts.sum(), "order_value": amounts.mean(), "buyers": orders["user_id"].nunique()}
        assert found == pytest.approx(expected)
    Tally(log, ["country"]).check_periods(metrics["buyers"])


def test_a_distinct_count_is_never_added_up():
    snapshot = counted(
        events((1, "2024-05-01", "ios"), (1, "2024-05-01", "web"), (1, "2024-05-02", "ios")), by=["platform"]
    )

    assert values(snapshot, "dau") == values(snapshot, "dau", IOS) == [1, 1]
    assert values(snapshot, "dau", WEB) == [1, 0]


def test_a_reports_own_zone_does_not_move_its_days(sqlite):
    sqlite.load("events", events((1, "2024-05-01 23:00")))

    snapshot = read_snapshot(sqlite.project('[activity]\ntable = "events"', tokyo='timezone = "Asia/Tokyo"'), END)

    assert snapshot.metrics["dau"].total.series().idxmax() == pd.Timestamp("2024-05-01")


@pytest.mark.parametrize(("week_start", "first_day"), [("monday", "2024-05-06"), ("sunday", "2024-05-05")])
def test_only_complete_calendar_periods_are_counted(week_start, first_day):
    log, settings = simulated_log(users=40), Settings(week_start=week_start)
    start = settings.calendar.week_start

    snapshot = counted(log, settings, as_of=date(2024, 5, 14))

    weeks, months = (snapshot.metrics["dau"].periods[grain].dates for grain in ("week", "month"))
    assert weeks[-1] == pd.Timestamp(first_day) == Period.ending_by(date(2024, 5, 14), "week", start).start
    assert list(months) == list(pd.date_range("2024-01-01", "2024-04-01", freq="MS"))
    Tally(log).check(snapshot, start)


def test_today_is_incomplete_and_later_events_are_left_out(sqlite):
    sqlite.load(
        "events", events((1, "2024-05-10"), (2, "2024-05-11 08:00"), (3, "2024-05-11 09:30"), (4, "2031-01-01"))
    )

    with time_machine.travel(datetime(2024, 5, 11, 9, tzinfo=UTC)):
        snapshot = read_snapshot(sqlite.project('[activity]\ntable = "events"'), END)

    assert values(snapshot, "dau") == [1]
    assert snapshot.metrics["dau"].arrivals.last_event == datetime(2024, 5, 11, 8)
    assert snapshot.activity.future_events == 2


def test_a_quiet_logs_empty_day_is_zero_until_the_silence_is_too_long(sqlite):
    sqlite.load("events", events((1, "2024-05-01 10:00"), (1, "2024-05-04 10:00"), (2, "2099-01-01")))
    project = sqlite.project('[activity]\ntable = "events"')

    quiet, silent = (project_dataset(project, read_snapshot(project, datetime(2024, 5, day))) for day in (6, 31))
    assert (values(quiet, "dau"), "dau" in quiet.late, "dau" in silent.late) == ([1, 0, 0, 1, 0], False, True)


def test_a_weekday_that_never_has_events_is_not_late(sqlite):
    open_days = [day for day in pd.date_range("2024-04-01", "2024-05-10") if day.day_name() != "Saturday"]
    sqlite.load("events", events(*((user, str(day)) for day in open_days for user in range(20))))
    project = sqlite.project('[activity]\ntable = "events"')

    dataset = project_dataset(project, read_snapshot(project, datetime(2024, 5, 12)))
    assert (values(dataset, "dau")[-2:], dataset.late) == ([20, 0], {})


def test_in_a_sum_an_absent_segment_is_zero_and_an_absent_day_is_missing(sqlite):
    rows = [("2024-05-01", "ios", 1), ("2024-05-01", "web", 2), ("2024-05-02", "ios", 3), ("2024-05-04", "web", 4)]
    sqlite.load("sales", pd.DataFrame(rows, columns=["date", "platform", "value"]))

    snapshot = read_snapshot(sqlite.project('[metrics.sales]\nsql = "select * from sales"\nby = ["platform"]'), END)

    assert_array_equal(values(snapshot, "sales"), [3, 3, nan, 4])
    assert_array_equal(values(snapshot, "sales", WEB), [2, 0, nan, 4])


def test_each_metric_ends_at_its_own_newest_complete_date(sqlite):
    sqlite.load("sales", pd.DataFrame({"date": pd.date_range("2024-05-01", "2024-05-20"), "value": 1}), date="date")
    project = sqlite.project("""
        [metrics.fresh]
        sql = "select * from sales"
        [metrics.lagging]
        sql = "select * from sales"
        lag_days = 3
        [metrics.late]
        sql = "select * from sales where date <= '2024-05-09'"
    """)

    ends = {name: observed.total.dates[-1].day for name, observed in read_snapshot(project, END).metrics.items()}

    assert ends == {"fresh": 14, "lagging": 11, "late": 9}


def test_a_new_user_is_first_seen_among_the_events_that_where_keeps():
    log = events((1, "2024-05-01", "ios"), (2, "2024-05-01", "bot"), (2, "2024-05-02", "ios"), (3, "2024-05-02", "bot"))

    assert values(counted(log), "new_users") == [2, 1]
    assert values(counted(log, where="platform <> 'bot' -- and :staff"), "new_users") == [1, 1]


def test_a_sign_up_column_tells_old_users_from_new():
    log = events((1, "2024-05-01"), (2, "2024-05-01"), (3, "2024-05-02"), (2, "2024-05-02"), (4, "2024-05-02"))
    joined = pd.to_datetime(["2019-01-01", "2024-05-01", "2024-05-01", "2024-05-01", None])

    snapshot = counted(log.assign(joined=joined), first_seen="joined")

    cohorts = snapshot.activity.cohorts[TOTAL]
    assert values(snapshot, "new_users") == [2, 0]
    assert cohorts.active[0, :2].tolist() == [1, 2]
    assert cohorts.old_active.tolist() == [1, 1]


@pytest.mark.parametrize("has_segments", [True, False])
def test_a_sign_up_table_also_counts_those_who_never_came(tmp_path, has_segments):
    log = simulated_log(users=40)
    accounts = log.groupby("user_id", as_index=False).head(1).drop(columns="country").iloc[3:]
    accounts = pd.concat([accounts, events((99, "2024-02-01 10:00", "ios"))])
    accounts.iloc[:5, 1] -= pd.Timedelta(days=2)
    accounts[["user_id", "ts", "platform"][: 2 + has_segments]].to_csv(tmp_path / "accounts.csv", index=False)
    seen = Tally(log, ["platform"]).firsts
    signups = {}
    for user, day, platform in accounts.assign(ts=accounts["ts"].dt.normalize()).itertuples(index=False):
        is_known = has_segments or (user in seen and seen[user][0] == day)
        signups[user] = day, Segment.of({"platform": platform if is_known else None})
    log.to_parquet(tmp_path / "log.parquet")
    source = ActivitySettings(
        file=tmp_path / "log.parquet", by=["platform"], first_seen={"file": tmp_path / "accounts.csv"}
    )

    snapshot = read_activity(source, Settings(), now=datetime.now(UTC), segments=[IOS])

    Tally(log, ["platform"], signups=signups).check(snapshot)


def test_day_n_retention_is_exactly_day_n_and_dated_by_the_cohort():
    log = events(*((user, "2024-05-01") for user in range(4)), (0, "2024-05-07"), (1, "2024-05-08"), (2, "2024-05-09"))

    snapshot = counted(log)

    retention = snapshot.metrics["retention_d7"]
    assert retention.metric.lag_days == 7
    assert list(retention.total.dates) == list(pd.date_range("2024-05-01", "2024-05-02"))
    assert_array_equal(retention.total.values, [[0.25, nan]])
    assert snapshot.too_young == {"retention_d30", "retention_w1", "retention_m1"}
    assert snapshot.failures["retention_d30"].startswith("retention_d30 has too little history. It needs 31 days")


def test_a_cohort_keeps_its_first_segment_and_counts_returns_anywhere():
    log = events((1, "2024-05-01 08:00", "web"), (1, "2024-05-01 09:00", "ios"), (1, "2024-05-02 09:00", "ios"))

    snapshot = counted(log, by=["platform"])

    assert (values(snapshot, "dau", WEB), values(snapshot, "dau", IOS)) == ([1, 0], [1, 1])
    assert (values(snapshot, "new_users", WEB), values(snapshot, "new_users", IOS)) == ([1, 0], [0, 0])
    assert values(snapshot, "retention_d1", WEB) == [1]


def test_every_segment_of_three_dimensions_equals_the_pandas_count():
    by = ["platform", "country", "plan"]
    log = simulated_log(seed=5, users=50, days=100).assign(plan=lambda t: np.where(t.index % 7, "free", "paid"))

    snapshot = counted(log, Settings(timezone="Australia/Lord_Howe"), by=by, every_segment=True)

    assert len(snapshot.activity.cohorts) > 30
    Tally(log, by, "Australia/Lord_Howe").check(snapshot)


def test_users_from_before_the_kept_history_are_old():
    log = pd.concat([events((1, "1999-01-01")), simulated_log(days=250)[["user_id", "ts"]]])

    snapshot = counted(log, Settings(warehouse={"history_days": 120}))

    tally, cohorts = Tally(log), snapshot.activity.cohorts[TOTAL]
    tally.check_metrics({name: observed.total for name, observed in snapshot.metrics.items()}, TOTAL)
    joined = pd.Series([day for day, _ in tally.firsts.values()])
    aged = [((joined < cohorts.days[0]) | (joined <= day - pd.Timedelta(days=AGES))).sum() for day in cohorts.days]
    assert 110 < len(cohorts.days) <= 120
    assert_array_equal(cohorts.old_sizes, aged)


def test_a_series_is_identified_by_what_decides_its_values():
    def definition(zone="UTC", **keys):
        settings = Settings(timezone=zone, metrics={"sales": {"sql": "select * from sales"} | keys})
        return metrics_of(settings)["sales"].definition

    assert definition() == definition(label="Takings", unit="currency", sql="select *\n  from sales")
    assert (
        len({definition(), definition("Asia/Tokyo"), definition(sql="select * from net"), definition(value="v")}) == 4
    )


def test_metrics_that_follow_dau_alert_only_when_asked():
    asked = {"wau": {"alerts": True}, "mau": {"alert_below": 5}, "dau": {"label": "Players"}}

    metrics = metrics_of(Settings(activity={"table": "events", "metrics": asked}))

    assert [name for name, metric in metrics.items() if not metric.alerts] == ["stickiness"]
    assert metrics["dau"].title == "Players"


def test_a_report_states_only_the_definitions_that_it_relies_on():
    settings = Settings(timezone="Asia/Tokyo", activity={"table": "events"}, metrics={"sales": {"sql": "select 1"}})

    assert list(definitions(settings, ["sales"])) == ["Days", "Periods", "Kinds of metric", "Zero, missing, late"]
    assert "Asia/Tokyo" in definitions(settings)["Days"]
    assert {"New user", "Day-N retention", "Stored identity", "Previews"} < set(definitions(settings))
