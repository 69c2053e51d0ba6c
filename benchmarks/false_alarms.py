"""Counts the incidents that simulated quiet years raise, beside the number that the sensitivity promises.

Each seed is one metric by 44 regions and 44 products: a total and 2,024 segments, with half a year of history and then
a year that counts. Segments range from a sale every few days to thousands a day.
Seeds take turns among four kinds of noise.

With --hourly, each seed is one hourly series, judged by the hour and then by the day at the same sensitivity.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import poisson

from daybreak.analyses.detect import detect
from daybreak.config.alerts import AlertSettings

HISTORY, YEAR, SIDE = 182, 365, 44
KINDS = ("counts", "overdispersed counts", "revenue", "conversion")


def quiet_rows(seed: int, side: int) -> pd.DataFrame:
    random, days = np.random.default_rng(seed), np.arange(HISTORY + YEAR)
    segments = side * side
    shape, kind = (segments, len(days)), KINDS[seed % len(KINDS)]
    weekly = 1 + random.uniform(0, 0.3, (segments, 1)) * np.sin(days * 2 * np.pi / 7)
    growth = np.exp(random.normal(0, 0.2, (segments, 1)) * days / YEAR + random.normal(0, 0.01, len(days)))
    means = random.lognormal(4, 2, (segments, 1)) * weekly * growth
    counts = random.poisson(means * (random.gamma(50, 1 / 50, shape) if kind == "overdispersed counts" else 1))
    rows = pd.DataFrame(
        {
            "region": np.repeat(np.arange(segments) // side, len(days)),
            "product": np.repeat(np.arange(segments) % side, len(days)),
            "date": np.tile(pd.date_range("2025-01-01", periods=len(days)), segments),
            "value": counts.ravel(),
        }
    )
    if kind == "revenue":  # the sum of that many prices
        return rows.assign(value=random.gamma(1.5 * rows["value"], 20).round(2))
    if kind == "conversion":
        return rows.assign(visits=rows["value"], value=random.binomial(rows["value"], 0.1))
    return rows


def quiet_hours(seed: int, hours: int) -> pd.Series:
    """From 2 to 5,000 events in a mean hour, with nights up to 50 times quieter than days.

    Each day has a level of its own, which strays by 3 to 10% and carries over in part. Each hour strays by 2 to 8%.
    """
    random, dates = np.random.default_rng(seed), pd.date_range("2025-01-06", periods=hours, freq="h", name="date")
    shape = np.exp(random.uniform(0.5, 2) * np.sin((dates.hour.to_numpy() - 8) * np.pi / 12))
    shape *= np.where(dates.day_of_week > 4, random.uniform(0.5, 1.2), 1)
    levels = lfilter([0.8], [1, -0.6], random.normal(0, random.uniform(0.03, 0.1), hours // 24 + 1))
    noise = levels.repeat(24)[:hours] + random.normal(0, random.uniform(0.02, 0.08), hours)
    counts = random.poisson(2 * 2500 ** random.random() * shape / shape.mean() * np.exp(noise))
    return pd.Series(random.gamma(1.5 * counts, 20).round(2) if seed % 2 else counts, dates, float)


def count_false_alarms(seed: int, side: int, sensitivity: float) -> int:
    rows = quiet_rows(seed, side)
    ratio = {"per": "visits"} if "visits" in rows else {}
    assessed = detect(rows, by="region,product", total=True, sensitivity=sensitivity, **ratio)
    opened = assessed.groupby("incident")["date"].min()
    return int((opened >= rows["date"][HISTORY]).sum())


def hourly_false_alarms(series: int, weeks: int, sensitivity: float) -> dict[str, tuple[int, float]]:
    """For hourly series and their daily sums, early on and later: the incidents, and the number promised."""
    hourly = pd.DataFrame({seed: quiet_hours(seed, 168 * weeks) for seed in range(series)})
    found = {}
    for grain, wide in (("hours", hourly), ("days", hourly.resample("D").sum())):
        assessed = detect(wide.reset_index().melt("date", var_name="seed"), by="seed", sensitivity=sensitivity)
        week = (assessed.groupby("incident")["date"].min() - wide.index[0]).dt.days // 7
        for first, end in ((4, 8), (8, weeks)):
            promised = sensitivity * series * (end - first) * 7 / YEAR
            found[f"{grain}, weeks {first + 1} to {end}"] = int(week.between(first, end - 1).sum()), promised
    return found


def poisson_bound(promised: float) -> int:
    """The count that chance exceeds one time in forty, if the promise is kept exactly."""
    return int(poisson.ppf(0.975, promised))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--sensitivity", type=float, default=AlertSettings().sensitivity)
    parser.add_argument("--hourly", action="store_true")
    options = parser.parse_args()
    if options.hourly:
        found = hourly_false_alarms(options.seeds, 30, options.sensitivity)
        for name, (count, promised) in found.items():
            print(f"{name:22}{count:4} false incidents; {promised:.0f} promised")
        raise SystemExit(any(count > poisson_bound(promised) for count, promised in found.values()))
    started, counts = time.perf_counter(), []
    for seed in range(options.seeds):
        counts.append(count_false_alarms(seed, SIDE, options.sensitivity))
        print(f"seed {seed:2}  {KINDS[seed % len(KINDS)]:22}{counts[-1]:3}", flush=True)
    promised = options.sensitivity * options.seeds
    print(
        f"{sum(counts)} false incidents; {promised:g} promised; at most {poisson_bound(promised)} within Poisson error"
    )
    print(f"{time.perf_counter() - started:.0f} s")
    raise SystemExit(sum(counts) > poisson_bound(promised))


if __name__ == "__main__":
    main()
