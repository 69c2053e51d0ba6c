"""Later runs read only recent days, and get what a full read would."""

import re
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
import time_machine

from daybreak.dataset.snapshot import inspect_sources, read_snapshot, stored_snapshot
from tests.support.logs import assert_same, simulated_log

END = datetime(2024, 5, 15)
TAPS = """
[metrics.taps]
sql = "select date(ts) as date, country, count(*) as value from events where ts >= :start and ts < :end group by 1, 2"
by = ["country"]
"""
VISITORS = '[metrics.visitors]\nsql = "select * from events"\ndate = "ts"\ndistinct = "user_id"\nby = ["platform"]\n'
SOURCES = {
    "file": 'file = "events.parquet"',
    "table": 'table = "events"',
    "column": 'table = "events"\nfirst_seen = "joined"',
    "sign-ups": 'sql = "select * from events where ts >= :start"\nfirst_seen = {table = "accounts", time = "joined"}',
}


def load(sqlite, log):
    accounts = log.groupby("user_id", as_index=False)["ts"].min().rename(columns={"ts": "joined"})
    sqlite.load("events", log.merge(accounts))
    sqlite.load("accounts", accounts)
    log.to_parquet(sqlite.folder / "events.parquet")


def total(snapshot, name):
    return snapshot.metrics[name].total.series().sum()


def dates_in(inspection):
    """The earliest date from which each of its queries reads the table of events."""
    return {min(found) for sql in inspection.queries if (found := re.findall(r"ts\"? >= '([\d-]+)'", sql))}


@pytest.mark.parametrize("source", SOURCES)
def test_changes_inside_the_window_give_what_a_full_read_gives(sqlite, source):
    tables = f'[activity]\n{SOURCES[source]}\nby = ["platform", "country"]\n{TAPS}{VISITORS}'
    project = sqlite.project(tables, 'timezone = "Asia/Kolkata"', german='segment = {country = "DE"}')
    log = simulated_log(seed=3)
    # Across the end of a month, a day that is run twice, and a week with no run.
    for number, end in enumerate(
        pd.to_datetime(["2024-04-29", "2024-04-30", "2024-05-01", "2024-05-01", "2024-05-09"])
    ):
        recent = log["ts"].between(end - timedelta(days=2 if number == 4 else 5), end)
        late = log[recent].head(3).assign(user_id=[1, 2, 900 + number], country=f"new {number}")
        late = late[late["user_id"].isin(log["user_id"][log["ts"] < "2024-04-20"]) | (late["user_id"] >= 900)]
        log = pd.concat([log.drop(log.index[recent][::3]), late], ignore_index=True)
        load(sqlite, log[log["ts"] < end + timedelta(hours=6)])

        snapshot = read_snapshot(project, end.to_pydatetime())

        assert not snapshot.failures
        assert_same(snapshot, read_snapshot(project, end.to_pydatetime(), refresh=True, keep=False))
    assert_same(
        read_snapshot(project, datetime(2024, 4, 2)), read_snapshot(project, datetime(2024, 4, 2), refresh=True)
    )


@pytest.fixture
def restated(sqlite):
    """A project that has run once, after which January was deleted."""
    load(sqlite, simulated_log(users=40))
    project = sqlite.project(f"[activity]\n{SOURCES['column']}\n{TAPS}")
    first = read_snapshot(project, END)
    sqlite.execute("delete from events where ts like '2024-01-%'")
    return project, first


def is_reread(snapshot, first):
    (answer,) = {total(snapshot, name) < total(first, name) for name in ("dau", "taps")}
    return answer


def test_older_changes_wait_for_a_refresh(restated):
    project, first = restated

    assert not is_reread(read_snapshot(project, END), first)
    assert is_reread(read_snapshot(project, END, refresh=True), first)
    assert is_reread(read_snapshot(project, END), first)


def test_everything_is_reconciled_now_and_then(restated):
    project, first = restated

    for days, expected in ((29, False), (31, True)):
        with time_machine.travel(datetime.now(UTC) + timedelta(days=days)):
            assert is_reread(read_snapshot(project, END), first) == expected


