"""What each part of the forecasting engine gains: its errors and bands with one rule at a time turned off.

    uv run benchmarks/ablation_forecast.py FILE [FILE ...] [--only WORD]

A file is CSV or Parquet with `series`, `date` and `value`, and perhaps `country` and `task`, which keeps apart two
grains of one series. Each series is forecast at its grain's four anchor leads from every origin after its first
quarter. The series' names split each file into halves A and B, so that a gain in one half can be checked on the other.
`error` and `score` are the percent changes in absolute error and in the interval score: above 0, the rule helps.
"""

# ruff: noqa: E402
import argparse
import os
import tempfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

CACHE = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = CACHE.name  # The kernels compiled here must not reach the real cache.

import numpy as np
import pandas as pd
from numba import types
from numba.core.cpu import CPUContext

from daybreak.core.calendar import Calendar
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.forecast import tuning
from daybreak.forecast.engine import first_use
from daybreak.forecast.engine import series as stages
from daybreak.forecast.engine import timeline as timelines

NEVER = 1e6


def grains(**fields):
    return {"GRAINS": {grain: settings._replace(**fields) for grain, settings in tuning.GRAINS.items()}}


def without_terms(*groups):
    return {"PRIORS": tuning.PRIORS | {group: dict.fromkeys(tuning.PRIORS[group], (0, 0)) for group in groups}}


def without_regressors(*names):
    return {"REGRESSOR_PRIORS": tuning.REGRESSOR_PRIORS | dict.fromkeys(names, (0.0, 0.0))}


# Each rule, and the tuned numbers that turn it off.
ABLATIONS = {
    "log scale": {"SMALL_SHARE": 0},
    "trend limit": {"TREND_LIMIT": NEVER},
    "season": {"SEASON_SHRINKAGE": NEVER**2},
    "season: shrinkage": {"SEASON_SHRINKAGE": 0},
    "season: breaks": {"BREAK_SIZE": NEVER},
    "season: a MAD for each slot": {"SLOT_MAD_GAIN": 0},
    "holidays": without_terms(*tuning.PRIORS),
    **{f"holidays: {group}": without_terms(group) for group in tuning.PRIORS if group != "event"},
    "holidays: waking": {"WAKING": NEVER},
    "weighting ways to count days": {"EVIDENCE": 0},
    "holidays: surprises": {"SURPRISE": NEVER},
    "holidays: adaptive priors": {"PRIOR_SCALE_RATE": 0},
    "holidays: doubt in the filters": {"SPECIAL_DOUBT": 0},
    "cycles and year": {"MOST_WEIGHT": 0},
    "cycles: found period": {"CYCLE_SIGMAS": NEVER},
    "cycles: clear shapes": {"CLEAR_SHAPE": NEVER},
    "cycles: cap on a shape seen once": {"SEEN_ONCE_CLIP": NEVER},
    "year": grains(year_windows=None),
    "filters: trends": {"TREND_FILTERS": ()},
    "filters: transients": {"TRANSIENTS": ((0, 0),)},
    "filters: outliers": {"OUTLIER": NEVER},
    "filters: level shifts": grains(shift_run=int(NEVER)),
    "filters: redescent": {"REDESCENT": 0},
    "filters: new runs": {"NEW_RUN_RATIO": NEVER},
    "filters: returns": {"RETURN_WITHIN": 0},
    "filters: weighting by loss": {"LOSS_WEIGHT": 0, "SHORTER_LEAD_WEIGHT": 0},
    "filters: trend penalty": {"TREND_PENALTY": 0},
    "filters: shorter lead's loss": {"SHORTER_LEAD_WEIGHT": 0},
    "regression": without_regressors(*tuning.REGRESSOR_PRIORS),
    **{f"regression: {name}": without_regressors(name) for name in tuning.REGRESSOR_PRIORS},
    "regression: gap cap": {"GAP_CLIP": NEVER},
    "regression: forgetting": {"FORGETTING": 0},
    "bands: short volatility": {"SHORT_POWER": 0},
    "bands: medium volatility": {"MEDIUM_POWER": 0},
    "bands: fading volatility": {"VOLATILITY_FADE": 0},
    "bands: few residuals": {"FEW_RESIDUALS": 0},
    "bands: slots": {"SLOT_MEMORY": NEVER},
    "bands: holidays": {"SPECIAL_VARIANCE": 0},
    "bands: bent upper edges": {"UPPER_BEND": NEVER},
    "bands: moving edges": {"EDGE_RATE": 0},
}
NUMBERS = {name for changes in ABLATIONS.values() for name, value in changes.items() if np.isscalar(value)}
CELLS = {name: np.zeros(1) for name in NUMBERS}
compile_constant = CPUContext.get_constant_generic


