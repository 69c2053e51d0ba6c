# /// script
# requires-python = ">=3.11"
# dependencies = ["daybreak", "prophet", "statsforecast"]
#
# [tool.uv.sources]
# daybreak = { path = "..", editable = true }
# ///
"""Scores Daybreak's forecasts and alerts beside its peers', on any file of series that `daybreak forecast` reads.

    uv run benchmarks/accuracy.py sales.csv --by store --country US
    uv run --with chronos-forecasting benchmarks/accuracy.py sales.csv --by store --peers chronos-2,prophet

`docs/accuracy.md` gives the method.
"""

import argparse
import logging
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import peers
from incidents import SHAPES, WARM_UP, count_alerts, plant
from peers import Detector, Forecaster, Series

from daybreak.analyses.inputs import open_input
from daybreak.analyses.inputs.options import names_in
from daybreak.core.errors import DaybreakError, InputError, TooLittleHistory, suggest
from daybreak.core.period import Grain

OURS, BASELINE = "daybreak", "seasonal-naive"
DEFAULT_PEERS = "auto-ets,mstl,prophet,z-score,weekly-z-score,weekly-median,holt-winters"
HORIZONS = {"hour": 48, "day": 14, "week": 13, "month": 6, "quarter": 4}
# The most dates between origins. None is a multiple of the season, so origins fall on different weekdays and hours.
ORIGIN_SPACING = {"hour": 221, "day": 59, "week": 11, "month": 2, "quarter": 1}
INCIDENT_SPACING = {"hour": 100, "day": 31}
JUDGED = {"hour": 365 * 24, "day": 365}
READING = ("date", "value", "per", "drivers", "kind", "as_of", "date_order", "decimal", "sheet", "encoding")


@dataclass(frozen=True)
class Named:
    name: str
    source: str
    series: Series


def read(options: argparse.Namespace) -> Iterator[Named]:
    """Each series from its first value to its last."""
    by = names_in(options.by)
    reading = {name: value for name in (*READING, "grain") if (value := getattr(options, name))}
    labels = [*by, *filter(None, [options.source, options.country_column])]
    for batch in open_input(options.file, by=labels, **reading).independent():
        panel = batch.panel
        for segment, row in zip(panel.segments, panel.values, strict=True):
            values, label = pd.Series(row, panel.dates), dict(segment)
            if values.isna().all():
                continue
            values = values.loc[values.first_valid_index() : values.last_valid_index()]
            drivers = pd.DataFrame(
                {each.name: each.values(segment, values.index) for each in panel.drivers}, values.index
            )
            name = "/".join(str(label[column]) for column in by or label)
            country = label.get(options.country_column) or options.country
            yield Named(name, label.get(options.source) or "", Series(values, panel.grain, country, drivers))


