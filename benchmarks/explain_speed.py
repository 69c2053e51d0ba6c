"""Time to explain a gap among 100,000 simulated leaf segments over five dimensions. The target is 2 s.

The time covers the forecast of the total, every leaf's baseline from 60 days, and the search. It leaves out reading
the rows and importing libraries.
"""

import time
from datetime import timedelta
from itertools import product

import numpy as np
import pandas as pd

from daybreak.anomalies.explain import explain
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.rollup import added_up
from daybreak.core.segment import Segment

SIZES = {"channel": 10, "country": 50, "device": 10, "platform": 4, "version": 5}
CAUSE = Segment.of({"channel": "0", "country": "1", "platform": "0"})
DATES = pd.date_range("2026-01-01", periods=61)


def simulate(kind):
    rng = np.random.default_rng(0)
    codes = np.array(list(product(*map(range, SIZES.values()))))
    segments = tuple(Segment(zip(SIZES, map(str, row), strict=True)) for row in codes.tolist())
    weights = (1 / (codes + 1)).prod(axis=1)
    usual = 5e6 * (weights / weights.sum())[:, None] * np.where(DATES.day_of_week < 5, 1, 0.8)
    effect = np.ones(usual.shape)
    effect[[segment.is_within(CAUSE) for segment in segments], -1] = 0.3
    if kind == "sum":
        leaves = Panel(DATES, rng.poisson(usual * effect) * 1.0, segments)
    else:
        visits = rng.poisson(usual)
        leaves = Panel.ratio(DATES, rng.binomial(visits, 0.1 * effect) * 1.0, visits * 1.0, segments)
    return Observed(Metric("m", kind=kind, dimensions=tuple(SIZES)), added_up(leaves), leaves.select([]), leaves)


if __name__ == "__main__":
    day = DATES[-1].to_pydatetime()
    for kind in ("sum", "ratio"):
        observed, times = simulate(kind), []
        for _ in range(4):
            started = time.perf_counter(), time.process_time()
            found = explain({"m": observed}, "m", day, day + timedelta(days=1), Calendar())
            times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
        seconds, cpu = np.median(times[1:], axis=0)
        named = [cause.segment for cause in found.causes]
        print(
            f"{kind}, {len(observed.leaves.segments):,} leaves: {seconds:.2f} s ({cpu:.2f} s of CPU)", *named, sep="; "
        )
        if named != [CAUSE]:
            raise SystemExit(f"The planted cause was {CAUSE}.")
