"""One suite, run on each real warehouse. Each must equal the same count made with pandas."""

import uuid
from datetime import datetime

import pandas as pd
import pytest

from daybreak.core.errors import DaybreakError
from daybreak.core.segment import OTHER, TOTAL, Segment
from daybreak.dataset.snapshot import read_snapshot
from daybreak.warehouse.connection import run_query
from tests.support.logs import Tally, assert_same, simulated_log

END = datetime(2024, 5, 15)
NEW_YORK = 'timezone = "America/New_York"'
BY = ["platform", "country"]
ACTIVITY = f'[activity]\ntable = "events"\nby = {BY}\n'
ANDROID = 'segment = {platform = "android"}'


def daily(snapshot, name="dau", segment=TOTAL):
    assert name in snapshot.metrics, snapshot.failures
    observed = snapshot.metrics[name]
    series = (observed.segments if segment else observed.total).series(segment)
    return {f"{day:%m-%d}": value for day, value in series.items() if value > 0}


def test_a_log_gives_the_pandas_count_in_full_and_incrementally(warehouse):
    log = simulated_log()
    project = warehouse.project(ACTIVITY, NEW_YORK, android=ANDROID)
    warehouse.load("events", log[log["ts"] < "2024-04-28"])
    read_snapshot(project, datetime(2024, 4, 27))
    warehouse.load("events", log)

    snapshot = read_snapshot(project, END)

    assert list(snapshot.activity.cohorts) == [TOTAL, Segment.of({"platform": "android"})]
    Tally(log, BY, "America/New_York").check(snapshot)
    assert_same(snapshot, read_snapshot(project, END, refresh=True))


def test_a_group_is_counted_as_a_column_of_its_names_would_be(warehouse):
    log, name = simulated_log(users=40, days=75, start="2024-03-01"), "Europe's :best"
    log.loc[log.index % 5 == 0, "country"] = "FR"
    warehouse.load("events", log)
    group = f'[groups.region]\nof = "country"\nvalues = {{ "{name}" = ["DE", "FR"] }}\n'

    snapshot = read_snapshot(warehouse.project(ACTIVITY + group, NEW_YORK), END)

    days = log["ts"].dt.tz_localize("UTC").dt.tz_convert("America/New_York").dt.strftime("%m-%d")
    rows = {name: log["country"].isin(["DE", "FR"]), OTHER: log["country"] == "US", None: log["country"].isna()}
    for region, is_in in rows.items():
        expected = log[is_in].groupby(days)["user_id"].nunique().to_dict()
        assert daily(snapshot, segment=Segment.of({"region": region})) == expected


def test_sign_ups_come_from_a_column_or_a_table(warehouse):
    log = simulated_log(users=40, days=75, start="2024-03-01")
    signups = log.groupby("user_id", as_index=False)["ts"].min().rename(columns={"ts": "joined"})
    warehouse.load("events", log.merge(signups).assign(dt=lambda t: t["ts"].dt.normalize()), dt="date")
    warehouse.load("accounts", signups.astype({"user_id": str}))
    expected = Tally(log, BY, "America/New_York")

    for first_seen in ('"joined"', '{table = "accounts", time = "joined"}'):
        project = warehouse.project(f'{ACTIVITY}partition = "dt"\nfirst_seen = {first_seen}', NEW_YORK)
        read_snapshot(project, datetime(2024, 5, 12))
        expected.check(read_snapshot(project, END))


# New York's clocks went forward on 10 March and back on 3 November. Each pair straddles a local midnight.
AROUND_MIDNIGHT = pd.to_datetime(
    [
        *("2024-03-10 04:59:59", "2024-03-10 05:00:00", "2024-03-11 03:59:59", "2024-03-11 04:00:00"),
        *("2024-11-03 03:59:59", "2024-11-03 04:00:00", "2024-11-04 04:59:59", "2024-11-04 05:00:00"),
    ]
)
EPOCH_SECONDS = AROUND_MIDNIGHT.as_unit("s").astype("int64")


