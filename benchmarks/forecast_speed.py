# /// script
# requires-python = ">=3.11"
# dependencies = ["daybreak", "prophet", "statsforecast"]
#
# [tool.uv]
# compile-bytecode = true
#
# [tool.uv.sources]
# daybreak = { path = "..", editable = true }
# ///
"""Series per second of the default engine beside Prophet, AutoETS and MSTL, on simulated daily series.

    uv run benchmarks/forecast_speed.py [--large]

Each forecasts 14 days from 730, with bands, on every core and after a warm-up. The engine and Prophet also learn US
holidays. The peers run on a sample, and only their fits are timed. Then `daybreak forecast` is timed from process
start to its last row, on files of 4,000 series. `--large` replays 100,000 series as well.
"""

import argparse
import compileall
import logging
import os
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import daybreak
from daybreak.core.calendar import Calendar
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.forecast.engine import forecast, replay

DATES = pd.date_range("2023-01-01", periods=730)
HORIZON, SERIES, IN_FILE, SAMPLE_PER_CORE, CORES = 14, 2000, 4000, 24, os.cpu_count()
CALENDAR = Calendar("US")


def simulate(count):
    """Counts with a wandering level, weekly and yearly cycles, and a few spikes."""
    rng, days = np.random.default_rng(0), np.arange(len(DATES))
    values = np.empty((count, len(DATES)))
    for row in values:
        logs = rng.uniform(4, 10) + rng.normal(0, 0.01, len(days)).cumsum() + rng.normal(0, 0.04, len(days))
        logs += rng.normal(0, 0.15, 7)[days % 7] + rng.uniform(0, 0.3) * np.sin(days / 58.1 + rng.uniform(0, 6))
        row[:] = rng.poisson(np.exp(logs + (rng.random(len(days)) < 0.005)))
    return Panel(DATES, values, tuple(Segment.of({"series": str(row)}) for row in range(count)))


def prophet(values):
    from prophet import Prophet

    logging.disable(logging.WARNING)
    model = Prophet().add_country_holidays("US").fit(pd.DataFrame({"ds": DATES, "y": values}))
    return model.predict(model.make_future_dataframe(HORIZON, include_history=False))


def auto_ets(values):
    from statsforecast.models import AutoETS

    return AutoETS(season_length=7).forecast(values, HORIZON, level=[80, 95])


def mstl(values):
    from statsforecast.models import MSTL

    return MSTL(season_length=7).forecast(values, HORIZON, level=[80, 95])


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def one_core_rate(peer, rows):
    peer(rows[0])
    return len(rows) / seconds(lambda: [peer(values) for values in rows])


def peer_rate(peer, panel):
    shares = np.split(panel.values[: SAMPLE_PER_CORE * CORES], CORES)
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        return sum(pool.map(partial(one_core_rate, peer), shares))


def engine_seconds(panel):
    return seconds(partial(forecast, panel, HORIZON, CALENDAR))


def command_seconds(panel, suffix):
    """The median of three runs."""
    compileall.compile_dir(Path(daybreak.__file__).parent, quiet=1)  # as pip does
    rows = panel.to_frame().assign(date=lambda table: table["date"].dt.date)
    with TemporaryDirectory() as folder:
        file = f"{folder}/series.{suffix}"
        getattr(rows, f"to_{suffix}")(file, index=False)
        options = ["--by", "series", "--horizon", str(HORIZON), "--country", "US", "--format", "csv"]
        command = [sys.executable, "-m", "daybreak", "forecast", file, *options]
        run = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
        return statistics.median(seconds(run) for _ in range(3))


def replay_many():
    panel = simulate(100_000)
    batches = (panel.select(panel.segments[start : start + 500]) for start in range(0, len(panel.segments), 500))
    taken = seconds(lambda: [np.nanmax(replay(batch, CALENDAR, HORIZON).errors) for batch in batches])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"Replay of 100,000 series: {taken:.0f} s, peak {peak / 1e9:.2f} GB ({panel.values.nbytes / 1e9:.2f} is input)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    os.environ["OMP_NUM_THREADS"] = "1"  # The peers' processes already fill the cores.
    panel = simulate(SERIES)
    engine_seconds(simulate(10))
    taken = engine_seconds(panel)
    print(f"{SERIES:,} simulated series of {len(DATES)} days, {CORES} cores\n{'':10}{'series/s':>10}{'engine is':>11}")
    print(f"{'engine':10}{SERIES / taken:10.1f}")
    rates = {
        name: peer_rate(peer, panel) for name, peer in {"Prophet": prophet, "MSTL": mstl, "AutoETS": auto_ets}.items()
    }
    for name, rate in rates.items():
        print(f"{name:10}{rate:10.1f}{SERIES / taken / rate:10.0f}×")
    for suffix in ("parquet", "csv"):
        whole = command_seconds(simulate(IN_FILE), suffix)
        print(
            f"The command on {IN_FILE:,} in {suffix}: {whole:.2f} s, {IN_FILE / whole / rates['AutoETS']:.0f}× AutoETS"
        )
    print(f"Ten times the series takes {engine_seconds(simulate(10 * SERIES)) / taken:.1f} times as long")
    if large:
        replay_many()


if __name__ == "__main__":
    main()
