"""A small simulated shop, for tests of what happens around a report."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd

from tests.support.projects import write_project

DAY = date(2026, 3, 10)
COUNTRIES = {"US": 6000, "DE": 3000, "FR": 1000}
METRIC = '[metrics.orders]\nfile = "orders.csv"\nby = ["country"]\n'
QUICK = "\n[service]\nretry_seconds = 0.01\n"
"""By default a live run pauses for 15 seconds before it reads a very low day again."""


def morning_after(day, hour=8, minute=0):
    return datetime.combine(day + timedelta(days=1), time(hour, minute), UTC)


def write_orders(folder, last=DAY, outages=(), first=DAY - timedelta(days=120)):
    """Orders by country with a weekly cycle. On each day of `outages` the US loses most of its orders."""
    random, rows = np.random.default_rng(1), []
    for day in pd.date_range(first, last).date:
        for country, level in COUNTRIES.items():
            share = 0.3 if country == "US" and day in outages else 1
            value = level * (0.8 if day.weekday() > 4 else 1) * random.normal(1, 0.01) * share
            rows.append((day, country, round(value)))
    pd.DataFrame(rows, columns=["date", "country", "value"]).to_csv(folder / "orders.csv", index=False)


def open_shop(folder, config="", service="", poll=0.05, **reports):
    """`config` follows the metric, and `service` adds to a `[service]` whose pauses are short."""
    if not (folder / "orders.csv").exists():
        write_orders(folder)
    quick = f"[service]\nretry_seconds = {poll / 5}\npoll_seconds = {poll}\n"
    return write_project(folder, f'name = "Acme"\n{METRIC}{config}\n{quick}{service}', **reports)
