"""From a Parquet log to a finished daily report with `daybreak run`, then the next day's run.

The log is simulated: a year of sign-ups whose activity fades, about 2.5 events on each active day, 3 platforms and 30
countries, and a tenth of the users on several platforms. Days are cut in New York. The peer is one DuckDB query that
counts only total DAU, which also checks the report's figure. Writing the log is not timed.
"""

import argparse
import json
import sys
import time
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import duckdb
from measure import Usage, run_command

ZONE, DAYS = "America/New_York", 365
CONFIG = f"""
timezone = "{ZONE}"
country = "US"

[activity]
file = "events"
by = ["platform", "country"]
"""
LOCAL_DAY = f"timezone('{ZONE}', timezone('UTC', ts))::date"

# The command line, on the clock of an earlier day. Its worker process imports this too.
DAYBREAK = """
import sys
sys.path[:0] = {path}
from datetime import UTC, datetime, timedelta
try:
    import daybreak.project as project
except ModuleNotFoundError:  # where release 0.1.0 has it
    import daybreak.pipeline.project as project
project.now = lambda: datetime.now(UTC) - timedelta(days={days_ago})
if __name__ == "__main__":
    from daybreak.cli import main
    main()
"""


def simulate(folder: Path, events: int, users: int, yesterday: date) -> None:
    """Write all days but the last to events/history.parquet, and the last to next.parquet."""
    first = yesterday - timedelta(days=DAYS - 1)
    with duckdb.connect(config={"temp_directory": str(folder / "spill"), "memory_limit": "3GB"}) as db:
        db.execute("CREATE MACRO draw(a, b) AS (hash(hash(a), b) % 1000000) / 1e6")
        db.execute(f"""
            CREATE TABLE log AS
            WITH visits AS (
                SELECT visit, if(visit < {users}, visit, floor(pow(draw(visit, 1), 2) * {users})::bigint) AS who
                FROM range({events * 2 // 5}) AS r(visit)
            ), dated AS (
                SELECT *, floor(draw(who, 2) * {DAYS}) AS joined,
                    joined + if(visit < {users}, 0, floor(pow(draw(visit, 3), 2) * ({DAYS} - joined))) AS day,
                    floor(3 * draw(if(draw(who, 4) < 0.1, -visit, who), 5))::int AS device
                FROM visits
            )
            SELECT (hash(who) >> 1)::bigint AS user_id, day::int AS day,
                timezone('UTC', timezone('{ZONE}', TIMESTAMP '{first}' + to_days(day::int)))
                    + to_seconds(floor(draw(visit, 10) * 85000 + 200 * tap + 240 * draw(visit, 11 + tap))::int) AS ts,
                ['android', 'ios', 'web'][1 + device] AS platform,
                'country ' || floor(30 * pow(draw(who, 6), 3))::int AS country,
                ['view', 'search', 'cart', 'checkout', 'purchase', 'share'][1 + step] AS event,
                if(step = 4, round(5 + 200 * pow(draw(visit, 20), 3), 2), NULL) AS amount
            FROM dated, LATERAL (SELECT unnest(range(1 + visit % 4)) AS tap),
                LATERAL (SELECT if(draw(visit, 30 + tap) < 0.7, [0, 2, 3, 4][1 + tap], [0, 1, 5][1 + tap % 3]) AS step)
        """)
        (folder / "events").mkdir()
        for name, days in (("events/history", "<"), ("next", "=")):
            rows = f"SELECT * EXCLUDE day FROM log WHERE day {days} {DAYS - 1} ORDER BY ts"
            db.execute(f"COPY ({rows}) TO '{folder}/{name}.parquet'")


def run(folder: Path, days_ago: int, source: Path | None = None) -> Usage:
    """`source` is another checkout of Daybreak to run instead."""
    path = [str(source.absolute() / "bot")] if source else []
    (folder / "main.py").write_text(DAYBREAK.format(days_ago=days_ago, path=path))
    options = ["--config", folder / "config.toml", "--out", folder / "out"]
    return run_command(sys.executable, folder / "main.py", "run", "daily", *options)


def report(folder: Path, events: int, users: int) -> None:
    yesterday = datetime.now(ZoneInfo(ZONE)).date() - timedelta(days=1)
    (folder / "reports").mkdir(parents=True)
    (folder / "reports" / "daily.toml").write_text('period = "day"')
    (folder / "config.toml").write_text(CONFIG)
    simulate(folder, events, users, yesterday)
    first = run(folder, days_ago=1)
    (folder / "next.parquet").rename(folder / "events" / "next.parquet")
    second = run(folder, days_ago=0)

    log, started = f"'{folder}/events/*.parquet'", time.perf_counter()
    dau = dict(duckdb.sql(f"SELECT {LOCAL_DAY}, count(DISTINCT user_id) FROM {log} GROUP BY 1").fetchall())
    peer = time.perf_counter() - started
    brief = json.loads(max((folder / "out").glob("*.json")).read_text())
    reported = next(reading["actual"] for reading in brief["readings"] if reading["metric"] == "dau")
    if reported != dau[yesterday]:
        sys.exit(f"The report says DAU is {reported}, but it is {dau[yesterday]}.")

    ((events, users),) = duckdb.sql(f"SELECT count(*), count(DISTINCT user_id) FROM {log}").fetchall()
    print(f"{events:,} events of {users:,} users")
    for name, usage in (("first run", first), ("next day", second)):
        print(f"  {name:<10} {usage.seconds:6.1f} s  {usage.megabytes / 1000:5.2f} GB")
    print(f"  the next day took {second.seconds / first.seconds:.0%} of the first run's time")
    print(f"  DuckDB alone, total DAU only: {peer:.1f} s; both give {dau[yesterday]:,} for yesterday")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000_000)
    events = parser.parse_args().events
    with TemporaryDirectory() as temporary:
        print("A small log first, which also compiles the forecaster:")
        report(Path(temporary, "small"), 100_000, 5_000)
        report(Path(temporary, "large"), events, events // 20)
