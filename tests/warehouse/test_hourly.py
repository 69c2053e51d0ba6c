"""A log's hours equal a count made with plain loops, in full and incrementally, and later reads scan only new rows."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import time_machine
from numpy.testing import assert_allclose

from daybreak.catalog.metrics import metrics_of
from daybreak.core.errors import ConfigError
from daybreak.core.segment import TOTAL, Segment
from daybreak.dataset.snapshot import inspect_sources, read_snapshot
from tests.support.events import METRICS, shop_log
from tests.support.projects import daybreak, write_project

HOURLY = 'period = "hour"'
LOG = 'event = "event"\nby = ["platform", "country"]\n'
AGAIN = '[funnels.twice]\nsteps = ["view", "cart", "view"]\n'
STEPS = {"checkout": ["view", "cart", "pay", "buy"], "twice": ["view", "cart", "view"]}


def read_at(project, moment, **options):
    with time_machine.travel(moment.replace(tzinfo=ZoneInfo(project.settings.timezone)), tick=False):
        return read_snapshot(project.for_period("hour"), moment.replace(minute=0), **options)


def tally(log, zone):
    """By metric and part, a count for each (segment, hour)."""
    log = log.astype(object).where(log.notna(), None).sort_values(["ts", "country", "platform"], na_position="first")
    found, seen, visits = defaultdict(Counter), set(), defaultdict(list)
    for row in log.itertuples():
        hour = row.ts.tz_localize("UTC").tz_convert(zone).tz_localize(None).floor("h")
        pairs = [("country", row.country), ("platform", row.platform)]
        cells = [(segment, hour) for segment in (TOTAL, Segment(pairs[:1]), Segment(pairs[1:]), Segment(pairs))]
        is_buy, is_basket = row.event == "buy", row.event in ("cart", "buy")
        for cell in cells:
            found["purchases"][cell] += is_buy
            found["revenue"][cell] += is_buy * (row.amount or 0)
            for name, who in {
                "dau": row.user_id,
                "buyers": is_buy and row.user_id,
                "baskets": is_basket and row.basket,
            }.items():
                for figure, span in ((name, hour), (f"first {name}", hour.date())):
                    found[figure][cell] += bool(who) and (figure, who, cell[0], span) not in seen
                    seen.add((figure, who, cell[0], span))
        if row.user_id:
            found["new_users"].update(cells[:1] if row.user_id not in seen else [])
            seen.add(row.user_id)
            visits[row.user_id, hour].append((row, cells))
    for name, steps in STEPS.items():
        for rows in visits.values():
            path = []
            for step in steps:
                after = [(r, c) for r, c in rows if r.event == step and (not path or r.ts >= path[-1][0].ts)]
                after = [(r, c) for r, c in after if all(r.ts > p.ts for p, _ in path if p.event == step)]
                if not after:
                    break
                path.append(after[0])
                found[name, len(path)].update(path[0][1])
    return found


def check(snapshot, log, zone):
    assert not snapshot.failures
    expected = tally(log, zone)

    def equal(panel, values, counts):
        assert values.any()
        assert_allclose(values, [[counts[s, hour] for hour in panel.dates] for s in panel.segments], atol=1e-8)

    for name in ("dau", "purchases", "revenue", "buyers", "baskets", "new_users"):
        observed = snapshot.metrics[name]
        for panel in [observed.total] + [observed.segments] * (name != "new_users"):
            equal(panel, panel.values, expected[name])
        if observed.first_of_day:
            first = observed.first_of_day.select([TOTAL])
            equal(first, first.values, expected[f"first {name}"])
    for name, steps in STEPS.items():
        funnel = snapshot.metrics[name]
        for panel in (funnel.total, funnel.segments):
            equal(panel, panel.numerators, expected[name, len(steps)])
            equal(panel, panel.denominators, expected[name, 1])
        entries = snapshot.metrics[f"{name}_entries"].total
        equal(entries, entries.values, expected[name, 1])
        last = snapshot.metrics[funnel.metric.step_metrics[-1]].total
        equal(last, last.denominators, expected[name, len(steps) - 1])


def test_each_kind_gives_the_plain_count_in_full_and_incrementally(warehouse):
    log, zone = shop_log(users=80, days=70), "America/New_York"
    config = f'[activity]\ntable = "events"\n{LOG}{METRICS}{AGAIN}'
    project = warehouse.project(config, f'timezone = "{zone}"', hourly=HOURLY)
    warehouse.load("events", log)
    read_at(project, datetime(2024, 3, 8, 15, 10))

    snapshot = read_at(project, datetime(2024, 3, 17, 13, 10))

    assert snapshot.load_of("dau").is_incremental
    assert snapshot.metrics.keys().isdisjoint({"wau", "retention_d1", "spenders", "slow", "rebuy_d2"})
    check(snapshot, log, zone)


@pytest.mark.parametrize(
    ("zone", "first_seen"),
    [
        ("UTC", ""),
        ("Asia/Kolkata", 'first_seen = "joined"'),
        ("Pacific/Auckland", 'first_seen = {file = "accounts.parquet", time = "joined"}'),
    ],
)
def test_any_zone_and_way_to_tell_new_users_gives_the_plain_count(tmp_path, zone, first_seen):
    log = shop_log(1, users=80, days=70)
    log["joined"] = log.groupby("user_id")["ts"].transform("min")
    log.to_parquet(tmp_path / "events.parquet")
    log.dropna(subset="user_id")[["user_id", "joined"]].drop_duplicates().to_parquet(tmp_path / "accounts.parquet")
    config = f'timezone = "{zone}"\n[activity]\nfile = "events.parquet"\n{first_seen}\n{LOG}{METRICS}{AGAIN}'
    project = write_project(tmp_path, config, hourly=HOURLY)
    for hours in np.random.default_rng(0).integers(1, 70, 5).cumsum().tolist():
        moment = datetime(2024, 3, 5, 0, 10) + timedelta(hours=hours)
        snapshot = read_at(project, moment)
    check(snapshot, log, zone)
    check(read_at(project, moment, refresh=True), log, zone)


def steady_log(tmp_path, freq="20min"):
    times = pd.date_range("2024-01-01", "2024-03-20", freq=freq)
    pd.DataFrame({"user_id": np.arange(len(times)) // 2, "ts": times}).to_parquet(tmp_path / "events.parquet")
    return write_project(tmp_path, '[activity]\nfile = "events.parquet"', hourly=HOURLY)


def test_after_its_first_read_no_query_reaches_before_today_even_for_new_users(tmp_path):
    project = steady_log(tmp_path)
    read_at(project, datetime(2024, 3, 17, 13, 10))
    with time_machine.travel(datetime(2024, 3, 17, 14, 10, tzinfo=UTC)):
        (inspection,) = inspect_sources(project.for_period("hour"), datetime(2024, 3, 17, 14))
        said = daybreak("check", "--config", project.config.file).out
    scans = [sql for sql in inspection.queries if "read_parquet" in sql and "LIMIT" not in sql]
    assert scans and all("\"ts\" >= DATE '2024-03-17'" in sql for sql in scans)
    assert inspection.snapshot.metrics["new_users"].total.values[0, -2:].sum() == 3
    assert "Each run scans today's rows in 3 queries" in said and "about 72 rows" in said


def test_a_log_of_plain_dates_has_no_hours_and_says_so(tmp_path):
    snapshot = read_at(steady_log(tmp_path, "D"), datetime(2024, 3, 17, 13, 10))
    assert not snapshot.metrics and "no times of day" in snapshot.faults["dau"]


def test_an_hourly_series_is_another_than_the_daily_one_and_has_no_daily_threshold(tmp_path):
    config = '[activity]\nfile = "events.parquet"\n[activity.metrics.dau]\nalert_below = 500'
    project = write_project(tmp_path, config, hourly=HOURLY)
    daily, hourly = (metrics_of(each.settings)["dau"] for each in (project, project.for_period("hour")))
    assert (daily.alert_below, hourly.alert_below) == (500, None)
    assert daily.definition != hourly.definition and daily.stored_name != hourly.stored_name
    with pytest.raises(ConfigError, match="an hour has no wau"):
        write_project(tmp_path, config, hourly=f'{HOURLY}\nmetrics = ["wau"]')
