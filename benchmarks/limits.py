"""Simulated input at and past the default limits, each command under `ulimit -v` of 4 GiB and a `timeout`.

    uv run python benchmarks/limits.py [WORD ...]

What is inside the limits must finish. What is outside must be refused by a message that names the limit. With words,
only the cases whose names hold one of them run. It needs Linux and 5 GB of temporary disk, and exits with 1 on a miss.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import duckdb

KILOBYTES = 4 * 2**20
TO_FINISH, TO_REFUSE = 900, 60  # seconds
DAYS = 365
BY = ("--by", "store,product", "--format", "csv")


def rows(stores, products=200):
    """Counts with a level of their own, a weekly pattern and noise. A tenth of the stores fell yesterday."""
    series, first = stores * products, date.today() - timedelta(days=DAYS)
    return f"""
        SELECT DATE '{first}' + (i // {series})::INT AS date, 's' || (i % {stores}) AS store,
            'p' || (i % {series} // {stores}) AS product, 9000 AS visits,
            round((50 + hash(i % {series}) % 5000) * (1 + sin(i // {series} * 2 * pi() / 7) / 5 + hash(i) % 100 / 1000)
                * if(i // {series} = {DAYS - 1} AND i % {stores} < {stores // 10}, 0.2, 1)) AS value
        FROM range({series * DAYS}) AS numbers(i)
    """


def table(file, query):
    if not file.exists():
        duckdb.execute(f"SET enable_progress_bar = false; COPY ({query}) TO '{file}'")
    return file


def text(file, line):
    """2.1 GB of one line repeated, after a header."""
    if not file.exists():
        with gzip.open(file, "wb", 6) if file.suffix == ".gz" else file.open("wb") as output:
            output.write(b"date,value\n")
            for _ in range(210):
                output.write(line * (10_000_000 // len(line)))
    return file


def report(folder, name, source):
    """The arguments that run a daily report on one metric. `--force` builds it again, from the cache."""
    config = folder / name / "config.toml"
    config.parent.mkdir(exist_ok=True)
    config.write_text(f'timezone = "UTC"\n[metrics.sales]\n{source}\n')
    return "run", "daily", "--force", "--no-wait", "--config", config


def cases(folder):
    """Each name, the limit that must be named if any, and a function that makes the input and gives the arguments."""

    def parquet():
        return table(folder / "sales.parquet", rows(500))

    def huge():
        return table(folder / "huge.parquet", "SELECT DATE '2026-01-01' AS date, 1 AS value FROM range(365000000)")

    def bomb():
        return text(folder / "bomb.csv.gz", b"2026-01-01,1" + b" " * 200 + b"\n")

    def line():
        return text(folder / "line.csv", b"1")

    def query(name, sql, more=""):
        return report(folder, name, f'sql = """{sql}"""\nby = ["store", "product"]\n{more}')

    def recent():
        since = "date >= :start GROUP BY ALL"
        return query("query", f"SELECT date, store, product, sum(value) AS value FROM '{parquet()}' WHERE {since}")

    def ratio():
        return query("ratio", f"FROM '{parquet()}' WHERE hash(product) % 2 = 0", 'per = "visits"')

    def events():
        """Each has a time of day, and some are today's or null."""
        time = "date + to_seconds(86400 + hash(store, product, date) % 86400)"
        return query("events", f"SELECT * REPLACE ({time} AS date, nullif(value, 77) AS value) FROM '{parquet()}'")

    def from_csv():
        return report(folder, "csv", f'file = "{table(folder / "sales.csv", rows(500))}"\nby = ["store", "product"]')

    return [
        ("report on 100,000 series from a query", "", recent),
        ("report again, from the cache", "", recent),
        ("report on 100,000 series from CSV", "", from_csv),
        ("report on 36 million single events", "", events),
        ("report on 50,000 ratios", "", ratio),
        ("forecast of 100,000 series", "", lambda: ("forecast", parquet(), *BY)),
        ("detect in 100,000 series", "", lambda: ("detect", parquet(), *BY)),
        ("refusal of 365 million rows in a query", "max_rows", lambda: query("huge", rows(5000))),
        ("refusal of 365 million rows in a file", "max_rows", lambda: ("forecast", huge())),
        ("refusal of a gzip that holds 2 GB", "max_file_mb", lambda: ("forecast", bomb())),
        ("refusal of that gzip as a metric", "max_file_mb", lambda: report(folder, "bomb", f'file = "{bomb()}"')),
        ("refusal of one 2 GB line", "max_file_mb", lambda: ("forecast", line())),
        ("refusal of that line as a log", "limit of 10 MB", lambda: ("growth", line())),
    ]


def passes(name, limit, arguments):
    script = f'ulimit -v {KILOBYTES}; exec timeout {TO_REFUSE if limit else TO_FINISH} "$@"'
    command, started = ["sh", "-c", script, "sh", sys.executable, "-m", "daybreak", *map(str, arguments)], time.time()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    is_right = "Traceback" not in errors and (bool(status) and limit in errors if limit else not status)
    seconds, cpu, gigabytes = time.time() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
    print(
        f"{'ok' if is_right else 'MISS':<5}{name:<42}{seconds:6.1f} s{cpu:7.1f} s of CPU{gigabytes:5.1f} GB", flush=True
    )
    if not is_right:
        print(errors[-3000:])
    return is_right


def main():
    with tempfile.TemporaryDirectory() as name:
        chosen = [case for case in cases(Path(name)) if any(word in case[0] for word in sys.argv[1:] or [""])]
        results = [passes(label, limit, arguments()) for label, limit, arguments in chosen]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
