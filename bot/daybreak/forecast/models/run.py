"""Runs any model over a panel. A series that the model cannot fit gets the default engine, under that name."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.panel import Panel, dates_after
from daybreak.core.segment import Segment
from daybreak.forecast import engine
from daybreak.forecast.models.names import CHRONOS, DEFAULT, check_model, chronos_folder, fitter, is_chronos
from daybreak.forecast.models.problem import Fit, Problem


def forecast_with(name: str, panel: Panel, horizon: int, calendar: Calendar, mask: Flags | None = None) -> Forecast:
    """Forecast the `horizon` dates after the panel. Nothing is learnt from dates where `mask` is true."""
    check_model(name)
    if name == DEFAULT:
        return engine.forecast(panel, horizon, calendar, mask)
    if mask is not None:
        panel = replace(panel, values=np.where(mask, np.nan, panel.values))
    if is_chronos(name):
        return _blend_chronos(chronos_folder(name), panel, horizon, calendar)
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
    fit_one = fitter(name)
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
