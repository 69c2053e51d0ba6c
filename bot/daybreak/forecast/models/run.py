"""Runs any model, by name, over a panel. A series that it cannot fit gets the default engine, under that name."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory, install_extra, suggest
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.panel import Panel, dates_after
from daybreak.core.segment import Segment
from daybreak.forecast import engine
from daybreak.forecast.engine.panels import DEFAULT
from daybreak.forecast.models.problem import Fit, Problem

CHRONOS = "chronos"
# A module and its function. Each library is imported only when its model is used.
_FITTERS = {
    "seasonal-naive": "naive.seasonal_naive",
    "moving-average": "naive.moving_average",
    "simple-smoothing": "smoothing.simple",
    "double-smoothing": "smoothing.double",
    "holt-winters": "smoothing.holt_winters",
    "arma": "arima.arma",
    "sarima": "arima.sarima",
    "prophet-style": "regression.prophet_style",
    "linear": "learners.linear",
    "ridge": "learners.ridge",
    "lasso": "learners.lasso",
    "boosted": "learners.boosted",
}
MODELS = (DEFAULT, *_FITTERS, CHRONOS)
_ORDERS = re.compile(r"sarima\((\d),([012]),(\d)\)(?:\(([012]),([01]),([012]),([2-9]|[1-5]\d)\))?")


def check_model(name: str) -> None:
    """Accept a name in `MODELS`, `sarima(p,d,q)(P,D,Q,s)` or `chronos:FOLDER`, if that model can run here."""
    if is_chronos(name):
        if not Path(_chronos_folder(name)).is_dir():
            raise InputError(f"The model {name} names no folder. Give the folder that holds Chronos-2's config.json.")
        if not find_spec("chronos"):
            raise InputError(f"The model chronos needs an extra. {install_extra('chronos')}")
    elif name.startswith("sarima("):
        if not _ORDERS.fullmatch(name):
            raise InputError(f"Write '{name}' like sarima(2,1,3)(1,1,1,24): no spaces, and a season below 60.")
    elif name not in MODELS:
        raise InputError(f"There is no model '{name}'. {suggest(name, MODELS)}")


def is_chronos(name: str) -> bool:
    return name.partition(":")[0] == CHRONOS


def _chronos_folder(name: str) -> str:
    return name.partition(":")[2]


def _fitter(name: str) -> Callable[[Problem], Fit]:
    if given := _ORDERS.fullmatch(name):
        from daybreak.forecast.models.arima import Orders, with_orders

        return partial(with_orders, orders=Orders(*(int(order or 0) for order in given.groups())))
    module, function = _FITTERS[name].split(".")
    found: Callable[[Problem], Fit] = getattr(import_module(f"{__package__}.{module}"), function)
    return found


def forecast_with(name: str, panel: Panel, horizon: int, calendar: Calendar, mask: Flags | None = None) -> Forecast:
    """Forecast the `horizon` dates after the panel. Nothing is learnt from dates where `mask` is true."""
    check_model(name)
    if name == DEFAULT:
        return engine.forecast(panel, horizon, calendar, mask)
    if mask is not None:
        panel = replace(panel, values=np.where(mask, np.nan, panel.values))
    if is_chronos(name):
        return _blend_chronos(_chronos_folder(name), panel, horizon, calendar)
    bands, models = np.empty((len(panel.segments), len(COLUMNS), horizon)), []
    failed: frozenset[Segment] = frozenset()
    for row, fit in enumerate(_fit_each(name, panel, horizon, calendar)):
        if fit:
            bands[row] = fit.bands
        else:
            fallback = engine.forecast(panel.select([panel.segments[row]]), horizon, calendar)
            bands[row], failed = np.vstack(fallback.arrays), failed | fallback.failed
        models.append(name if fit else DEFAULT)
    return _as_forecast(panel, bands, models, failed)


def coefficients_of(name: str, panel: Panel, calendar: Calendar) -> pd.DataFrame:
    """A row per series and term: the dimensions, `term` and `coefficient`. A series that did not fit has none."""
    check_model(name)
    if name in (DEFAULT, "seasonal-naive") or is_chronos(name):
        raise InputError(f"The model {name} has no coefficients to show. Choose another, such as ridge or sarima.")
    rows = [
        (*dict(segment).values(), term, float(value))
        for segment, fit in zip(panel.segments, _fit_each(name, panel, 1, calendar), strict=True)
        for term, value in (fit.coefficients if fit else {}).items()
    ]
    return pd.DataFrame(rows, columns=[*panel.segments[0].dimensions, "term", "coefficient"])


@cache
def load_model(name: str) -> None:
    """Import a model's libraries and load its code or weights, so that timing a fit leaves that out."""
    days = pd.date_range("2000-01-01", periods=8)
    forecast_with(name, Panel(days, np.arange(8.0)[None]), 1, Calendar())


def _problem(panel: Panel, row: int, horizon: int, calendar: Calendar) -> Problem:
    first = int(np.argmax(np.isfinite(panel.values[row])))
    dates = panel.dates[first:].append(dates_after(panel.dates[-1], horizon, panel.grain))
    return Problem(panel.values[row, first:], dates, panel.grain, calendar)


def _fit_each(name: str, panel: Panel, horizon: int, calendar: Calendar) -> Iterator[Fit | None]:
    fit_one = _fitter(name)
    for row in range(len(panel.segments)):
        try:
            # The libraries warn of every slow optimiser. What matters is judged from the result.
            with warnings.catch_warnings(action="ignore"):
                fit = fit_one(_problem(panel, row, horizon, calendar))
        except (TooLittleHistory, ValueError, ArithmeticError, IndexError):
            yield None
        else:
            yield fit if np.isfinite(fit.bands).all() else None


def _blend_chronos(folder: str, panel: Panel, horizon: int, calendar: Calendar) -> Forecast:
    from daybreak.forecast.models.chronos import HUB_NAME, chronos_bands

    problems = [_problem(panel, row, horizon, calendar) for row in range(len(panel.segments))]
    pretrained = chronos_bands(problems, folder or HUB_NAME)
    own = engine.forecast(panel, horizon, calendar)
    # Too little history for the engine is too little for the blend, and stays blank.
    return _as_forecast(panel, (pretrained + np.stack(own.arrays, axis=1)) / 2, [CHRONOS] * len(problems), own.failed)


def _as_forecast(panel: Panel, bands: Floats, models: list[str], failed: frozenset[Segment]) -> Forecast:
    """Wrap (segments, columns, dates). A series that was never negative stays so, and a rate stays below 1."""
    values = np.nan_to_num(panel.values)
    is_positive = (values >= 0).all(axis=1)
    is_rate = is_positive & (values <= 1).all(axis=1) & (values % 1 != 0).any(axis=1)
    lowest, highest = np.where(is_positive, 0, -np.inf), np.where(is_rate, 1, np.inf)
    expected, lo_80, hi_80, lo_95, hi_95 = np.clip(bands.swapaxes(0, 1), lowest[:, None], highest[:, None])
    dates = dates_after(panel.dates[-1], bands.shape[-1], panel.grain)
    return Forecast(dates, panel.segments, expected, lo_80, hi_80, lo_95, hi_95, tuple(models), failed)