def test_a_changed_query_rereads_everything(restated, sqlite):
    changed = f"[activity]\n{SOURCES['column']}\nwhere = '1 = 1'\n{TAPS.replace('count(*)', 'count(1)')}"
    project = sqlite.project(changed)

    assert stored_snapshot(project) is None
    assert is_reread(read_snapshot(project, END), restated[1])


@pytest.mark.parametrize("keeps", [0, 300])
def test_a_damaged_cache_is_rebuilt(restated, keeps):
    project, first = restated
    for file in project.folder("cache").iterdir():
        file.write_bytes(file.read_bytes()[:keeps])

    assert stored_snapshot(project) is None
    assert is_reread(read_snapshot(project, END), first)


def test_the_stored_snapshot_is_the_newest_one_kept_and_needs_no_warehouse(restated, sqlite):
    project, first = restated
    read_snapshot(project, datetime(2024, 4, 1))
    read_snapshot(project, END, refresh=True, keep=False)
    (sqlite.folder / "warehouse.db").unlink()

    assert_same(stored_snapshot(project), first)
    assert stored_snapshot(project).end == END
    assert list(stored_snapshot(project, ["taps"]).metrics) == ["taps"]


def test_a_failed_read_is_remembered_and_costs_no_full_read(restated, sqlite):
    project, first = restated
    sqlite.execute("alter table events rename to moved")

    failures = read_snapshot(project, END).failures

    assert stored_snapshot(project).failures == failures
    assert set(failures) == set(first.metrics)
    sqlite.execute("alter table moved rename to events")
    assert not is_reread(read_snapshot(project, END), first)


def test_with_first_seen_every_query_filters_on_time_and_partition(sqlite):
    log = simulated_log(users=40)
    load(sqlite, log.assign(dt=log["ts"].dt.strftime("%Y%m%d")))
    project = sqlite.project(f"[activity]\n{SOURCES['column']}\npartition = 'dt'\nby = ['country']\n{TAPS}")
    read_snapshot(project, datetime(2024, 5, 14))

    activity, taps = inspect_sources(project, END)

    assert activity.notes == taps.notes == ()
    assert dates_in(activity) == {"2024-04-05", "2024-05-05"}
    assert dates_in(taps) == {"2024-05-05"}
    assert all("LIMIT 0" in sql or re.search(r"\"dt\" >= '20240[45]05'", sql) for sql in activity.queries)


def test_check_points_out_full_scans(sqlite):
    load(sqlite, simulated_log(users=40))
    project = sqlite.project(f'[activity]\ntable = "events"\n{TAPS.replace("ts >= :start and ", "")}')

    activity, taps = inspect_sources(project, END)

    assert "activity.first_seen" in activity.notes[0]
    assert ":start" in taps.notes[0]
    assert stored_snapshot(project) is None


def test_a_running_total_is_never_read_in_part(sqlite):
    sqlite.load("sales", pd.DataFrame({"day": pd.date_range("2024-04-15", "2024-05-14"), "n": 1}), day="date")
    sql = "select day as date, sum(n) over (order by day) as value from sales where day >= :start"
    project = sqlite.project(f'[metrics.so_far]\nsql = "{sql}"\nkind = "level"')
    read_snapshot(project, datetime(2024, 5, 14))

    assert read_snapshot(project, END).metrics["so_far"].total.values[0, -1] == 30


def test_a_query_whose_answer_depends_on_its_start_is_read_whole(sqlite):
    days = pd.date_range("2024-04-15", "2024-05-14")
    sqlite.load("orders", pd.DataFrame({"day": days, "buyer": days.day % 10}), day="date")
    firsts = "select min(day) as date from orders where day >= :start group by buyer"
    project = sqlite.project(f"""
        [metrics.new_buyers]
        sql = "select day as date, count(date) as value from orders left join ({firsts}) on date = day group by day"
    """)
    read_snapshot(project, datetime(2024, 5, 14))

    assert total(read_snapshot(project, END), "new_buyers") == 10


def test_a_file_takes_first_days_from_its_per_user_cache_until_its_past_changes(sqlite):
    log = simulated_log(users=40)
    load(sqlite, log)
    project = sqlite.project(f"[activity]\n{SOURCES['file']}")
    read_snapshot(project, datetime(2024, 5, 14))

    (inspection,) = inspect_sources(project, END)
    counting = [sql for sql in inspection.queries if "GROUP BY user_id" in sql and "read_parquet" in sql]
    assert counting
    assert all("DATE '2024-04-11'" in sql and "1970" not in sql for sql in counting)

    load(sqlite, log[log["ts"].dt.month != 1])
    assert_same(read_snapshot(project, END), read_snapshot(project, END, refresh=True))


