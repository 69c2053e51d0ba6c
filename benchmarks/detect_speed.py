"""Times `daybreak detect` on ever more series, with its peak memory, and one morning's `watch`, on simulated data."""

import argparse
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from measure import run_command

from daybreak.alerting.ledger import evaluate_and_commit
from daybreak.catalog.metrics import metrics_of
from daybreak.core.observed import Snapshot
from daybreak.project import Project
from daybreak.warehouse.tidy import observe

DETECT_DAYS = 120
METRICS, SEGMENTS_EACH, WATCH_DAYS = 20, 25, 730


def simulate(series: int, days: int, seed: int = 0) -> pd.DataFrame:
    """Weekly counts, with one date in 200 halved."""
    random = np.random.default_rng(seed)
    means = random.lognormal(6, 1, (series, 1)) * (1 + 0.2 * np.sin(np.arange(days) * 2 * np.pi / 7))
    values = random.poisson(means * np.where(random.random((series, days)) < 0.005, 0.5, 1))
    dates = pd.date_range(end="2026-12-31", periods=days)
    names = pd.Categorical(np.arange(series).astype(str)).repeat(days)
    return pd.DataFrame({"series": names, "date": np.tile(dates, series), "value": values.ravel()})


def time_detect(folder: Path, series: int) -> None:
    file = folder / "series.parquet"
    simulate(series, DETECT_DAYS).to_parquet(file)
    run = run_command(sys.executable, "-m", "daybreak", "detect", file, "--by", "series", "--format", "csv")
    print(f"detect, {series:,} series of {DETECT_DAYS} days: {run.seconds:.1f} s, {run.megabytes:.0f} MB", flush=True)


def time_watch(folder: Path) -> None:
    sections = (f'[metrics.m{number}]\nfile = "unread.csv"\nby = ["series"]\n' for number in range(METRICS))
    (folder / "config.toml").write_text("".join(sections))
    project = Project.open(folder / "config.toml")
    metrics = metrics_of(project.settings)
    tables = {name: simulate(SEGMENTS_EACH, WATCH_DAYS, seed) for seed, name in enumerate(metrics)}
    for label, end in (("first run", datetime(2026, 12, 31)), ("next morning", datetime(2027, 1, 1))):
        observed = {name: observe(rows[rows["date"] < end], metrics[name]) for name, rows in tables.items()}
        wall, cpu = time.perf_counter(), time.process_time()
        evaluate_and_commit(project, Snapshot(end, end.replace(hour=8, tzinfo=UTC), observed), list(observed))
        took = f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"
        print(f"watch, {METRICS} metrics and {METRICS * SEGMENTS_EACH} segments of {WATCH_DAYS} days, {label}: {took}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, nargs="*", default=[1, 1000, 10_000, 100_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for series in options.series:
            time_detect(Path(name), series)
        time_watch(Path(name))


if __name__ == "__main__":
    main()
