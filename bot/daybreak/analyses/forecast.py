"""Forecasts of a metric, a file or a DataFrame."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import astuple, replace
from datetime import timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, Unpack, get_args

import numpy as np
import pandas as pd

from daybreak.analyses.fitting import checked_horizon, fit_each
from daybreak.analyses.inputs import Data, Input, ReadOptions, open_input
from daybreak.core.errors import DaybreakError, InputError, TooLittleHistory, suggest
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.panel import long_table
from daybreak.core.period import Period
from daybreak.core.progress import Progress, no_progress
from daybreak.core.segment import TOTAL
from daybreak.dataset.drivers import DriverChange, future_sources
from daybreak.dataset.series import MODEL_FAILURE, MetricSeries, own_model
from daybreak.forecast.engine import MIN_HISTORY
from daybreak.forecast.models import DEFAULT, check_model, coefficients_of
from daybreak.forecast.reconcile import reconcile

_PLOTTED = 6
log = logging.getLogger(__name__)

Over = Literal["week", "month", "horizon"]
Outcome = tuple[MetricSeries, Forecast]
_EXTRA_DAYS = {"week": 6, "month": 30, "horizon": 0}
"""Added to a horizon, so that it holds the whole of each period that it touches."""


def forecast(
    data: Data,
    *,
    horizon: int | None = None,
    model: str | None = None,
    total: bool = False,
    sum_over: Over | None = None,
    what_if: Mapping[str, str] | None = None,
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
    With `drivers="spend"`, rows with a blank value after the last actual give that column's future, and a `drivers`
    column says whether each row rests on a plan or on a forecast of it. `what_if={"spend": "-20%"}` changes that
    future, and adds the unchanged forecast as `baseline`.
    `plot` names a PNG, SVG or PDF file for a chart of the first six series.
    """
    source = open_input(data, **reading)
    tables = forecast_tables(source, horizon, model, total, sum_over, plot, progress, what_if)
    return pd.concat(tables, ignore_index=True).infer_objects()


def coefficients(
    data: Data, *, model: str, progress: Progress = no_progress, **reading: Unpack[ReadOptions]
) -> pd.DataFrame:
    """What a named model learnt from each series: the `by` columns, `term` and `coefficient`."""
    check_model(model)
    source = open_input(data, **reading)
    fit = partial(_coefficients, model)
    fitted = fit_each(fit, model, source.independent(), source.count, source.settings.dask_scheduler, progress)
    table = pd.concat((terms for _, terms in fitted), ignore_index=True)
    if table.empty:
        raise TooLittleHistory(f"{model} could not be fitted: it needs a longer history, and one that varies.")
    return table


def forecast_tables(
    source: Input,
    horizon: int | None,
    model: str | None,
    total: bool,
    sum_over: Over | None,
    plot: Path | str | None,
    progress: Progress,
    what_if: Mapping[str, str] | None = None,
) -> Iterator[pd.DataFrame]:
    """`forecast`'s table in parts, so that memory does not grow with the number of series."""
    steps = checked_horizon(source, horizon)
    if model:
        check_model(model)
    if sum_over and not (source.metric.arithmetic.accumulates and source.metric.grain == "day"):
        raise InputError("--sum-over needs daily values that add up. Try --grain instead.")
    if sum_over not in (None, *get_args(Over)):
        raise InputError(f"sum_over cannot be {sum_over!r}. {suggest(str(sum_over), get_args(Over))}")
    name = model or own_model(source.metric)
    changes = [DriverChange.parse(driver, str(text)) for driver, text in (what_if or {}).items()]
    if changes and (total or plot or name != DEFAULT):
        raise InputError("--what-if needs the default model, and does not go with --total or --plot.")
    outcomes = _noted(_outcomes(source, steps + _EXTRA_DAYS[sum_over or "horizon"], model, total, progress), name)
    usable = _first_usable(source, outcomes)
    if plot:
        _plot(source, usable, Path(plot))

    def table_of(series: MetricSeries, ahead: Forecast) -> pd.DataFrame:
        return _period_totals(series, ahead, sum_over) if sum_over else ahead.to_frame()

    sources: dict[str, str] = {}
    for series, ahead in chain(usable, outcomes):
        table, changed = table_of(series, ahead), series
        for change in changes:
            changed = change.applied(changed, len(ahead.dates))
        if changes:
            table = table_of(changed, changed.forecast(len(ahead.dates))).assign(baseline=table["forecast"])
        for driver, found in future_sources(series, ahead.dates[:steps]).items():
            sources[driver] = found if sources.get(driver, found) == found else "both"
        has_drivers = series.panel.drivers and name == DEFAULT and not sum_over
        yield table.assign(drivers=_sources_by_row(series, ahead.dates)) if has_drivers else table
    _note_drivers(sources, name)


def _sources_by_row(series: MetricSeries, dates: pd.DatetimeIndex) -> list[str]:
    """For each segment and date, such as `spend: plan, price: forecast`."""
    columns = [
        np.where(
            np.isfinite([driver.values(segment, dates) for segment in series.segments]).ravel(),
            f"{driver.name}: plan",
            f"{driver.name}: forecast",
        )
        for driver in series.panel.drivers
    ]
    return [", ".join(row) for row in zip(*columns, strict=True)]


def _note_drivers(sources: dict[str, str], model: str) -> None:
    wording = {"plan": "as planned", "forecast": "itself forecast", "both": "as planned, and else forecast"}
    if sources and model != DEFAULT:
        log.warning("Note: only the default model takes drivers, so %s leaves out %s.", model, ", ".join(sources))
    elif sources:
        futures = "; ".join(f"future {driver} is {wording[source]}" for driver, source in sources.items())
        log.warning("Note: %s. A driver's effect is learnt from history, and is no experiment.", futures)