def test_a_dimension_that_outgrows_the_limit_is_folded_as_a_full_read_would(sqlite):
    log = simulated_log()
    load(sqlite, log)
    project = sqlite.project('[activity]\ntable = "events"\nby = ["country"]\n[limits]\nmax_values = 2')
    read_snapshot(project, datetime(2024, 5, 13))
    load(sqlite, pd.concat([log, log[log["ts"] < "2024-05-14"].tail(1).assign(country="FR")]))

    for end in (datetime(2024, 5, 14), END):
        assert_same(read_snapshot(project, end), read_snapshot(project, end, refresh=True, keep=False))
    assert "limits.max_values" in inspect_sources(project, END)[0].notes[-1]


def test_aggregate_cohort_tables_are_stored_like_any_source(sqlite):
    days = pd.date_range("2024-05-01", "2024-05-14")
    sqlite.load("joined", pd.DataFrame({"date": days, "new_users": 100}), date="date")
    cells = [(day, age, 10) for day in days for age in range(1, (days[-1] - day).days + 1)]
    sqlite.load("returned", pd.DataFrame(cells, columns=["cohort", "age", "count"]), cohort="date")
    project = sqlite.project('[cohorts]\nnew_users = {table = "joined"}\nretention = {table = "returned"}')

    snapshot = read_snapshot(project, END)

    assert snapshot.metrics["dau"].total.values[0, -1] == 100 + 13 * 10
    assert_same(stored_snapshot(project), snapshot)


SHOP = """
[activity]
file = "events.parquet"
by = ["platform", "country"]
event = "event"
[metrics.revenue]
event = "buy"
value = "amount"
[metrics.flagged]
event = "buy"
where = "note = 'yes'"
[funnels.sale]
steps = ["look", "buy"]
within_days = 1
"""


def shop_log():
    log = simulated_log(seed=5).reset_index(drop=True)
    return log.assign(event=["look", "buy"] * (len(log) // 2) + ["look"] * (len(log) % 2), amount=2.0, note="no")


def edited(log, column, days_ago):
    """With other values in one column on one day, and as many rows in each hour as before."""
    day = log["ts"].dt.normalize() == END - timedelta(days=days_ago)
    values = {"user_id": 77_777, "country": "NZ", "event": "buy", "amount": 9.0, "note": "yes"}
    return log.assign(**{column: log[column].mask(day, values[column])})


@pytest.mark.parametrize("column", ["user_id", "country", "event", "amount", "note"])
def test_an_edit_in_place_is_counted_inside_the_window_and_by_a_recheck_before_it(sqlite, column):
    project, log, file = sqlite.project(SHOP), shop_log(), sqlite.folder / "events.parquet"
    log.to_parquet(file)
    first = read_snapshot(project, END)
    assert not first.faults

    for days_ago, options in ((5, {}), (50, {"recheck": True})):
        (log := edited(log, column, days_ago)).to_parquet(file)
        snapshot = read_snapshot(project, END, **options)
        assert_same(snapshot, read_snapshot(project, END, refresh=True, keep=False))
        with pytest.raises(AssertionError):
            assert_same(snapshot, first)
        first = snapshot


def test_days_whose_rows_are_unchanged_are_not_counted_again(sqlite):
    project, log = sqlite.project(SHOP), shop_log()
    log.to_parquet(sqlite.folder / "events.parquet")
    read_snapshot(project, END - timedelta(days=1))

    def first_day_counted():
        (inspection,) = inspect_sources(project, END)
        (totals,) = (sql for sql in inspection.queries if "AS total_0" in sql)
        return datetime(1970, 1, 1) + timedelta(seconds=int(re.findall(r"WHERE seconds >= (\d+)", totals)[0]))

    assert first_day_counted() == END - timedelta(days=3)  # the last run's newest day, and the funnel's day before
    edited(log, "amount", 5).to_parquet(sqlite.folder / "events.parquet")
    assert first_day_counted() == END - timedelta(days=6)
