"""Every command and Python function, on a small and a large simulated shop.

The small one is the demo, and the large one has ten times its users. A command is timed from process start to exit. A
function is timed at its second call, which leaves out imports. slack_latency.py times `serve` and the Slack commands.
"""

import sys
import time
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from measure import run_command

from daybreak import api
from daybreak.demo.project import write_demo
from daybreak.project import now

SIZES = {"small": 140, "large": 1400}


def export(folder):
    """The log, its purchases, and its daily revenue by segment, as files."""
    queries = {
        "log": "FROM events",
        "orders": "SELECT user_id, ts, amount FROM events WHERE event = 'purchase'",
        "sales": "SELECT ts::date AS date, platform, country, sum(amount) AS value FROM events GROUP BY ALL",
    }
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as warehouse:
        for name, sql in queries.items():
            warehouse.sql(sql).write_parquet(str(folder / f"{name}.parquet"))
        return warehouse.execute("SELECT count(*) FROM events").fetchall()[0][0]


def commands(folder, config):
    own, by, today = ["--config", config], ["--by", "platform,country"], now().date()
    return {
        "--help": ["--help"],
        "init --from": ["init", folder / "new", "--from", folder / "log.parquet"],
        "check": ["check", *own],
        "run daily, the first": ["run", "daily", *own],
        "run daily --no-send": ["run", "daily", "--no-send", *own],
        "run weekly": ["run", "weekly", *own],
        "run monthly": ["run", "monthly", *own],
        "replay, 30 mornings": ["replay", "daily", "--from", today - timedelta(30), "--to", today - timedelta(1), *own],
        "status": ["status", *own],
        "resend": ["resend", *own],
        "notes": ["notes", *own],
        "show": ["show", "revenue", *by, *own],
        "forecast": ["forecast", "revenue", *own],
        "forecast FILE": ["forecast", folder / "sales.parquet", *by],
        "backtest": ["backtest", "revenue", *own],
        "diagnose": ["diagnose", "revenue", "--out", folder / "page.html", *own],
        "detect": ["detect", "revenue", *own],
        "explain": ["explain", "revenue", *own],
        "growth": ["growth", *own],
        "growth FILE": ["growth", folder / "log.parquet"],
        "repeat": ["repeat", folder / "orders.parquet", "--window", "30"],
    }


def functions(folder, config):
    project = api.Project.open(config)
    by_metric = (api.show, api.forecast, api.backtest, api.diagnose, api.detect, api.explain)
    by_config = (api.growth, api.growth_accounting, api.retention_by_cohort, api.targets)
    return {
        **{each.__name__: partial(each, "revenue", config=config) for each in by_metric},
        **{each.__name__: partial(each, config=config) for each in by_config},
        "coefficients": partial(api.coefficients, "revenue", model="ridge", config=config),
        "repeat": partial(api.repeat, folder / "orders.parquet", window=30),
        "run_report": partial(api.run_report, project, "daily", send=False),
        "status": partial(api.status, project),
    }


def second_call(function):
    function()
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure(signups):
    daybreak = partial(run_command, sys.executable, "-m", "daybreak", watch_memory=False)
    with TemporaryDirectory() as name:
        folder = Path(name)
        config = write_demo(folder, now(), signups)
        print(f"{export(folder):,} events", file=sys.stderr)
        daybreak("detect", folder / "sales.parquet", "--by", "platform,country")  # compiles the forecaster
        times = {label: daybreak(*arguments).seconds for label, arguments in commands(folder, config).items()}
        return times | {f"api.{label}": second_call(each) for label, each in functions(folder, config).items()}


if __name__ == "__main__":
    small, large = map(measure, SIZES.values())
    print(f"{'':28}{'small':>8}{'large':>8}")
    for label in small:
        print(f"{label:28}{small[label]:8.2f}{large[label]:8.2f}")
