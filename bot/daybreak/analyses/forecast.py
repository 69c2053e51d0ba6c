"""Forecasts of a metric, a file or a DataFrame."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Unpack, get_args

import numpy as np
import pandas as pd

from daybreak.analyses.fitting import checked_horizon, fit_each
from daybreak.analyses.source import ConfiguredSource, Data, ReadOptions, Source, open_source
from daybreak.analyses.totals import Over, extra_days, period_totals
from daybreak.core.closed import blank_when_closed
from daybreak.core.errors import InputError, TooLittleHistory, suggest
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.progress import Progress, no_progress
from daybreak.core.segment import TOTAL
from daybreak.forecast.engine import MIN_HISTORY
from daybreak.forecast.models import DEFAULT, check_model, coefficients_of, forecast_with
from daybreak.forecast.reconcile import reconcile

_PLOTTED = 6
log = logging.getLogger(__name__)

Outcome = tuple[Panel, Forecast]


def forecast(
    data: Data,
    *,
    horizon: int | None = None,
    model: str | None = None,
    total: bool = False,
    sum_over: Over | None = None,
    plot: Path | str | None = None,
    progress: Progress = no_progress,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Forecast each series from the step after its own last value.

    `data` is a DataFrame with the columns `date` and `value`, a file, or a configured metric's name. `reading` says
    how to read it, as in `by="store"`, `country="US"` or `grain="week"`. The result has the `by` columns, `date`,
    `forecast`, `lo_80`, `hi_80`, `lo_95`, `hi_95` and the `model` that made the row. A series with too little
    history is blank, and `TooLittleHistory` is raised if all are. A weekday that never has a value is blank too.

    With `total`, the series are segments of one metric: its total comes first, and they add up to it.
    With `sum_over`, a row is the sum over a calendar week or month, or over the horizon, with its own band.
    `plot` names a PNG, SVG or PDF file for a chart of the first six series.
    """
    source = open_source(data, **reading)
    tables = forecast_tables(source, horizon, model, total, sum_over, plot, progress)
    return pd.concat(tables, ignore_index=True).infer_objects()


def coefficients(
    data: Data, *, model: str, progress: Progress = no_progress, **reading: Unpack[ReadOptions]
) -> pd.DataFrame:
    """What a named model learnt from each series: the `by` columns, `term` and `coefficient`."""
    check_model(model)
    source = open_source(data, **reading)
    fit = partial(coefficients_of, model, calendar=source.calendar)
    fitted = fit_each(fit, model, source.independent(), source.count, source.settings.dask_scheduler, progress)
    table = pd.concat((terms for _, terms in fitted), ignore_index=True)
    if table.empty:
        raise TooLittleHistory(f"{model} could not be fitted: it needs a longer history, and one that varies.")
    return table


def forecast_tables(
    source: Source,
    horizon: int | None,
    model: str | None,
    total: bool,
    sum_over: Over | None,
    plot: Path | str | None,
    progress: Progress,
) -> Iterator[pd.DataFrame]:
    """`forecast`'s table in parts, so that memory does not grow with the number of series."""
    steps, name = checked_horizon(source, horizon), model or source.metric.model
    check_model(name)
    if sum_over and (name, source.metric.kind, source.metric.grain) != (DEFAULT, "sum", "day"):
        raise InputError("--sum-over needs the default model and daily values that add up. Try --grain instead.")
    if sum_over not in (None, *get_args(Over)):
        raise InputError(f"sum_over cannot be {sum_over!r}. {suggest(str(sum_over), get_args(Over))}")
    steps += extra_days(sum_over) if sum_over else 0
    outcomes = _noted(_outcomes(source, steps, name, total, progress, as_reported=not (model or sum_over)), name)
    usable = _first_usable(source, outcomes)
    if plot:
        _plot(source, usable, Path(plot))
    for panel, ahead in chain(usable, outcomes):
        if sum_over:
            yield period_totals(panel, ahead, sum_over, source.calendar)
        else:
            yield blank_when_closed(ahead, panel).to_frame()


