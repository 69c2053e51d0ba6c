# /// script
# requires-python = ">=3.11"
# dependencies = ["daybreak", "prophet", "psutil"]
#
# [tool.uv]
# compile-bytecode = true
#
# [tool.uv.sources]
# daybreak = { path = "..", editable = true }
# ///
"""A daily run of 20 metrics and 500 segments, from process start to PDF, beside Prophet forecasting those series.

    uv run benchmarks/daily_run.py

The data is simulated: 730 days in DuckDB, with an outage in one segment on the last. Each timed run starts with no
state and no cache, after one run that compiles the forecaster. Prophet is timed on a sample, one series at a time.
"""

import shutil
import statistics
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from forecast_speed import one_core_rate, prophet, simulate
from measure import run_command

METRICS, SEGMENTS_EACH, RUNS, PROPHET_SAMPLE = 20, 25, 3, 26


def write_project(folder, values, segments=SEGMENTS_EACH):
    days = pd.date_range(end=datetime.now(UTC).date() - timedelta(days=1), periods=values.shape[1])
    series = np.arange(len(values)).repeat(len(days))
    rows = pd.DataFrame({"metric": series // segments, "region": series % segments})
    rows = rows.assign(date=np.tile(days, len(values)), value=values.ravel())
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        warehouse.from_df(rows).select("metric, region, date::date as date, value").create("facts")
    query = "select date, region, value from facts where date >= :start and date < :end and metric ="
    by = ["region"] if segments > 1 else []
    metrics = (f'[metrics.metric_{i}]\nsql = "{query} {i}"\nby = {by}' for i in range(len(values) // segments))
    head = 'country = "US"\nsimulated = true\n[warehouse]\nurl = "duckdb:///warehouse.duckdb"'
    (folder / "config.toml").write_text("\n".join([head, *metrics]))


def run_daily(folder):
    shutil.rmtree(folder / ".daybreak", ignore_errors=True)
    return run_command(sys.executable, "-m", "daybreak", "run", "daily", "--config", folder / "config.toml")


def main():
    values = simulate(METRICS * SEGMENTS_EACH).values
    values[values[:SEGMENTS_EACH, -1].argmax(), -1] //= 5
    with tempfile.TemporaryDirectory() as name:
        write_project(Path(name), values)
        _, *runs = (run_daily(Path(name)) for _ in range(RUNS + 1))
    seconds, megabytes = statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs)
    peer_seconds = (len(values) + METRICS) / one_core_rate(prophet, values[:PROPHET_SAMPLE])
    print(f"Daybreak, start to PDF: {seconds:.1f} s, {megabytes:.0f} MB over all its processes")
    print(f"Prophet, {len(values) + METRICS} series: {peer_seconds:.1f} s, {peer_seconds / seconds:.1f}× as long")


if __name__ == "__main__":
    main()
