"""Simulated metrics by platform, country and channel, whose last days can be changed."""

from datetime import datetime, timedelta
from itertools import product

import numpy as np
import pandas as pd

from daybreak.anomalies.explain import explain
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.segment import Segment
from daybreak.warehouse.tidy import observe

LAST = datetime(2026, 6, 27)  # a Saturday
DAY = timedelta(days=1)
SHARES = {
    "platform": {"android": 0.5, "ios": 0.3, "web": 0.2},
    "country": {"US": 0.4, "BR": 0.25, "DE": 0.2, "IN": 0.15},
    "channel": {"organic": 0.6, "paid": 0.4},
}


def usual(days=60, level=50_000):
    """Expected values. The web, unlike the apps, halves at weekends."""
    rows = pd.DataFrame(product(pd.date_range(end=LAST, periods=days), *SHARES.values()), columns=["date", *SHARES])
    value = level * np.prod([rows[name].map(shares) for name, shares in SHARES.items()], axis=0)
    return rows.assign(
        value=np.where((rows["platform"] == "web") & (rows["date"].dt.day_of_week > 4), value / 2, value)
    )


def changed(rows, factor, column="value", since=LAST, **segment):
    hit = (rows["date"] >= since) & rows[list(segment)].eq(pd.Series(segment, dtype=object)).all(axis=1)
    return rows.assign(**{column: rows[column].mask(hit, rows[column] * factor)})


def counted(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rows.assign(value=rng.poisson(rows["value"] * rng.lognormal(0, 0.02, len(rows))).astype(float))


def converted(rows, seed=0):
    """From expected visits in `value` and a `rate`, orders in `value` and visits in `per`."""
    visits = counted(rows, seed)["value"]
    orders = np.random.default_rng(seed).binomial(visits.astype(int), rows["rate"])
    return rows.drop(columns="rate").assign(value=orders.astype(float), per=visits)


def observed(rows, name="m", **fields):
    fields = {"kind": "ratio" if "per" in rows else "sum", "dimensions": tuple(n for n in SHARES if n in rows)} | fields
    return observe(rows, Metric(name, **fields))


def explained(rows, start=LAST, kind=None, **options):
    metric = observed(rows, **({"kind": kind} if kind else {}))
    return explain({"m": metric}, "m", start, LAST + DAY, Calendar(), **options)


def named(found):
    return [dict(cause.segment) for cause in found.causes]


def segment(**values):
    return Segment.of(values)