def origins(series: Series, horizon: int, count: int, spacing: int | None) -> Iterator[tuple[Series, pd.Series]]:
    """Each origin's history and the actuals after it. By default, origins spread over the last half at most."""
    values = series.values
    spacing = spacing or max(min(ORIGIN_SPACING[series.grain], (len(values) - 1) // (2 * count)), 1)
    for end in range(len(values) - horizon, 0, -spacing)[:count]:
        history = values.loc[: values.iloc[:end].last_valid_index()]
        actuals = values.iloc[len(history) : len(history) + horizon]
        if actuals.notna().any():
            yield replace(series, values=history, drivers=series.drivers.loc[: actuals.index[-1]]), actuals


def forecasts(named: Named, models: Mapping[str, Forecaster], options: argparse.Namespace) -> Iterator[pd.DataFrame]:
    """For each origin, a row for each model and date that has an actual and every model's forecast."""
    horizon = options.horizon or HORIZONS[named.series.grain]
    for history, actuals in origins(named.series, horizon, options.origins, options.spacing):
        try:
            found = {name: model(history, actuals.index) for name, model in models.items()}
        except TooLittleHistory:
            note(f"{named.name}: too little history before {actuals.index[0]:%Y-%m-%d}, so that origin is left out.")
            continue
        floor = 0 if history.values.min() >= 0 else None
        is_scored = pd.concat([actuals, *found.values()], axis=1).notna().all(axis=1)
        if blank := (actuals.notna() & ~is_scored).sum():
            note(f"{named.name}: {blank} dates from {actuals.index[0]:%Y-%m-%d} lack a forecast, and are left out.")
        for name, table in found.items():
            rows = table.clip(lower=floor).assign(actual=actuals, model=name, source=named.source, series=named.name)
            yield rows[is_scored]


def interval_score(rows: pd.DataFrame, level: int) -> pd.Series:
    """Winkler's score, times half of the share outside the band, as in the weighted interval score."""
    low, high, actual = rows[f"lo_{level}"], rows[f"hi_{level}"], rows["actual"]
    return (100 - level) / 200 * (high - low) + (low - actual).clip(lower=0) + (actual - high).clip(lower=0)


def forecast_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Losses are relative to the baseline's on each series. Series are averaged within a source, and then sources."""
    losses = {
        "error": (rows["forecast"] - rows["actual"]).abs(),
        "interval score": interval_score(rows, 80) + interval_score(rows, 95),
    }
    table = {}
    for name, loss in losses.items():
        sums = loss.groupby([rows["source"], rows["series"], rows["model"]]).sum().unstack()
        if (is_exact := (sums == 0).any(axis=1)).any():
            note(
                f"A model has no {name} at all on {is_exact.sum()} series. They have no ratio, and are left out of it."
            )
        logs = np.log(sums[~is_exact])
        table[name] = np.exp(logs.sub(logs[BASELINE], axis=0).groupby("source").mean().mean())
    for level in (80, 95):
        inside = rows["actual"].between(rows[f"lo_{level}"], rows[f"hi_{level}"])
        table[f"% inside {level}"] = (
            100 * inside.groupby([rows["model"], rows["source"]]).mean().groupby("model").mean()
        )
    scores = pd.DataFrame(table).sort_values("error")
    return scores.assign(**{"Daybreak's error over it": scores.loc[OURS, "error"] / scores["error"]})


@dataclass(frozen=True, eq=False)
class Judged:
    """One detector's scores on one series."""

    untouched: pd.Series
    peaks: list[tuple[str, float]]
    """Each planted incident's shape, and the highest score in the time allowed for catching it."""


def judge(named: Named, detectors: Mapping[str, Detector]) -> dict[str, Judged]:
    series, grain = named.series, named.series.grain
    first = max(len(series.values) - JUDGED[grain], WARM_UP[grain])
    random = np.random.default_rng(zlib.crc32(named.name.encode()))
    planted, incidents = plant(series.values, grain, random, first, INCIDENT_SPACING[grain])
    if not incidents:
        note(f"{named.name}: no incident could be planted after the first {first} {grain}s, so it is left out.")
        return {}
    dates, found = series.values.iloc[first:].dropna().index, {}
    for name, detector in detectors.items():
        scores = detector(replace(series, values=planted), first).fillna(0)
        peaks = [(shape, scores.iloc[window].max()) for shape, window in incidents]
        found[name] = Judged(detector(series, first).loc[dates].fillna(0), peaks)
    return found


def alert_scores(judged: Sequence[Mapping[str, Judged]], grain: str) -> pd.DataFrame:
    """Daybreak runs at its defaults. Each peer gets, with hindsight, the highest threshold that catches as many."""
    table, caught = {}, sum(peak > 0 for each in judged for _, peak in each[OURS].peaks)
    for name in judged[0]:
        peaks = pd.DataFrame([peak for each in judged for peak in each[name].peaks], columns=["shape", "score"])
        threshold = 1 if name == OURS else peaks["score"].nlargest(max(caught, 1)).min()
        alerts, days = np.sum([count_alerts(each[name].untouched >= threshold, grain) for each in judged], axis=0)
        hits = 100.0 * (peaks["score"] >= threshold)
        by_shape = hits.groupby(peaks["shape"]).mean().reindex(list(SHAPES[grain]))
        table[name] = {"alerts a year": 365 * alerts / days, "% caught": hits.mean(), **by_shape}
    return pd.DataFrame(table).T.sort_values("alerts a year")


def note(text: str) -> None:
    print(text, file=sys.stderr)


def with_progress(every: Sequence[Named], doing: str) -> Iterator[Named]:
    for number, named in enumerate(every, 1):
        if sys.stderr.isatty():
            note(f"{doing} {number} of {len(every)}: {named.name}")
        yield named


def show_forecasts(every: Sequence[Named], chosen: Sequence[str], options: argparse.Namespace) -> None:
    models: dict[str, Forecaster] = {OURS: peers.daybreak, BASELINE: peers.seasonal_naive}
    models |= {f"{OURS} --model {name}": partial(peers.daybreak, model=name) for name in options.model}
    models |= {name: peers.FORECASTERS[name] for name in chosen if name in peers.FORECASTERS}
    tables = [table for named in with_progress(every, "Forecasting") for table in forecasts(named, models, options)]
    if not tables:
        raise TooLittleHistory("No series is long enough to score. Lower --horizon.")
    rows = pd.concat(tables, ignore_index=True)
    print(f"\n{len(tables) // len(models)} forecasts of {rows['series'].nunique()} series, with {BASELINE} as 1")
    scores = forecast_scores(rows).rename_axis(None)
    print(scores.round({name: 1 if "%" in name else 3 for name in scores}).to_string(), flush=True)


def show_alerts(every: Sequence[Named], chosen: Sequence[str]) -> None:
    grain = every[0].series.grain
    if grain not in SHAPES:
        note("Alerts are scored only on daily and hourly series.")
        return
    detectors = {OURS: peers.daybreak_alerts} | {
        name: peers.DETECTORS[name] for name in chosen if name in peers.DETECTORS
    }
    if judged := [found for named in with_progress(every, "Judging") if (found := judge(named, detectors))]:
        print(f"\n{sum(len(each[OURS].peaks) for each in judged)} incidents planted in {len(judged)} series")
        print(alert_scores(judged, grain).round(1).to_string(na_rep=""))


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return number


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--by", metavar="A,B", help="the columns that tell series apart")
    parser.add_argument("--only", choices=["forecasts", "alerts"])
    parser.add_argument("--peers", default=DEFAULT_PEERS, help="also auto-theta and chronos-2. Default: %(default)s")
    parser.add_argument("--model", action="append", default=[], help="also score this named model. May be repeated")
    parser.add_argument("--horizon", type=positive, help=f"steps ahead. Default: {HORIZONS}")
    parser.add_argument("--origins", type=positive, default=6, help="forecasts of each series. Default: %(default)s")
    parser.add_argument("--spacing", type=positive, help="steps between origins")
    parser.add_argument("--source", metavar="COLUMN", help="groups of series, each of which weighs the same")
    parser.add_argument("--per-source", type=positive, metavar="N", help="only the first N of each source, by name")
    parser.add_argument("--country", metavar="CODE", help="whose public holidays apply")
    parser.add_argument("--country-column", metavar="COLUMN", help="the same, for each series")
    reading = parser.add_argument_group("as for `daybreak forecast`")
    reading.add_argument("--grain", choices=get_args(Grain))
    for name in READING:
        reading.add_argument(f"--{name.replace('_', '-')}")
    return parser.parse_args()


def main() -> None:
    options = parse()
    chosen, known = names_in(options.peers), peers.FORECASTERS | peers.DETECTORS
    if unknown := [name for name in chosen if name not in known]:
        raise InputError(f"There is no peer '{unknown[0]}'. {suggest(unknown[0], known)}")
    sources: dict[str, list[Named]] = {}
    for named in sorted(read(options), key=lambda named: named.name):
        sources.setdefault(named.source, []).append(named)
    every = [named for source in sources.values() for named in source[: options.per_source]]
    logging.getLogger("daybreak").setLevel(logging.ERROR)  # Its notes would come again for every origin.
    if options.only != "alerts":
        show_forecasts(every, chosen, options)
    if options.only != "forecasts":
        show_alerts(every, chosen)


if __name__ == "__main__":
    try:
        main()
    except DaybreakError as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error}. Run this file with `uv run`, and for Chronos-2 add `--with chronos-forecasting`.")
