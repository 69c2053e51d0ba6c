"""A simulated shop's daily counts, from DAU through a funnel to revenue, with a fault planted in its last days."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import pandas as pd

from daybreak.alerting.evaluate import Ledger, evaluate
from daybreak.catalog.metrics import metrics_of
from daybreak.core.observed import Snapshot
from daybreak.core.period import Period
from daybreak.dataset.model import Dataset
from daybreak.reporting.compose import compose
from daybreak.warehouse.tidy import observe

END = datetime(2026, 6, 25)
DAY = timedelta(days=1)
SHARES = {
    "platform": {"Android": 0.45, "iOS": 0.35, "Web": 0.2},
    "country": {"US": 0.4, "GB": 0.2, "DE": 0.15, "BR": 0.15, "JP": 0.1},
    "channel": {"organic": 0.55, "paid": 0.3, "email": 0.15},
}
RATES = {"view_item": 0.7, "add_to_cart": 0.35, "shipping": 0.65, "payment": 0.8, "purchase": 0.9}
CONFIG = f"""
[activity]
table = "never_read"
event = "event"
by = {list(SHARES)}
retention = []
[metrics.revenue]
event = "purchase"
value = "amount"
unit = "currency"
[metrics.purchases]
event = "purchase"
[metrics.buyers]
event = "purchase"
distinct = "user_id"
[metrics.order_value]
formula = "revenue / purchases"
[metrics.orders_per_buyer]
formula = "purchases / buyers"
[metrics.conversion]
formula = "buyers / dau"
unit = "percent"
[funnels.checkout]
steps = {list(RATES)}
"""
METRICS = ["dau", "revenue", "purchases", "buyers", "order_value", "orders_per_buyer", "conversion", "checkout"]
METRICS += [f"checkout_{step}" for step in list(RATES)[1:]]
REPORT = f"metrics = {METRICS}"


@dataclass(frozen=True)
class Fault:
    part: str
    """A step, "dau", "order_value", or "tracking": payments that happen but are not logged."""
    left: float
    """The share of it that is left."""
    segment: dict = field(default_factory=dict)
    days: int = 1


def shop(project, *faults, seed=0, users=20_000, days=100):
    """Each rate differs by segment and wanders from day to day, in each segment and overall."""
    random, dates = np.random.default_rng(seed), pd.date_range(end=END - DAY, periods=days)
    rows = pd.DataFrame(product(dates, *SHARES.values()), columns=["date", *SHARES])
    day = dates.get_indexer(rows["date"])

    def varied(part, between_segments, between_days):
        logs = random.normal(0, between_days, days)[day]
        for name, shares in SHARES.items():
            value = pd.Index(shares).get_indexer(rows[name])
            logs += random.normal(0, between_segments, len(shares))[value]
            logs += random.normal(0, between_days / 2, (days, len(shares)))[day, value]
        return np.exp(logs), left_of(part)

    def left_of(part):
        left = np.ones(len(rows))
        for fault in (fault for fault in faults if fault.part == part):
            inside = np.all([day >= days - fault.days, *(rows[n] == v for n, v in fault.segment.items())], axis=0)
            left[inside] *= fault.left
        return left

    weekly = np.array([1.04, 1.05, 1.03, 1, 0.97, 0.92, 0.99])[dates.day_of_week[day]] * (1 + day / 1000)
    sizes = np.prod([rows[name].map(shares) for name, shares in SHARES.items()], axis=0)
    reached = [random.poisson(users * sizes * weekly * np.prod(varied("dau", 0, 0.015), axis=0))]
    for step, rate in RATES.items():
        odds, left = varied(step, 0.15, 0.04)
        reached.append(random.binomial(reached[-1], left / (1 + (1 - rate) / rate / odds)))
    buyers = reached[-1] + random.binomial(reached[0] - reached[-1], 0.002)  # some skip a step
    purchases = buyers + random.poisson(0.06 * buyers)
    revenue = random.gamma(3 * purchases, 14 * np.prod(varied("order_value", 0.1, 0.015), axis=0))
    reached[-2:] = [np.floor(each * left_of("tracking")) for each in reached[-2:]]

    parts = {"dau": [reached[0]], "buyers": [buyers], "purchases": [purchases], "revenue": [revenue]}
    parts["checkout"] = [reached[-1], reached[1]]
    parts |= {f"checkout_{step}": [reached[at + 1], reached[at]] for at, step in enumerate(RATES) if at}
    metrics, observed = metrics_of(project.settings), {}
    for name, columns in parts.items():
        table = rows.assign(**{key: each.astype(float) for key, each in zip(("value", "per"), columns, strict=False)})
        added = replace(metrics[name], kind="ratio" if columns[1:] else "sum")  # each user has one segment here
        observed[name] = replace(observe(table, added), metric=metrics[name])
    formulas = tuple(metric for metric in metrics.values() if metric.formula)
    snapshot = Snapshot(END, END.replace(hour=8, tzinfo=UTC), observed, formulas=formulas)
    return Dataset.of(snapshot, project.settings.calendar, "UTC")


def brief_of(project, dataset, report="daily"):
    """As a first run would give it."""
    settings = project.config.report(report)
    evaluation = evaluate(dataset, settings.metrics, project.config, Ledger())
    return compose(project, report, Period.last_complete(dataset.end, settings.period), evaluation)