def _outcomes(
    source: Source, horizon: int, model: str, total: bool, progress: Progress, *, as_reported: bool
) -> Iterator[Outcome]:
    fit = partial(forecast_with, model, horizon=horizon, calendar=source.calendar)
    scheduler = source.settings.dask_scheduler
    is_configured = isinstance(source, ConfiguredSource)
    if not total and (source.by or not is_configured):
        yield from fit_each(fit, model, source.independent(), source.count, scheduler, progress)
        return
    observed = source.observed()
    if isinstance(source, ConfiguredSource) and as_reported and not source.reading.get("grain"):
        from daybreak.dataset.outlook import metric_outlook

        whole = metric_outlook(source.snapshot, source.calendar, source.metric.name, TOTAL, horizon)
    else:
        whole = fit(observed.total)
    if not total or not observed.metric.dimensions:
        yield observed.total, whole
        return
    named = (TOTAL.filled(observed.metric.dimensions),)
    yield replace(observed.total, segments=named), replace(whole, segments=named)
    fitted = fit_each(fit, model, [observed.leaves], len(observed.leaves.segments), scheduler, progress)
    parts = _joined([part for _, part in fitted])
    yield observed.leaves, reconcile(parts, whole) if source.metric.kind in ("sum", "level") else parts


def _joined(parts: list[Forecast]) -> Forecast:
    expected, lo_80, hi_80, lo_95, hi_95 = np.hstack([part.arrays for part in parts])
    segments = tuple(segment for part in parts for segment in part.segments)
    models = tuple(model for part in parts for model in part.models)
    return Forecast(parts[0].dates, segments, expected, lo_80, hi_80, lo_95, hi_95, models)


def _noted(outcomes: Iterator[Outcome], model: str) -> Iterator[Outcome]:
    """Pass the outcomes on, then say how many series were left blank or fell back."""
    counts: Counter[str] = Counter()
    for panel, ahead in outcomes:
        made = np.isfinite(ahead.expected[:, 0])
        fell_back = made & (np.array(ahead.models) == DEFAULT) & (model != DEFAULT)
        counts.update(made=made.sum(), blank=(~made).sum(), fell_back=fell_back.sum())
        yield panel, ahead
    if counts["blank"] and counts["made"]:
        log.warning("Note: left blank for too little history: %d series.", counts["blank"])
    if counts["fell_back"]:
        log.warning("Note: %s could not fit %d series, so the default model did.", model, counts["fell_back"])


def _first_usable(source: Source, outcomes: Iterator[Outcome]) -> list[Outcome]:
    """Take outcomes until there is enough to plot, so that any refusal comes before any output."""
    taken, usable = [], 0
    for panel, ahead in outcomes:
        taken.append((panel, ahead))
        usable += np.isfinite(ahead.expected[:, 0]).sum()
        if usable >= _PLOTTED:
            break
    if not usable:
        grain = source.metric.grain
        raise TooLittleHistory(
            f"{source.metric.name} has too little history: a forecast needs {MIN_HISTORY[grain]} {grain}s."
        )
    return taken


def _plot(source: Source, outcomes: list[Outcome], file: Path) -> None:
    from daybreak.render.charts.files import save_chart
    from daybreak.render.charts.plot import Plot
    from daybreak.render.charts.series import series_chart

    charts: list[Plot] = []
    for panel, ahead in outcomes:
        shown = blank_when_closed(ahead, panel)
        for row in np.flatnonzero(np.isfinite(ahead.expected[:, 0]))[: _PLOTTED - len(charts)]:
            segment = panel.segments[row]
            history = panel.series(segment).rename("value").tail(max(120, 4 * len(ahead.dates)))
            title = ", ".join([source.metric.title, *dict.fromkeys(str(value) for _, value in segment)])
            table = shown.table(segment).join(history, how="outer")
            charts.append(series_chart(source.metric, table, events=source.calendar.events, title=title))
    save_chart(charts, file, source.settings.style)
