"""Rolling-origin tests (Tashman 2000): each model forecasts a series' last stretches from the dates before them."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, divide
from daybreak.core.errors import TooLittleHistory
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.forecast import tuning
from daybreak.forecast.models.problem import SEASONS, fill_gaps

Contender = Callable[[int], Forecast]
"""Given n, forecasts the next dates from only the first n dates of the panel."""


def origins(panel: Panel, horizon: int, folds: int) -> list[int]:
    """How many dates each fold may see. Folds do not overlap, and none sees under half of the history."""
    size = len(panel.dates)
    found = [size - horizon * fold for fold in range(folds, 0, -1)]
    return [origin for origin in found if origin >= max(size // 2, tuning.BACKTEST_HISTORY)]


def trial(panel: Panel, name: str, contender: Contender, origin: int) -> pd.DataFrame:
    """One model from one origin: a row per series with sums of its errors, which `leaderboard` adds up."""
    started = time.perf_counter()
    forecast = contender(origin)
    seconds = time.perf_counter() - started
    actual = panel.values[:, origin : origin + len(forecast.dates)]
    naive = np.array([_naive(row[:origin], SEASONS[panel.grain], actual.shape[1]) for row in panel.values])
    scored = np.isfinite(actual + forecast.expected + naive)
    error = np.abs(forecast.expected - actual)
    percent = 100 * divide(error, np.abs(actual))
    cells = {
        "points": scored,
        "nonzero": actual != 0,
        "error": error,
        "naive": np.abs(naive - actual),
        "percent": percent,
        "square": percent**2,
        "in_80": (forecast.lo_80 <= actual) & (actual <= forecast.hi_80),
        "in_95": (forecast.lo_95 <= actual) & (actual <= forecast.hi_95),
    }
    sums = pd.DataFrame({column: np.nansum(values, axis=1, where=scored) for column, values in cells.items()})
    fell_back = np.array(forecast.models) != name
    keys = [segment.key for segment in panel.segments]
    return sums.assign(model=name, series=keys, fits=1, fallbacks=fell_back, seconds=seconds / len(sums))


def leaderboard(trials: pd.DataFrame) -> pd.DataFrame:
    """A row per model, best first. `vs_naive` is the geometric mean over series of error / seasonal naive's error."""
    by_series = trials[trials["points"] > 0].groupby(["model", "series"], sort=False).sum()
    if by_series.empty:
        raise TooLittleHistory("There is too little history to test any forecast.")
    sums = by_series.groupby("model", sort=False).sum()
    relative = (by_series["error"] / by_series["naive"])[by_series["naive"] > 0]
    board = pd.DataFrame(
        {
            "mae": sums["error"] / sums["points"],
            "mape": sums["percent"] / sums["nonzero"],
            "rmspe": np.sqrt(sums["square"] / sums["nonzero"]),
            # The floor keeps one series that is forecast exactly from deciding the mean.
            "vs_naive": np.exp(np.log(relative.clip(lower=0.01)).groupby("model").mean()),
            "coverage_80": sums["in_80"] / sums["points"],
            "coverage_95": sums["in_95"] / sums["points"],
            **{column: sums[column] for column in ("seconds", "fits", "fallbacks")},
        }
    )
    # A model that never fitted would only repeat the default's figures under another name.
    board.loc[board["fallbacks"] == board["fits"], "mae":"coverage_95"] = np.nan
    return board.sort_values(["vs_naive", "mae"]).rename_axis("model").reset_index()


def _naive(history: Floats, season: int, horizon: int) -> Floats:
    """The last season again or, with less history than that, the last value."""
    begun = history[np.isfinite(history).argmax() :]
    if len(begun) < season + 2:
        season = 1
    last = begun[-season:] if np.isfinite(begun[-season:]).all() else fill_gaps(begun, season)[-season:]
    return np.resize(last, horizon)