def _coefficients(model: str, series: MetricSeries) -> pd.DataFrame:
    return coefficients_of(model, series.panel, series.calendar)


def _outcomes(source: Input, horizon: int, model: str | None, total: bool, progress: Progress) -> Iterator[Outcome]:
    fit, name = partial(MetricSeries.forecast, horizon=horizon, model=model), model or own_model(source.metric)
    scheduler = source.settings.dask_scheduler
    if not total:
        yield from fit_each(fit, name, source.independent(), source.count, scheduler, progress)
        return
    dataset, metric = source.dataset, source.metric
    series = dataset.series(metric.name)
    whole = fit(series)
    if not metric.dimensions:
        yield series, whole
        return
    named = (TOTAL.filled(metric.dimensions),)
    yield replace(series, panel=replace(series.panel, segments=named)), replace(whole, segments=named)
    leaves = dataset.series_on(metric.name, dataset.metrics[metric.name].leaves)
    parts = Forecast.joined(
        [part for _, part in fit_each(fit, name, [leaves], len(leaves.segments), scheduler, progress)]
    )
    yield leaves, reconcile(parts, whole) if metric.arithmetic.is_additive else parts


def _period_totals(series: MetricSeries, ahead: Forecast, over: Over) -> pd.DataFrame:
    """A row for each series and period: the actuals so far plus the rest."""
    asked, day = ahead.dates[: len(ahead.dates) - _EXTRA_DAYS[over]].to_pydatetime(), timedelta(days=1)
    spans = [(asked[0], asked[-1] + day)]
    if over != "horizon":
        periods = {Period.containing(date, over, series.calendar.week_start) for date in asked}
        spans = sorted((period.start, period.end) for period in periods)
    totals = [series.outcomes(ahead, *span) for span in spans]
    sums = np.array([[astuple(total.estimate) for total in period] for period in totals]).T
    so_far = np.transpose([[total.so_far for total in period] for period in totals])
    if lost := sum(total.lost_dates > 0 for period in totals for total in period):
        log.warning(
            "Note: %d of the totals have days with lost data. Those count at their forecast, not in so_far.", lost
        )
    starts, ends = (pd.DatetimeIndex(moments) for moments in zip(*spans, strict=True))
    bands = dict(zip(COLUMNS, sums, strict=True))
    return long_table(series.segments, starts, last_date=np.tile(ends - day, len(so_far)), so_far=so_far, **bands)


def _noted(outcomes: Iterator[Outcome], model: str) -> Iterator[Outcome]:
    """Pass the outcomes on, then say how many series were left blank or fell back."""
    counts: Counter[str] = Counter()
    for series, ahead in outcomes:
        made = np.isfinite(ahead.expected).any(axis=1)
        failed = np.array([segment in ahead.failed for segment in ahead.segments], bool)
        fell_back = made & (np.array(ahead.models) == DEFAULT) & (model != DEFAULT)
        counts.update(made=made.sum(), failed=failed.sum(), blank=(~made & ~failed).sum(), fell_back=fell_back.sum())
        yield series, ahead
    if counts["failed"]:
        log.warning("Note: the model broke down on %d series, which are left blank.", counts["failed"])
    if counts["blank"] and counts["made"]:
        log.warning("Note: left blank for too little history: %d series.", counts["blank"])
    if counts["fell_back"]:
        log.warning("Note: %s could not fit %d series, so the default model did.", model, counts["fell_back"])


def _first_usable(source: Input, outcomes: Iterator[Outcome]) -> list[Outcome]:
    """Take outcomes until there is enough to plot, so that any refusal comes before any output."""
    taken, usable = [], 0
    for series, ahead in outcomes:
        taken.append((series, ahead))
        usable += np.isfinite(ahead.expected).any(axis=1).sum()
        if usable >= _PLOTTED:
            break
    if not usable and any(ahead.failed for _, ahead in taken):
        raise DaybreakError(f"{source.metric.name}: {MODEL_FAILURE}")
    if not usable and not any(_is_closed_throughout(*outcome) for outcome in taken):
        grain = source.metric.grain
        raise TooLittleHistory(
            f"{source.metric.name} has too little history: a forecast needs {MIN_HISTORY[grain]} {grain}s."
        )
    return taken


def _is_closed_throughout(series: MetricSeries, ahead: Forecast) -> bool:
    """Whether some series is blank only because it is closed on every date ahead."""
    return bool(series.states.closed_ahead(ahead.dates).all(axis=1).any())


def _plot(source: Input, outcomes: list[Outcome], file: Path) -> None:
    from daybreak.render.charts.files import save_chart
    from daybreak.render.charts.plot import Plot
    from daybreak.render.charts.series import series_chart

    charts: list[Plot] = []
    for series, ahead in outcomes:
        panel = series.panel
        for row in np.flatnonzero(np.isfinite(ahead.expected).any(axis=1))[: _PLOTTED - len(charts)]:
            segment = panel.segments[row]
            history = panel.series(segment).rename("value").tail(max(120, 4 * len(ahead.dates)))
            title = ", ".join([source.metric.title, *dict.fromkeys(str(value) for _, value in segment)])
            table = ahead.table(segment).join(history, how="outer")
            charts.append(series_chart(source.metric, table, events=series.calendar.events, title=title))
    save_chart(charts, file, source.settings.style)
