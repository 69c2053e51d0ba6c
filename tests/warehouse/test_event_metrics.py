"""Event metrics, funnels and retention equal a count made with plain loops, in full and incrementally."""

import re
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from daybreak.dataset.snapshot import inspect_sources, read_snapshot
from tests.support.events import METRICS, RETENTION, EventTally, shop_log
from tests.support.logs import assert_same
from tests.support.projects import write_project

END = datetime(2024, 5, 12)
BY = ["platform", "country"]
NEW_YORK = 'timezone = "America/New_York"'
ANDROID = 'segment = {platform = "android"}'
TABLE = '[activity]\ntable = "events"\nevent = "event"\n'
FILE = '[activity]\nfile = "events.parquet"\nevent = "event"\n'


def test_each_kind_gives_the_plain_count_in_full_and_incrementally(warehouse):
    log = shop_log()
    project = warehouse.project(f"{TABLE}by = {BY}\n{RETENTION}\n{METRICS}", NEW_YORK, android=ANDROID)
    warehouse.load("events", log[log["ts"] < "2024-04-30"])
    read_snapshot(project, datetime(2024, 4, 29))
    warehouse.load("events", log)

    snapshot = read_snapshot(project, END)

    assert not snapshot.failures
    EventTally(log, BY, "America/New_York").check(snapshot)
    assert_same(snapshot, read_snapshot(project, END, refresh=True))


@pytest.mark.parametrize("seed", range(1, 7))
def test_any_log_zone_week_and_run_of_reads_gives_the_plain_count(tmp_path, seed):
    random = np.random.default_rng(seed)
    zone = random.choice(["UTC", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"])
    week_start, by = (0, 6, 5)[seed % 3], BY[: (2, 1, 1, 0, 2, 2)[seed - 1]]
    log = shop_log(seed, users=30)
    log["joined"] = log.groupby("user_id")["ts"].transform("min")
    log.dropna(subset="user_id")[["user_id", "joined"]].drop_duplicates().to_parquet(tmp_path / "accounts.parquet")
    first_seen = ["", 'first_seen = "joined"', 'first_seen = {file = "accounts.parquet", time = "joined"}'][
        seed // 2 % 3
    ]
    top = f'timezone = "{zone}"\nweek_start = "{("monday", "sunday", "saturday")[seed % 3]}"\n'
    reports = {"android": ANDROID} if by and seed % 2 else {}
    project = write_project(tmp_path, f"{top}{FILE}by = {by}\n{first_seen}\n{RETENTION}\n{METRICS}", **reports)

    for back in (*sorted(random.choice(np.arange(1, 25), 2, replace=False), reverse=True), 0):
        end = END - timedelta(days=int(back))
        # The newest days are incomplete at first.
        is_late = (log["ts"] > end - timedelta(days=3)) & (log.index % 3 == 0) & bool(back)
        log[(log["ts"] < end + timedelta(days=1)) & ~is_late].to_parquet(tmp_path / "events.parquet")
        snapshot = read_snapshot(project, end)

    EventTally(log, by, zone, week_start).check(snapshot)
    assert_same(snapshot, read_snapshot(project, END, refresh=True))


def test_steps_keep_their_order_through_the_hour_that_clocks_repeat(tmp_path):
    """In New York the view is at 01:50, and the purchase twenty minutes later at 01:10."""
    times = pd.to_datetime(["2024-11-03 05:50", "2024-11-03 06:10"])
    rows = {"user_id": [1, 1, 2, 2], "ts": [*times, *times], "event": ["view", "buy", "buy", "view"]}
    pd.DataFrame(rows).to_parquet(tmp_path / "events.parquet")
    project = write_project(tmp_path, f'{NEW_YORK}\n{FILE}[funnels.checkout]\nsteps = ["view", "buy"]')

    total = read_snapshot(project, datetime(2024, 11, 4)).metrics["checkout"].total

    assert [part.tolist() for part in total.parts] == [[[1]], [[2]]]


def test_a_csv_file_gives_what_parquet_gives(tmp_path):
    log = shop_log(users=15)
    log.to_parquet(tmp_path / "events.parquet")
    log.to_csv(tmp_path / "events.csv", index=False)
    parquet, csv = (
        read_snapshot(write_project(tmp_path, source + METRICS), END)
        for source in (FILE, FILE.replace("parquet", "csv"))
    )
    assert_same(csv, parquet)


def test_more_metrics_cost_no_more_scans(sqlite):
    sqlite.load("events", shop_log(users=15))

    def scans(count):
        metrics = "".join(
            f'[metrics.n{n}]\nevent = "buy"\nwhere = "amount > {n}"\n[funnels.f{n}]\nsteps = ["view", "buy"]\n'
            f'within_days = {n}\n[metrics.u{n}]\nwhere = "amount > {n}"\ndistinct = "user_id"\n'
            for n in range(count)
        )
        (inspection,) = inspect_sources(sqlite.project(TABLE + metrics), END)
        assert not inspection.snapshot.faults
        return len(re.findall("FROM events", " ".join(inspection.queries)))

    assert scans(5) == scans(1)


def test_a_name_that_no_event_has_fails_only_its_metric(sqlite):
    sqlite.load("events", shop_log(users=15))
    metrics = """
        [metrics.typo]
        event = "by"
        [metrics.either]
        event = ["buy", "gift"]
        [metrics.none_so_far]
        event = "buy"
        where = "amount > 1000"
    """
    (inspection,) = inspect_sources(sqlite.project(TABLE + metrics), END)

    assert list(inspection.snapshot.faults) == ["typo"]
    assert "No event in the log is named 'by'" in inspection.snapshot.faults["typo"]
    assert "No event in the log is named 'gift'." in inspection.notes
    assert (inspection.snapshot.metrics["none_so_far"].total.values == 0).all()


def test_text_is_not_added_up_as_if_it_were_numbers(sqlite):
    sqlite.load("events", shop_log(users=15).assign(amount="1,200"))
    snapshot = read_snapshot(sqlite.project(f'{TABLE}[metrics.revenue]\nvalue = "amount"'), END)
    assert "column 'amount' holds '1,200', which is not a number" in snapshot.faults["revenue"]
