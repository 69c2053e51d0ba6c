"""How often the end-of-day band holds the day's total, on the hourly series of a Parquet file.

The file has the columns `series`, `date` and `value`, and may have `country`, and a `task` that is "hour" for the rows
to use. Each day is forecast at 09:00 and at 15:00 from the six weeks before, as a report on a log would, after three
weeks of history. The peer scales what has come so far by the share of the day that had come in the last four weeks.
"""

import argparse
from datetime import UTC, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL
from daybreak.dataset.model import Dataset
from daybreak.dataset.today import day_end
from daybreak.warehouse.hourly.tuning import HISTORY


def forecast_at(values, moment, country):
    known = values[moment.normalize() - HISTORY : moment - timedelta(hours=1)]
    total = Panel(known.index, known.to_numpy(float)[None], grain="hour")
    observed = Observed(Metric("series", grain="hour"), total, total.select([]), total)
    snapshot = Snapshot(moment, moment.replace(tzinfo=UTC), {"series": observed})
    return day_end(Dataset.of(snapshot, Calendar(country or None), "UTC", is_whole=True), "series", TOTAL)


def outcomes(values, country, every):
    """A day counts if it has as many hours with a value as the series' days usually do."""
    days = values.resample("D").agg(["sum", "count"])
    totals = days["sum"][days["count"] >= days["count"][days["count"] > 0].median()]
    for hour in (9, 15):
        so_far = values[values.index.hour < hour].resample("D").sum()
        shares = sum(so_far.shift(7 * k) for k in range(1, 5)) / sum(days["sum"].shift(7 * k) for k in range(1, 5))
        for day, actual in totals[days.index[21] :][::every].items():
            if found := forecast_at(values, day + timedelta(hours=hour), country):
                band = found.total
                yield {
                    "hour": hour,
                    "inside 80%": band.lo_80 <= actual <= band.hi_80,
                    "inside 95%": band.lo_95 <= actual <= band.hi_95,
                    "error": abs(band.expected - actual) / totals.mean(),
                    "peer's error": abs(so_far[day] / (shares[day] or np.nan) - actual) / totals.mean(),
                }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Use only every so many days.")
    options = parser.parse_args()
    rows, found = pd.read_parquet(options.file), []
    for name, table in (rows.query("task == 'hour'") if "task" in rows else rows).groupby("series"):
        values = table.set_index(table["date"].astype("datetime64[us]"))["value"].asfreq("h")
        country = table["country"].iloc[0] if "country" in table else None
        found += [{"series": name} | each for each in outcomes(values, country, options.every)]
    table = pd.DataFrame(found)
    for groups in (table.groupby(["hour", "series"]), table.drop(columns="series").groupby("hour")):
        print(groups.mean().map("{:.1%}".format).assign(days=groups.size()).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
