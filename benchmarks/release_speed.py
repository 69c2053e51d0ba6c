"""`daybreak run` and a first forecast, from process start to the last file, beside an earlier release.

    git worktree add ../release bb5b658
    uv run python benchmarks/release_speed.py ../release [CASE ...]

Both run the same project on the same simulated data, in turns. A first run has no state and no cache. A next day has
those of the morning before. Each time is the median of its repeats, and memory is watched in one run more.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import duckdb
import warehouse_scale
from daily_run import write_project
from forecast_command import simulate as write_series
from forecast_speed import simulate
from measure import Usage, run_command

HERE = Path(__file__).parents[1]


def daybreak(checkout: Path, *arguments: object, watch: bool = False, **variables: object) -> Usage:
    environment = [f"{name}={value}" for name, value in {"PYTHONPATH": checkout / "bot", **variables}.items()]
    return run_command("env", *environment, sys.executable, "-m", "daybreak", *arguments, watch_memory=watch)


def one_metric(folder: Path, peer: Path) -> None:
    write_project(folder, simulate(1).values, segments=1)


def demo(folder: Path, peer: Path) -> None:
    """The release's own demo, which both can run."""
    daybreak(peer, "demo", "--out", folder)
    config = folder / "config.toml"
    config.write_text(config.read_text().replace('output = "output"\n', ""))


def many_metrics(folder: Path, peer: Path) -> None:
    values = simulate(60 * 25).values
    values[values[:25, -1].argmax(), -1] //= 5  # an outage in one segment
    write_project(folder, values)


def many_segments(folder: Path, peer: Path) -> None:
    """100 regions × 100 products on 365 days."""
    first = datetime.now(UTC).date() - timedelta(days=365)
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        warehouse.execute(f"""
            CREATE TABLE facts AS
            SELECT DATE '{first}' + day::INT AS date, 'region ' || leaf % 100 AS region,
                'product ' || leaf // 100 AS product,
                round((20 + hash(leaf) % 500) * (1 + sin(day * 2 * pi() / 7) / 5 + hash(hash(leaf), day) % 100 / 500))
                AS value
            FROM range(365) AS days(day), range(10000) AS leaves(leaf) ORDER BY day
        """)
    (folder / "config.toml").write_text(
        'country = "US"\n[warehouse]\nurl = "duckdb:///warehouse.duckdb"\n[metrics.sales]\n'
        'sql = "select * from facts where date >= :start and date < :end"\nby = ["region", "product"]'
    )


def large_log(folder: Path, peer: Path) -> None:
    """100 million events of 5 million users."""
    yesterday = datetime.now(ZoneInfo(warehouse_scale.ZONE)).date() - timedelta(days=1)
    (folder / "config.toml").write_text(warehouse_scale.CONFIG)
    warehouse_scale.simulate(folder, 100_000_000, 5_000_000, yesterday)
    (folder / "next.parquet").rename(folder / "events" / "next.parquet")


PROJECTS: dict[str, Callable[[Path, Path], None]] = {
    each.__name__: each for each in (one_metric, demo, many_metrics, many_segments, large_log)
}


def compare(label: str, measure: Callable[[Path, bool], Usage], peer: Path, repeats: int) -> None:
    theirs, ours = zip(*((measure(peer, False), measure(HERE, False)) for _ in range(repeats)), strict=True)
    before, after = (statistics.median(usage.seconds for usage in usages) for usages in (theirs, ours))
    memory = [measure(checkout, True).megabytes for checkout in (peer, HERE)]
    figures = f"{before:7.2f} s {memory[0]:5.0f} MB {after:7.2f} s {memory[1]:5.0f} MB {before / after:6.2f}×"
    print(f"{label:<26}{figures}", flush=True)


def compare_runs(case: str, folder: Path, peer: Path, repeats: int) -> None:
    if not (folder / "config.toml").exists():
        folder.mkdir(parents=True, exist_ok=True)
        PROJECTS[case](folder, peer)
    output, days_before = folder / ".daybreak", {peer: folder / "peer's", HERE: folder / "ours"}

    def run(checkout: Path, watch: bool, start_from: Path | None = None) -> Usage:
        shutil.rmtree(output, ignore_errors=True)
        if start_from:
            shutil.copytree(start_from, output)
        return daybreak(checkout, "run", "daily", "--config", folder / "config.toml", watch=watch)

    for checkout, kept in days_before.items():  # This also compiles the forecaster.
        for stale in (output, kept):
            shutil.rmtree(stale, ignore_errors=True)
        warehouse_scale.run(folder, days_ago=1, source=checkout)
        output.rename(kept)
    compare(f"{case}, first run", run, peer, 1 if case == "large_log" else repeats)
    compare(f"{case}, next day", lambda checkout, watch: run(checkout, watch, days_before[checkout]), peer, repeats)


def compare_first_forecasts(folder: Path, peer: Path, repeats: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    file = write_series(folder / "one.csv", 1)

    def forecast(checkout: Path, watch: bool) -> Usage:
        with TemporaryDirectory() as empty:
            return daybreak(checkout, "forecast", file, "--country", "US", watch=watch, NUMBA_CACHE_DIR=empty)

    compare("first_forecast", forecast, peer, repeats)


def main() -> None:
    cases = [*PROJECTS, "first_forecast"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", type=Path, help="A checkout of the earlier release.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Any of {', '.join(cases)}. The default is all.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="A folder that keeps the simulated data for the rest of the day.")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"There is no case {unknown.pop()}.")
    peer = options.peer.absolute()
    subprocess.run([sys.executable, "-m", "compileall", "-q", peer / "bot", HERE / "bot"], check=True)  # as pip does
    print(f"{f'{os.cpu_count()} cores':<26}{'The release':>18}{'This checkout':>19}")
    for case in options.cases or cases:
        with TemporaryDirectory() as temporary:
            folder = Path(options.keep or temporary, case).absolute()
            if case in PROJECTS:
                compare_runs(case, folder, peer, options.repeats)
            else:
                compare_first_forecasts(folder, peer, options.repeats)


if __name__ == "__main__":
    main()
