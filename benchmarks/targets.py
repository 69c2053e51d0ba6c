"""Month and quarter targets, replayed day by day, against a straight-line pace rule.

    python benchmarks/targets.py SERIES [--half first|second]

SERIES is a Parquet file of daily sums, with `series`, `date`, `value` and optionally `country`. Sorted by name, the
series alternate between the halves. Each whole period gets five targets: the daily mean of as many days before it,
times its days, times 0.9 to 1.1. They are judged after each of its days but the last, from the data up to that day.

The pace rule projects the total so far over the period. Its chance is the share of its own errors that would reach the
target, at that tenth of such periods. Those errors include the ones being judged, so it is calibrated in hindsight.
"""

import argparse
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.observed import Snapshot
from daybreak.core.panel import Panel
from daybreak.core.target import Target
from daybreak.dataset.model import Dataset
from daybreak.dataset.targets import judge_targets
from daybreak.forecast.engine.series import run_series, series_input
from daybreak.forecast.engine.timeline import lay_out
from daybreak.forecast.engine.totals import PastTotals
from daybreak.forecast.estimate import Estimate
from daybreak.warehouse.tidy import observe

FACTORS = (0.9, 0.95, 1, 1.05, 1.1)
PERIODS, LEAST_HISTORY, LONGEST = {"month": "M", "quarter": "Q"}, 56, 92
SWING = 0.3


def replayed(values, calendar):
    """A row for each period, day and target. One pass of the engine gives every day's forecast."""
    actuals = values.to_numpy(float)
    panel = Panel(values.index, actuals[None])
    timeline, series = lay_out(panel, 0, calendar, LONGEST), series_input(panel, 0, np.zeros(len(actuals), bool))
    bands = run_series(series, timeline, timeline.paths.ravel()).bands.reshape(-1, *timeline.paths.shape)
    past = PastTotals(actuals, bands)
    for kind, frequency in PERIODS.items():
        for period, places in values.groupby(values.index.to_period(frequency)).indices.items():
            first, end, days = places[0], places[-1] + 1, (period.end_time - period.start_time).days + 1
            if len(places) < days or first < max(days, LEAST_HISTORY) or np.isnan(actuals[places]).any():
                continue
            usual, actual = np.nanmean(actuals[first - days : first]) * days, actuals[places].sum()
            for origin in range(first + 1, end):
                so_far, ahead = actuals[first:origin].sum(), bands[:, origin, : end - origin]
                deviations = past.deviations(origin, ahead, np.ones(end - origin))
                edges = ahead.ravel() if end - origin == 1 else ahead[0].sum() + deviations
                total, elapsed = Estimate(*(so_far + edges.clip(min=0))), (origin - first) / days
                case = (kind, period, origin, elapsed, actual, total.lo_80 <= actual <= total.hi_80, so_far)
                for target in usual * np.array(FACTORS):
                    yield *case, target, 1.0 if so_far >= target else total.chance_above(target)


def reported_chance(values, calendar, row):
    """The same chance from the code that a report calls, which is too slow to run for every day."""
    known = values[: row.origin].dropna().rename_axis("date").reset_index(name="value")
    end = (values.index[row.origin - 1] + timedelta(days=1)).to_pydatetime()
    snapshot = Snapshot(end, end, {"value": observe(known, Metric("value"))}, {})
    target = Target("value", row.target, row.period.end_time.date(), row.period.start_time.date())
    return judge_targets(Dataset.of(snapshot, calendar, "UTC", is_whole=True), [target])[0].chance


def measure(table):
    values = table.set_index("date")["value"].asfreq("D")
    calendar = Calendar(country=next(iter(table["country"].dropna()), None) or None if "country" in table else None)
    columns = ["kind", "period", "origin", "elapsed", "actual", "inside", "so_far", "target", "chance"]
    rows = pd.DataFrame(replayed(values, calendar), columns=columns)
    for row in rows.sample(min(len(rows), 3), random_state=0).itertuples():
        rows.loc[row.Index, "reported"] = reported_chance(values, calendar, row)
    return rows


def pace_chances(rows, by):
    projected = rows["so_far"] / rows["elapsed"]
    errors, needed = (rows["actual"] / projected).to_numpy(), (rows["target"] / projected).to_numpy()
    chances = np.zeros(len(rows))
    for group in rows.groupby([*by, (10 * rows["elapsed"]).astype(int)]).indices.values():
        chances[group] = 1 - np.searchsorted(np.sort(errors[group]), needed[group]) / len(group)
    return np.where(rows["so_far"] >= rows["target"], 1, chances)


def swings(rows, chances):
    """The share of days on which a chance moved by over `SWING` and came as far back on the next."""
    paths = pd.Series(chances, rows.index).groupby([rows["series"], rows["period"], rows["target"]])
    before, after = paths.diff(), -paths.diff(-1)
    return ((before * after < 0) & (np.minimum(before.abs(), after.abs()) > SWING)).mean()


def summary(rows):
    is_met, chance = rows["actual"] >= rows["target"], rows["chance"]
    thirds = rows.groupby((3 * rows["elapsed"]).astype(int))["inside"].mean()
    brier, pace = ((chance - is_met) ** 2).mean(), pace_chances(rows, [])
    is_open = rows["so_far"] < rows["target"]
    return {
        "periods": rows.groupby(["series", "period"]).ngroups,
        **{f"80% band holds, third {third + 1}": share for third, share in thirds.items()},
        "met, of those over 95%": is_met[is_open & (chance > 0.95)].mean(),
        "met, of those over 99%": is_met[is_open & (chance > 0.99)].mean(),
        "missed, of those under 5%": 1 - is_met[chance < 0.05].mean(),
        "Brier score": brier,
        "  over the pace rule's": brier / ((pace - is_met) ** 2).mean(),
        "  and if that is calibrated on each series": brier / ((pace_chances(rows, ["series"]) - is_met) ** 2).mean(),
        "swings in 1,000 days": 1000 * swings(rows, chance),
        "  of the pace rule": 1000 * swings(rows, pace),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("series", type=Path)
    parser.add_argument("--half", choices=["first", "second"])
    options = parser.parse_args()
    tables = list(pd.read_parquet(options.series).groupby("series"))
    tables = tables[options.half == "second" :: 2] if options.half else tables
    found = pd.concat((measure(table).assign(series=name) for name, table in tables), ignore_index=True)
    print(pd.DataFrame({kind: summary(rows) for kind, rows in found.groupby("kind")}).round(3).to_string())
    gaps = (found["reported"] - found["chance"]).abs().dropna()
    print(f"On {len(gaps)} sampled days a report's chance differs by {gaps.mean():.4f}, and at most {gaps.max():.4f}.")
