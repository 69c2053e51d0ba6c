"""What each of the detector's rules is worth: incidents caught and alerts a year, with one rule turned off at a time.

FILE is CSV or Parquet with the columns series, date and value, daily or hourly, and optionally each series' holiday
`country`. Alerts are counted on the series as they are, real shocks included. Catches are counted on copies with
planted incidents. Any rule can trade catches for alerts, so other sensitivities are shown too: a rule earns its place
if turning it off does worse than changing the sensitivity would.
"""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from incidents import WARM_UP, Planted, count_alerts, plant

from daybreak.anomalies import lifecycle, suppression, tuning
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.scores import LEADS, Scores
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL
from daybreak.forecast.engine import Replay, replay

SPACING = {"day": 35, "hour": 120}
# The settings in `tuning` that turn each rule off.
TURNED_OFF = {
    "Drift tests": {"TESTS": dict.fromkeys(tuning.TESTS, ((1, 1),))},
    "A drift must last": {"LASTING_SHARE": -np.inf},
    "Discounting outliers": {"OUTLIER_COUNTS_AS": tuning.OUTLIER},
    "Widening for short history": {"SMALL_SAMPLE": 0},
    "Floor under an hourly deviation": {"HOURLY_FLOOR": 0},
    "Noise by an hour's size": {"SIZE_POWER": 0},
    "Lower limit for sums of hours": {"OVERLAP_RELIEF": 0},
    "Weight of a collapse": {"COLLAPSE_WEIGHT": 1},
    "Following a change in noise": {"REGIME_RATIO": 1e9},
    "Widening after a shock": {"SHOCK_POWER": 0},
    "Noise by weekday or hour": {"SEASON_POWER": 0},
    "Cap for a few sales": {"INTERMITTENT_ZEROS": 2},
    "Higher limit for welcome drifts": {"WELCOME_DRIFT": 1},
    "Recovery needs half the gap gone": {"RECOVERED_SHARE": np.inf},
}


@dataclass
class Case:
    replay: Replay
    incidents: Planted
    """An untouched series has none."""


def cases_of(rows: pd.DataFrame, copies: int) -> list[Case]:
    """Each series untouched, and then its planted copies."""
    random, cases = np.random.default_rng(0), []
    for _, table in rows.groupby("series"):
        values = table.set_index(pd.DatetimeIndex(table["date"]))["value"].astype(float).sort_index()
        grain = "hour" if values.index.hour.any() else "day"
        values = values.asfreq("h" if grain == "hour" else "D")
        calendar = Calendar(country=table["country"].fillna("").iloc[0] or None) if "country" in table else Calendar()
        planted = (plant(values, grain, random, WARM_UP[grain], SPACING[grain]) for _ in range(copies))
        for copy, incidents in [(values, []), *planted]:
            panel = Panel(copy.index, copy.to_numpy()[None], (TOTAL,), grain)
            cases.append(Case(replay(panel, calendar, leads=LEADS[panel.grain]), incidents))
    return cases


def alerts_of(case: Case, sensitivity: float) -> np.ndarray:
    panel = case.replay.panel
    monitor = Monitor(Metric("value", grain=panel.grain), Scores(case.replay), [0], sensitivity)
    incidents = lifecycle.advance(monitor, [], range(len(panel.dates))).incidents
    return panel.dates.isin([date for incident in incidents for date in incident.abnormal])


def measure(cases: list[Case], sensitivity: float = tuning.SERIES_SENSITIVITY) -> dict[str, float]:
    caught, alerts, days = [], 0, 0
    for case in cases:
        panel, is_alert = case.replay.panel, alerts_of(case, sensitivity)
        caught += [is_alert[window].any() for _, window in case.incidents]
        if not case.incidents:
            count, length = count_alerts(pd.Series(is_alert, panel.dates).iloc[WARM_UP[panel.grain] :], panel.grain)
            alerts, days = alerts + count, days + length
    return {"caught": 100 * np.mean(caught), "alerts a year": 365.25 * alerts / days}


def without_each_rule() -> Iterator[tuple[str, AbstractContextManager]]:
    """The suppression rules that are left out need segments, events or a setting, which these series lack."""
    for name, settings in TURNED_OFF.items():
        yield name, patch.multiple(tuning, **settings)
    for reason in ("inside_band", "forecast_moved"):
        yield reason, patch.dict(suppression.SUPPRESSION_RULES, {reason: lambda *_: False})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--copies", type=int, default=1, help="planted copies of each series")
    options = parser.parse_args()
    rows = pd.read_parquet(options.file) if options.file.suffix == ".parquet" else pd.read_csv(options.file)
    cases = cases_of(rows, options.copies)
    print(f"{rows['series'].nunique()} series, {sum(len(case.incidents) for case in cases)} planted incidents")

    def show(name: str, sensitivity: float = tuning.SERIES_SENSITIVITY) -> None:
        result = measure(cases, sensitivity)
        print(f"{name:44}{result['caught']:5.1f}% caught {result['alerts a year']:5.1f} alerts a year", flush=True)

    # No rule changes the engine's forecasts, so each is made once.
    with patch.object(Replay, "bands_from", cache(Replay.bands_from)):
        show("Every rule")
        for factor in (0.5, 2):
            show(f"Sensitivity x {factor}", factor * tuning.SERIES_SENSITIVITY)
        for name, turned_off in without_each_rule():
            with turned_off:
                show(f"Without: {name}")


if __name__ == "__main__":
    main()
