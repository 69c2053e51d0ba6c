"""The cohort model against the textbook method, after aggregation, on a simulated retention triangle.

    uv run python benchmarks/growth_speed.py

Both forecast 90 days with bands, in this process, and are timed after a first call has loaded their libraries.
"""

import statistics
import time
from datetime import timedelta

import numpy as np
import pandas as pd

from daybreak.core.calendar import Calendar
from daybreak.core.cohorts import AGES, Cohorts
from daybreak.core.target import Target
from daybreak.forecast.estimate import Estimate, Total
from daybreak.growth.findings import TargetStatus
from daybreak.growth.model import forecast_cohorts
from daybreak.growth.outlook import History
from daybreak.growth.scenario import Scenario, what_if
from daybreak.growth.targets import with_levers
from daybreak.growth.textbook import forecast_textbook
from daybreak.growth.triangle import by_day, calendar_days, dau

HORIZON = 90
TARGET_RATIO = 50


def simulate(days):
    """A thousand new users a day, a power-law curve, and a weekly cycle with noise."""
    random = np.random.default_rng(0)
    sizes = random.poisson(1000, days)
    effects = np.resize([1.05, 1.05, 1.05, 1.05, 1.0, 0.9, 0.9], days) * random.lognormal(0, 0.02, days)
    day_of = calendar_days(np.empty((days, days)))
    rates = 0.4 * np.maximum(np.arange(days), 1) ** -0.5 * effects[day_of.clip(max=days - 1)]
    active = random.binomial(sizes[:, None], rates).astype(float)
    active[:, 0], active[day_of >= days] = sizes, np.nan
    old_sizes = np.concatenate([np.zeros(AGES), sizes.cumsum()])[:days]
    young = active[:, :AGES]
    cohorts = Cohorts(
        pd.date_range("2020-01-01", periods=days), young[:, 0], young, by_day(active) - by_day(young), old_sizes
    )
    return History(cohorts, dau(cohorts), Calendar("US"))


def seconds(function, *arguments, runs=9):
    taken = []
    for _ in range(runs):
        start = time.perf_counter()
        function(*arguments)
        taken.append(time.perf_counter() - start)
    return statistics.median(taken)


def main():
    warm_up = simulate(100).first(20)
    forecast_cohorts(warm_up, HORIZON), forecast_textbook(warm_up, HORIZON)
    print(f"{'days':>6}{'cohort':>11}{'cohort-ets':>13}{'ratio':>8}{'what-if':>11}{'target':>11}")
    for days in (180, 730, 1830):
        history = simulate(days)
        ours, textbook = (
            seconds(forecast_cohorts, history, HORIZON),
            seconds(forecast_textbook, history, HORIZON, runs=1),
        )
        outlook = forecast_cohorts(history, HORIZON)
        scenario = seconds(what_if, outlook, Scenario(acquisition=0.2, retention=0.05))
        expected, deadline = outlook.dau.expected[0, -1], history.cohorts.days[-1].date() + timedelta(days=HORIZON)
        status = TargetStatus(Target("dau", 1.1 * expected, deadline), "open", expected=expected)
        levers = seconds(with_levers, status, outlook, deadline, Total(Estimate(*[expected] * 5), 0, 0, 1, 1, 1))
        print(
            f"{days:6}{ours * 1000:8.1f} ms{textbook * 1000:10,.0f} ms{textbook / ours:7.0f}×"
            f"{scenario * 1000:8.1f} ms{levers * 1000:8.1f} ms",
            flush=True,
        )
    print(f"The target is {TARGET_RATIO}× or more.")


if __name__ == "__main__":
    main()