class Live(float):
    """A tuned number that kernels read from memory. Numba would compile it in, and need seconds for each change."""

    def __new__(cls, name, value):
        number = super().__new__(cls, value)
        number.cell = CELLS[name]
        number.cell[0] = value
        return number


def compile_live(context, builder, kind, value):
    if not isinstance(value, Live):
        return compile_constant(context, builder, kind, value)
    address = context.get_constant(types.intp, value.cell.ctypes.data)
    return builder.load(builder.inttoptr(address, context.get_value_type(kind).as_pointer()))


def read(path):
    """Yield (half, panel, calendar) for each series."""
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, parse_dates=["date"])
    for _, rows in table.groupby([column for column in ("task", "series") if column in table]):
        values, first = rows.set_index("date")["value"].astype(float).sort_index(), rows.iloc[0]
        days = values.index.diff().median() / pd.Timedelta(days=1)
        grain = "hour" if days < 1 else "day" if days < 7 else "week" if days < 28 else "month"
        values = values.asfreq(FREQUENCIES[grain])
        calendar = Calendar(first["country"] if pd.notna(first.get("country")) and first["country"] else None)
        half = "AB"[zlib.crc32(str(first["series"]).encode()) % 2]
        yield f"{path.stem} {half}", Panel(values.index, values.to_numpy()[None], grain=grain), calendar


def measure(panel, timeline):
    """The logs of the absolute error and of the interval score, as means over leads, and each band's coverage."""
    values, grid, anchors = panel.values[0], timeline.grid, len(timeline.grid.anchors)
    pairs = grid.starts[len(values) // 4 : len(values), None] + np.arange(anchors)
    series = stages.series_input(panel, 0, np.zeros(len(values), bool))
    bands = stages.run_series(series, timeline, pairs.ravel()).bands.reshape(5, -1, anchors)
    actual = np.append(values, np.full(grid.anchors[-1], np.nan))[grid.targets[pairs]]
    error, lows, highs = np.abs(actual - bands[0]), bands[1::2], bands[2::2]
    beyond = np.maximum(lows - actual, 0) + np.maximum(actual - highs, 0)
    score = (np.array([0.1, 0.025])[:, None, None] * (highs - lows) + beyond).sum(axis=0)
    logs = [np.log(np.nanmean(loss, axis=0) + 1e-12).mean() for loss in (error, score)]
    return [*logs, *(beyond[:, np.isfinite(error)] == 0).mean(axis=1)]


def run(cases, laid_out, changes):
    with ExitStack() as stack:
        for name, value in ({name: getattr(tuning, name) for name in NUMBERS} | changes).items():
            stack.enter_context(patch.object(tuning, name, Live(name, value) if name in NUMBERS else value))
        if "PRIORS" in changes:
            laid_out = lay_out(cases)
        rows = [measure(panel, timeline) for (_, panel, _), timeline in zip(cases, laid_out, strict=True)]
    return (
        100
        * pd.DataFrame(rows, [case[0] for case in cases], ["error", "score", "in 80", "in 95"]).groupby(level=0).mean()
    )


def lay_out(cases):
    timelines._by_date.cache_clear()
    return [timelines.lay_out(panel, tuning.GRAINS[panel.grain].anchors[-1], calendar) for _, panel, calendar in cases]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", default="", help="only the rules whose name holds this")
    options = parser.parse_args()
    cases = [case for path in options.files for case in read(path)]
    first_use._run_helper = lambda: None  # it would compile the tuned numbers in
    CPUContext.get_constant_generic, laid_out = compile_live, lay_out(cases)
    full = run(cases, laid_out, {})
    print(f"{len(cases)} series. For each of {', '.join(full.index)}: error, score, % inside the 80% and 95% bands")
    for name, changes in {"nothing": {}, **ABLATIONS}.items():
        if options.only in name or not changes:
            result = run(cases, laid_out, changes)
            result[["error", "score"]] = 100 * np.expm1((result - full)[["error", "score"]] / 100)
            cells = ("{:+6.2f} {:+6.2f} {:4.1f} {:4.1f}".format(*row) for row in result.to_numpy())
            print(f"{name:40}", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
