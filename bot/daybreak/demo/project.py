"""Writes the demo: a DuckDB warehouse, and the config and reports that read it."""

import json
import shutil
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd

from daybreak.config.project import report_files
from daybreak.core.bundled import BUNDLED
from daybreak.core.errors import InputError
from daybreak.demo.simulate import CAMPAIGN_DAYS_AGO, STEPS, TIMEZONE, simulate

_FIRST_LINE = "# Written by `daybreak demo`, which replaces it each time. All of this data is simulated."
_CAMPAIGN = "Podcast campaign"
_SALES = ["revenue", "orders", "order_value", "checkout"]
_METRICS = {
    "daily": [*_SALES, "dau", "new_users", "retention_d1"],
    "weekly": [*_SALES, "dau", "wau", "new_users", "retention_d1", "retention_w1"],
    "monthly": [*_SALES, "dau", "mau", "stickiness", "new_users", "retention_d7", "retention_d30"],
    "campaign": ["new_users", "dau", "revenue", "retention_d1", "retention_d7"],
}
_CONFIG = """{first_line}
name = "Acme"
simulated = true
timezone = "{timezone}"
country = "US"
output = "output"

[warehouse]
url = "duckdb:///warehouse.duckdb"

[activity]
table = "events"
event = "event"
by = ["platform", "country"]
retention = ["d1", "d7", "d30", "w1"]

[metrics.revenue]
event = "purchase"
value = "amount"
unit = "currency"

[metrics.orders]
event = "purchase"

[metrics.order_value]
formula = "revenue / orders"

[funnels.checkout]
steps = {steps}

[[events]]
name = "{campaign}"
start = {campaign_start}
end = {campaign_end}

[[targets]]
metric = "dau"
value = {dau_target:.0f}
by = {dau_deadline}

[[targets]]
metric = "revenue"
value = {revenue_target:.0f}
since = {quarter.start_time:%Y-%m-%d}
by = {quarter.end_time:%Y-%m-%d}
"""


def write_demo(folder: Path, now: datetime, daily_signups: int = 140) -> Path:
    """Build the demo project in `folder`, with data through the day before `now`, and return its config file."""
    last_day = now.astimezone(ZoneInfo(TIMEZONE)).date() - timedelta(days=1)
    config = folder / "config.toml"
    _clear(folder, config)
    events = simulate(last_day, daily_signups)
    config.write_text(_config_text(events, last_day), encoding="utf-8")
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        columns = "user_id, ts, event::text as event, platform::text platform, country::text country, amount"
        warehouse.from_df(events).select(columns).order("ts").create("events")
    (folder / "reports").mkdir(exist_ok=True)
    for report in report_files(BUNDLED / "reports"):
        metrics = f"metrics = {json.dumps(_METRICS[report.stem])}\n"
        (folder / "reports" / report.name).write_text(report.read_text(encoding="utf-8") + metrics, encoding="utf-8")
    campaign = f'event = "{_CAMPAIGN}"\nmetrics = {json.dumps(_METRICS["campaign"])}\n'
    (folder / "reports" / "campaign.toml").write_text(campaign, encoding="utf-8")
    return config


def _clear(folder: Path, config: Path) -> None:
    """Remove an earlier demo's data, and never anything else."""
    folder.mkdir(parents=True, exist_ok=True)
    is_demo = config.is_file() and config.read_bytes().startswith(_FIRST_LINE.encode())
    if any(folder.iterdir()) and not is_demo:
        raise InputError(f"{folder} already holds other files. Name a new or empty folder with --out.")
    (folder / "warehouse.duckdb").unlink(missing_ok=True)
    shutil.rmtree(folder / "output", ignore_errors=True)


def _config_text(events: pd.DataFrame, last_day: date) -> str:
    """Targets are set a little above the app's own recent level, so that neither is a foregone conclusion."""
    recent = events[events["ts"] >= pd.Timestamp(last_day - timedelta(days=21))]
    dau = recent.groupby(recent["ts"].dt.floor("D"))["user_id"].nunique().sum() / 22
    revenue = recent["amount"].sum() / 22
    quarter = pd.Period(last_day, "Q")
    earned = events.loc[events["ts"] >= quarter.start_time, "amount"].sum()
    days_left = (quarter.end_time.date() - last_day).days
    return _CONFIG.format(
        first_line=_FIRST_LINE,
        timezone=TIMEZONE,
        steps=json.dumps(list(STEPS)),
        campaign=_CAMPAIGN,
        campaign_start=last_day - timedelta(days=CAMPAIGN_DAYS_AGO[0]),
        campaign_end=last_day - timedelta(days=CAMPAIGN_DAYS_AGO[-1]),
        dau_target=round(dau * 1.25, -2),
        dau_deadline=last_day + timedelta(days=75),
        revenue_target=round(earned + revenue * days_left * (1 + days_left / 1000), -4),
        quarter=quarter,
    )