@pytest.mark.parametrize(
    ("times", "kind", "source_zone"),
    [
        (AROUND_MIDNIGHT, "timestamp", "UTC"),
        (
            AROUND_MIDNIGHT.tz_localize("UTC").tz_convert("Europe/Berlin").tz_localize(None),
            "timestamp",
            "Europe/Berlin",
        ),
        (AROUND_MIDNIGHT, "zoned", "UTC"),
        (EPOCH_SECONDS, "integer", "Europe/Berlin"),
        (EPOCH_SECONDS * 1000 + 999, "integer", "UTC"),
    ],
    ids=["no zone", "source zone", "with a zone", "epoch seconds", "epoch milliseconds"],
)
def test_days_are_cut_at_local_midnight_across_clock_changes(warehouse, times, kind, source_zone):
    warehouse.load("events", pd.DataFrame({"user_id": range(8), "ts": times}), ts=kind)
    tables = '[activity]\ntable = "events"\n[metrics.taps]\nsql = "select ts as date, 1 as value from events"'
    project = warehouse.project(tables, f'{NEW_YORK}\nsource_timezone = "{source_zone}"')

    snapshot = read_snapshot(project, datetime(2024, 11, 5))

    expected = {"03-09": 1, "03-10": 2, "03-11": 1, "11-02": 1, "11-03": 2, "11-04": 1}
    assert daily(snapshot) == daily(snapshot, "taps") == expected


@pytest.mark.parametrize("kind", ["date", "timestamp"])
def test_plain_dates_never_shift(warehouse, kind):
    days = pd.to_datetime(["2024-03-09", "2024-03-10"])
    warehouse.load("events", pd.DataFrame({"user_id": [1, 2], "ts": days}), ts=kind)
    tables = '[activity]\ntable = "events"\n[metrics.taps]\nsql = "select ts as date, 1 as value from events"'

    snapshot = read_snapshot(warehouse.project(tables, NEW_YORK), END)

    assert daily(snapshot) == daily(snapshot, "taps") == {"03-09": 1, "03-10": 1}


@pytest.mark.parametrize(
    ("ids", "kind"),
    [(["aB", "Ab", "aB ", "aB", None], "text"), ([*(uuid.UUID(int=n) for n in (1, 2, 3, 1)), None], "uuid")],
    ids=["text", "uuid"],
)
def test_user_ids_are_told_apart_exactly_whatever_the_case_of_the_columns(warehouse, ids, kind):
    events = pd.DataFrame({"USER_ID": ids, "TS": pd.Timestamp("2024-05-01 12:00")})
    warehouse.load("events", events, USER_ID=kind)

    snapshot = read_snapshot(warehouse.project('[activity]\ntable = "events"'), END)

    assert daily(snapshot) == {"05-01": 3}
    assert snapshot.activity.null_users == 1


def test_segment_values_stay_text_and_the_smallest_are_folded(warehouse):
    kept = ["US", "us", "O'Hara\\'; --", "50% :start :x", "日本"]
    plans = [*kept, *kept, "rare", "rarer", None]
    events = pd.DataFrame({"user_id": range(13), "ts": pd.Timestamp("2024-05-01 12:00"), "plan": plans})
    warehouse.load("events", events)

    snapshot = read_snapshot(
        warehouse.project('[activity]\ntable = "events"\nby = ["plan"]\n[limits]\nmax_values = 5'), END
    )

    segments = snapshot.metrics["dau"].segments
    found = {
        dict(segment)["plan"]: values[0] for segment, values in zip(segments.segments, segments.values, strict=True)
    }
    assert found == dict.fromkeys(kept, 2) | {OTHER: 2, None: 1}


def test_a_log_may_have_hundreds_of_segment_values(warehouse):
    """Databricks takes 256 parameters."""
    events = pd.DataFrame({"user_id": range(300), "ts": pd.Timestamp("2024-05-01 12:00")})
    warehouse.load("events", events.assign(country=[f"c{n}" for n in range(300)]))

    snapshot = read_snapshot(warehouse.project('[activity]\ntable = "events"\nby = ["country"]'), END)

    assert daily(snapshot, "dau", Segment.of({"country": "c299"})) == {"05-01": 1}
    assert len(snapshot.metrics["dau"].segments.segments) == 300


