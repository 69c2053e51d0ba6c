"""Writes the demo: a DuckDB warehouse, and the config and reports that read it."""

import shutil
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd

from daybreak.core.bundled import BUNDLED
from daybreak.core.errors import InputError
from daybreak.demo.simulate import CAMPAIGN_DAYS_AGO, TIMEZONE, App, simulate

_FIRST_LINE = "# Written by `daybreak demo`, which replaces it each time. All of this data is simulated."
_CAMPAIGN = "Podcast campaign"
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
by = ["platform", "country"]

[metrics.revenue]
sql = "select day as date, platform, country, sum(amount) as value from orders where {window} group by all"
by = ["platform", "country"]
unit = "currency"
factors = ["orders", "order_value"]

[metrics.orders]
sql = "select day as date, platform, country, count(*) as value from orders where {window} group by all"
by = ["platform", "country"]

[metrics.order_value]
sql = "select day as date, sum(amount) as value, count(*) as orders from orders where {window} group by all"
per = "orders"
unit = "currency"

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


def write_demo(folder: Path, now: datetime, daily_signups: int = 300) -> Path:
    """Build the demo project in `folder`, with data through the day before `now`, and return its config file."""
    last_day = now.astimezone(ZoneInfo(TIMEZONE)).date() - timedelta(days=1)
    config = folder / "config.toml"
    _clear(folder, config)
    app = simulate(last_day, daily_signups)
    config.write_text(_config_text(app, last_day), encoding="utf-8")
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        warehouse.from_df(app.events).select("user_id, ts, platform::text platform, country::text country").create(
            "events"
        )
        warehouse.from_df(app.orders).select(
            "day::date as day, platform::text platform, country::text country, amount"
        ).create("orders")
    shutil.copytree(BUNDLED / "reports", folder / "reports", dirs_exist_ok=True)
    (folder / "reports" / "campaign.toml").write_text(f'event = "{_CAMPAIGN}"\n', encoding="utf-8")
    return config


def _clear(folder: Path, config: Path) -> None:
    """Remove an earlier demo's data, and never anything else."""
    folder.mkdir(parents=True, exist_ok=True)
    is_demo = config.is_file() and config.read_bytes().startswith(_FIRST_LINE.encode())
    if any(folder.iterdir()) and not is_demo:
        raise InputError(f"{folder} already holds other files. Name a new or empty folder with --out.")
    (folder / "warehouse.duckdb").unlink(missing_ok=True)
    shutil.rmtree(folder / "output", ignore_errors=True)


def _config_text(app: App, last_day: date) -> str:
    """Targets are set a little above the app's own recent level, so that neither is a foregone conclusion."""
    recent = pd.Timestamp(last_day - timedelta(days=21))
    dau = (app.events["ts"] >= recent).sum() / 22
    revenue = app.orders.loc[app.orders["day"] >= recent, "amount"].sum() / 22
    quarter = pd.Period(last_day, "Q")
    earned = app.orders.loc[app.orders["day"] >= quarter.start_time, "amount"].sum()
    days_left = (quarter.end_time.date() - last_day).days
    return _CONFIG.format(
        first_line=_FIRST_LINE,
        timezone=TIMEZONE,
        window="day >= :start and day < :end",
        campaign=_CAMPAIGN,
        campaign_start=last_day - timedelta(days=CAMPAIGN_DAYS_AGO[0]),
        campaign_end=last_day - timedelta(days=CAMPAIGN_DAYS_AGO[-1]),
        dau_target=round(dau * 1.25, -2),
        dau_deadline=last_day + timedelta(days=75),
        revenue_target=round(earned + revenue * days_left * (1 + days_left / 1000), -4),
        quarter=quarter,
    )
