"""An hourly run on a large log, beside the same on a tenth of its history, and beside the demo's daily run.

The log is simulated and is written as Parquet in order of time: 700 days, or for the short one the last 70, of the
same volume a day. Users come and go, so the long log has ten times as many. It has no sign-up times, 3 platforms and
30 countries. The report has four event metrics, a formula and a funnel. Each timed run is a whole process at 15:10 or
later, after an untimed first run. Writing the logs is not timed.
"""

import argparse
import json
import shutil
import statistics
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from measure import run_command

from daybreak.demo.project import write_demo

DAYS, RUNS, TODAY = 700, 3, datetime(2026, 4, 15)
CONFIG = """
[activity]
file = "events"
event = "event"
by = ["platform", "country"]

[metrics]
views = {event = "view"}
orders = {event = "purchase"}
buyers = {event = "purchase", distinct = "user_id"}
revenue = {event = "purchase", value = "amount", unit = "currency"}
order_value = {formula = "revenue / orders"}

[funnels.checkout]
steps = ["view", "cart", "purchase"]
"""
# The command line, on another day's clock. Its worker process imports this too.
DAYBREAK = """
from datetime import UTC, datetime, timedelta
import daybreak.project
daybreak.project.now = lambda: datetime.now(UTC) - timedelta(seconds={behind})
if __name__ == "__main__":
    from daybreak.cli import main
    main()
"""


def simulate(folder, events):
    """A file for each tenth of the days. Four events in a row are one visit."""
    first, a_day = TODAY - timedelta(days=DAYS - 1), events // DAYS
    for name in ("long", "short"):
        (folder / name / "events").mkdir(parents=True)
        (folder / name / "reports").mkdir()
        (folder / name / "reports" / "hourly.toml").write_text('period = "hour"\nalerts_only = true')
        (folder / name / "config.toml").write_text(CONFIG)
    with duckdb.connect() as db:
        db.execute("CREATE MACRO draw(a, b) AS (hash(hash(a), b) % 1000000) / 1e6")
        for part in range(10):
            file, size = folder / "long" / "events" / f"{part}.parquet", a_day * DAYS // 10
            db.execute(f"""COPY (
                SELECT who AS user_id,
                    TIMESTAMP '{first}' + to_seconds((visit + draw(visit, 0)) * 345600 / {a_day} + step) AS ts,
                    if(draw(visit, 2) < pow(0.55, step), ['view', 'view', 'cart', 'purchase'][step + 1], 'tap')
                        AS event,
                    round(10 + 40 * draw(visit, 3), 2) AS amount,
                    ['android', 'ios', 'web'][1 + (hash(who) % 3)::int] AS platform,
                    'country ' || floor(30 * pow(draw(who, 6), 3))::int AS country
                FROM (
                    SELECT n // 4 AS visit, n % 4 AS step, (visit // 5 + draw(visit, 1) * {a_day})::bigint AS who
                    FROM range({part * size}, {(part + 1) * size}) AS r(n)
                ) WHERE draw(visit, 7) < 0.99
            ) TO '{file}'""")
    shutil.copy(file, folder / "short" / "events")


def run(folder, report, moment):
    behind = (datetime.now(UTC) - moment.replace(tzinfo=UTC)).total_seconds()
    (folder / "main.py").write_text(DAYBREAK.format(behind=behind))
    options = ["--config", folder / "config.toml", "--out", folder / "out", *["--force"] * (report == "daily")]
    return run_command(sys.executable, folder / "main.py", "run", report, *options)


def check(folder):
    brief = json.loads(max((folder / "out").glob("*.json")).read_text())
    reported, period = {each["metric"]: each["actual"] for each in brief["readings"]}, brief["period"]
    hour = f"ts >= '{period['start']}' AND ts < '{period['end']}'"
    log = f"(FROM '{folder}/events/*.parquet' WHERE ts < '{period['end']}')"
    (counted,) = duckdb.sql(f"""
        SELECT count(DISTINCT user_id),
            (SELECT count(*) FROM (SELECT min(ts) AS ts FROM {log} GROUP BY user_id) WHERE {hour})
        FROM {log} WHERE {hour}
    """).fetchall()
    if (reported["dau"], reported["new_users"]) != counted:
        sys.exit(f"The report says {reported}, but the active and the new users are {counted}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000_000)
    events = parser.parse_args().events
    with TemporaryDirectory() as name:
        folder = Path(name)
        simulate(folder, events)
        write_demo(folder / "demo", (TODAY + timedelta(hours=14)).replace(tzinfo=UTC))
        cases = {
            "demo": ("daily", "the demo's daily run"),
            "long": ("hourly", f"hourly, {events:,} events"),
            "short": ("hourly", f"hourly, {events // 10:,} events"),
        }
        usages = {case: [] for case in cases}
        for hour in range(RUNS + 1):
            for case, (report, _) in cases.items():
                usages[case].append(run(folder / case, report, TODAY + timedelta(hours=14 + hour, minutes=10)))
        for case, (first, *later) in usages.items():
            seconds, cpu = (
                statistics.median(getattr(each, key) for each in later) for key in ("seconds", "cpu_seconds")
            )
            figures = f"{seconds:5.1f} s  {cpu:5.1f} s of CPU  {max(each.megabytes for each in later):5.0f} MB"
            print(f"{cases[case][1]:<28} {figures}  (first run: {first.cpu_seconds:.1f} s of CPU)", flush=True)
        check(folder / "long")


if __name__ == "__main__":
    main()