def test_a_query_keeps_its_decimals_percent_signs_and_colons(warehouse):
    days = pd.to_datetime(["2024-05-01", "2024-05-01", "2024-05-02", "2024-05-02"])
    orders = {"sold": days, "amount": [0.1, 0.2, 19.99, 5], "note": ["a%b", "a :x b", "ab", "no"], "country": "US"}
    warehouse.load("orders", pd.DataFrame(orders), sold="date")
    start = ":start::date" if warehouse.kind in ("duckdb", "postgres", "clickhouse") else ":start"
    mark = "#" if warehouse.kind in ("mariadb", "mysql", "clickhouse", "zetasql") else "--"
    (warehouse.folder / "revenue.sql").write_text(
        f"{mark} it's 100% :unbound; really\n"
        "select sold as DATE, country as COUNTRY, sum(amount) as VALUE from orders /* :also */\n"
        f"where note like 'a%b' and note <> '::start :end' and sold >= {start} and sold < :end\n"
        "group by sold, country;\n"
    )
    project = warehouse.project('[metrics.revenue]\nsql_file = "revenue.sql"\nby = ["country"]')

    found = daily(read_snapshot(project, END), "revenue", Segment.of({"country": "US"}))

    assert found == pytest.approx({"05-01": 0.3, "05-02": 19.99})


def test_a_failing_query_fails_only_its_metric(warehouse):
    tables = """
        [metrics.lost]
        sql = "select * from no_such_table"
        [metrics.kept]
        sql = "select '2024-05-01' as date, 2 as value"
    """

    warehouse.load("orders", pd.DataFrame({"amount": [1]}))

    snapshot = read_snapshot(warehouse.project(tables), END)

    assert daily(snapshot, "kept") == {"05-01": 2}
    assert snapshot.failures["lost"].startswith("lost: ")
    assert "no_such_table" in snapshot.failures["lost"]


def test_nothing_can_be_written(warehouse):
    warehouse.load("orders", pd.DataFrame({"amount": [1]}))
    settings = warehouse.project('[activity]\ntable = "orders"').settings
    writes = [
        "drop table orders",
        "select 1; commit; delete from orders",
        "with gone as (delete from orders returning *) select * from gone",
        "with one as (select 1) delete from orders",
    ]

    for sql in writes:
        with pytest.raises(DaybreakError):
            run_query(sql, settings)

    assert warehouse.execute("select count(*) from orders") == [(1,)]


def test_a_slow_query_is_stopped(warehouse):
    if warehouse.kind in ("spark", "zetasql"):
        pytest.skip("The time-out is the cloud service's own, which a stand-in lacks.")
    warehouse.load("numbers", pd.DataFrame({"n": range(1000)}))
    slow = "select max(a.n * b.n + c.n * d.n) as value from numbers a, numbers b, numbers c, numbers d"
    project = warehouse.project(f'[metrics.slow]\nsql = "{slow}"', warehouse="timeout_seconds = 0.3")

    assert read_snapshot(project, END).failures == {
        "slow": "slow: The query took over 0.3 s, which is warehouse.timeout_seconds."
    }
    warehouse.execute("drop table numbers")  # would wait for ever on a query that was still running


def test_a_metric_that_fails_leaves_the_next_a_sound_connection(warehouse):
    rows = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=3), "sold": [1, 2, 3], "word": "many"})
    warehouse.load("sales", rows, day="date")
    columns = {"first": "sold", "refused": "missing", "second": "sold", "wordy": "word", "third": "sold"}
    config = "".join(
        f'[metrics.{name}]\nsql = "select day, {column} from sales"\ndate = "day"\nvalue = "{column}"\n'
        for name, column in columns.items()
    )

    snapshot = read_snapshot(warehouse.project(config), datetime(2024, 3, 4))

    assert set(snapshot.failures) == {"refused", "wordy"}
    assert [observed.total.values.sum() for observed in snapshot.metrics.values()] == [6, 6, 6]
