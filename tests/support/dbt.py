"""Simulated rows for the dbt project in tests/dbt/shop, and a Daybreak project that imports its metrics."""

from datetime import date

import duckdb
import numpy as np
import pandas as pd

from tests.support.projects import write_project

FIRST, LAST = date(2026, 3, 2), date(2026, 4, 19)  # seven whole weeks
NOT_IMPORTED = {
    "median_order": "a median cannot be combined",
    "revenue_to_date": "it is a cumulative metric",
    "skew": "it needs median_order, where a median",
    "revenue_growth": "it takes revenue from an earlier date",
    "log_revenue": "ln(revenue), is more than",
    "big_spenders": "its filter uses Metric(",
}


def shop_tables(count=3000):
    """Orders come at any hour, and have nulls in their amount, customer, country and coupon."""
    random, days = np.random.default_rng(0), pd.date_range(FIRST, LAST)

    def some(values, nulls=0.0):
        return pd.Series(random.choice(values, count)).convert_dtypes().mask(random.random(count) < nulls)

    times = pd.Series(days[0] + pd.to_timedelta(random.integers(len(days) * 86400, size=count), unit="s"))
    orders = {
        "order_id": range(count),
        "customer_id": some(range(400), 0.02),
        "ordered_at": times,
        "shipped_at": times + pd.Timedelta(hours=5),
        "country": some(["US", "US", "DE", "FR"], 0.03),
        "status": some(["Paid", "paid", "SHIPPED", "refunded"]),
        "contact_email": some(["a@example.com", "b@example.com"]),
        "amount": some(np.arange(1, 90, 0.25), 0.02),
        "coupon": some(["SPRING", "WELCOME"], 0.8),
        "is_gift": some([True, False, False], 0.05),
    }
    visits = pd.DataFrame(
        [(day.date(), page) for day in days for page in ("home", "item")], columns=["visited_on", "page"]
    )
    return {
        "orders": pd.DataFrame(orders),
        "customers": pd.DataFrame({"id": range(380), "tier": random.choice(["gold", "plain"], 380)}),
        "visits": visits.assign(visits=random.poisson(500, len(visits))),
    }


def write_tables(folder, prefix=""):
    with duckdb.connect(folder / "shop.duckdb") as warehouse:
        for name, rows in shop_tables().items():
            warehouse.from_df(rows).create(prefix + name)


def importing(folder, manifest, more=""):
    """The zone is not UTC, since dbt's days must not shift with it."""
    config = f'timezone = "Asia/Tokyo"\n[warehouse]\nurl = "duckdb:///shop.duckdb"\n[dbt]\nmanifest = "{manifest}"\n'
    return write_project(folder, config + more, daily="")
