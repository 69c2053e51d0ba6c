"""What ten event metrics and a four-step funnel add to a daily report on a large log.

The log is the simulated one of warehouse_scale.py. The peer reports on the same files with only the log's own metrics.
It is this checkout, or with --peer another, such as a worktree of the last release. Plain DuckDB queries check the
report's revenue, buyers and funnel. Writing the log is not timed.
"""

import argparse
import json
import math
import sys
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import duckdb
from warehouse_scale import CONFIG, LOCAL_DAY, ZONE, run, simulate

METRICS = """
event = "event"

[metrics]
views = {event = "view"}
searches = {event = "search"}
carts = {event = ["cart", "checkout"]}
purchases = {event = "purchase"}
large_orders = {event = "purchase", where = "amount > 100"}
revenue = {event = "purchase", value = "amount"}
large_revenue = {event = "purchase", value = "amount", where = "amount > 100"}
buyers = {event = "purchase", distinct = "user_id"}
shoppers = {event = "cart", distinct = "user_id"}
sharers = {event = "share", distinct = "user_id"}

[funnels.checkout]
steps = ["view", "cart", "checkout", "purchase"]
"""


def check(folder: Path, yesterday: date) -> None:
    brief = json.loads(max((folder / "projects" / "events" / "out").glob("*.json")).read_text())
    reported = {reading["metric"]: reading["actual"] for reading in brief["readings"]}
    with duckdb.connect() as db:
        log = f"'{folder}/events/next.parquet'"
        db.execute(f"CREATE TABLE day AS FROM {log} WHERE {LOCAL_DAY} = '{yesterday}'")
        ((revenue, buyers, checkout),) = db.execute("""
            SELECT sum(amount), count(DISTINCT user_id), (
                SELECT count(DISTINCT a.user_id) FROM day a JOIN day b USING (user_id) JOIN day c USING (user_id)
                JOIN day d USING (user_id) WHERE a.ts <= b.ts AND b.ts <= c.ts AND c.ts <= d.ts
                AND a.event = 'view' AND b.event = 'cart' AND c.event = 'checkout' AND d.event = 'purchase'
            ) / (SELECT count(DISTINCT user_id) FROM day WHERE event = 'view')
            FROM day WHERE event = 'purchase'
        """).fetchall()
    for name, value in {"revenue": revenue, "buyers": buyers, "checkout": checkout}.items():
        if not math.isclose(reported[name], value):
            sys.exit(f"The report says {name} is {reported[name]}, but it is {value}.")


def compare(folder: Path, events: int, peer: Path | None) -> None:
    yesterday = datetime.now(ZoneInfo(ZONE)).date() - timedelta(days=1)
    projects = {"peer": (CONFIG, peer), "events": (CONFIG + METRICS, None)}
    for name, (config, _) in projects.items():
        (folder / "projects" / name / "reports").mkdir(parents=True)
        (folder / "projects" / name / "reports" / "daily.toml").write_text('period = "day"')
        (folder / "projects" / name / "config.toml").write_text(config.replace('"events"', '"../../events"'))
    simulate(folder, events, events // 20, yesterday)
    print(f"{events:,} events")
    for title, days_ago in (("first run", 1), ("next day", 0)):
        if not days_ago:
            (folder / "next.parquet").rename(folder / "events" / "next.parquet")
        theirs, ours = (run(folder / "projects" / name, days_ago, source) for name, (_, source) in projects.items())
        for name, usage in (("the log's own metrics", theirs), ("with events and funnel", ours)):
            figures = f"{usage.seconds:6.1f} s  {usage.cpu_seconds:6.1f} s of CPU  {usage.megabytes / 1000:5.2f} GB"
            print(f"  {title:<10} {name:<23} {figures}")
        slower, busier = ours.seconds / theirs.seconds, ours.cpu_seconds / theirs.cpu_seconds
        print(f"  {slower:.2f} times the time, and {busier:.2f} times the CPU")
    check(folder, yesterday)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--peer", type=Path, help="Another checkout of Daybreak, to run with the log's own metrics.")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        print("A small log first, which also compiles the forecaster:")
        compare(Path(temporary, "small"), 100_000, options.peer)
        compare(Path(temporary, "large"), options.events, options.peer)
