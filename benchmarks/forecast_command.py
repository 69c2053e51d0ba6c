"""The `forecast`, `backtest` and `diagnose` commands from process start to last row, on simulated daily series.

    uv run python benchmarks/forecast_command.py [--large]

Each series has 730 days. Files hold them date by date, the order that is hardest to read some series at a time.
`--large` adds 100,000 series, to show that memory stays where it was for 10,000.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import duckdb
from measure import run_command

DAYBREAK = (sys.executable, "-m", "daybreak")


def simulate(file, series):
    """Counts with a level of their own, a weekly pattern and noise."""
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.sql(f"""
        SELECT 'series ' || (i % {series}) AS series, DATE '2025-01-01' + (i // {series})::INT AS date,
            round((50 + hash(i % {series}) % 5000) * (1 + sin(i // {series} * 2 * pi() / 7) / 5 + hash(i) % 100 / 1000))
            AS value
        FROM range({series * 730}) AS numbers(i)
    """).query("rows", f"COPY rows TO '{file}'")
    return file


def report(label, *arguments, runs=1):
    usages = [run_command(*DAYBREAK, *arguments) for _ in range(runs)]
    seconds, megabytes = statistics.median(u.seconds for u in usages), max(u.megabytes for u in usages)
    print(f"{label:<42}{seconds:8.2f} s{megabytes:8.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--large", action="store_true")
    sizes = (1_000, 10_000, 100_000) if parser.parse_args().large else (1_000, 10_000)
    with tempfile.TemporaryDirectory() as name:
        folder, by_series = Path(name), ("--by", "series", "--format", "csv")
        one = simulate(folder / "one.csv", 1)
        run_command(*DAYBREAK, "forecast", one)  # compiles the engine
        report("--help", "--help", runs=5)
        report("forecast, one series", "forecast", one, "--country", "US", runs=5)
        report("diagnose, one series", "diagnose", one, "--out", folder / "page.html")
        report("backtest, one series, 13 models", "backtest", one)
        report("forecast, 1,000 series from CSV", "forecast", simulate(folder / "many.csv", 1_000), *by_series)
        for size in sizes:
            file = simulate(folder / f"{size}.parquet", size)
            report(f"forecast, {size:,} series from Parquet", "forecast", file, *by_series)
        report(
            "forecast, 1,000 series, holt-winters",
            "forecast",
            folder / "1000.parquet",
            *by_series,
            "--model",
            "holt-winters",
        )


if __name__ == "__main__":
    main()
