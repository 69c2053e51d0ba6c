"""A leaderboard of models on a metric's own history."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import pandas as pd

from daybreak.analyses.fitting import checked_horizon, needs_pool, pieces, rows_per_task, run_tasks
from daybreak.analyses.source import Data, ReadOptions, Source, open_source
from daybreak.analyses.source.log import DauOfLog, is_log
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.progress import Progress, no_progress
from daybreak.core.segment import TOTAL
from daybreak.forecast.backtest import Contender, leaderboard, origins, trial
from daybreak.forecast.models import MODELS, check_model, forecast_with, is_chronos, load_model

COHORT_MODELS = ("cohort", "cohort-ets")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


@dataclass(frozen=True)
class _Task:
    panel: Panel
    name: str
    contender: Contender
    origins: Sequence[int]


def backtest(
    data: Data,
    *,
    models: str | Sequence[str] = (),
    horizon: int | None = None,
    folds: int = 5,
    progress: Progress = no_progress,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Rank models by how they would have forecast the last `folds` stretches of `horizon` steps, best first.

    `data` and `reading` are as in `forecast`; an event log with `user_id` and `ts` stands for its DAU. `models` is
    by default all but `chronos`, and for DAU the cohort models too. The columns are `model`, `mae`, `mape` and
    `rmspe` (in percent), `vs_naive` (below 1 beats seasonal naive), `coverage_80`, `coverage_95`, `seconds`, `fits`
    and `fallbacks`, the fits for which the default model stood in.
    """
    if folds < 1:
        raise InputError(f"folds must be 1 or more, and is {folds}.")
    source = DauOfLog(data, reading) if is_log(data, reading) else open_source(data, **reading)
    steps = checked_horizon(source, horizon)
    cohort_models = _cohort_contenders(source, steps)
    names = _names(models) or [*(name for name in MODELS if not is_chronos(name)), *cohort_models]
    for name in (name for name in names if name not in cohort_models):
        if name in COHORT_MODELS:
            raise InputError(f"{name} forecasts only a log's total daily DAU. Give `dau` or a log file, with no --by.")
        check_model(name)

    def tasks() -> Iterator[_Task]:
        for panel in source.independent():
            for name in names:
                for piece in pieces([panel], rows_per_task(name, source.count)):
                    contender = cohort_models.get(name) or partial(_from_origin, name, piece, steps, source.calendar)
                    yield _Task(piece, name, contender, origins(panel, steps, folds))

    count, done, trials = source.count * len(names), 0, []
    progress(done, count)
    pool = needs_pool(names, source.count, folds)
    for series, results in run_tasks(_run, tasks(), pool=pool, scheduler=source.settings.dask_scheduler):
        trials += results
        done += series
        progress(done, count)
    if not trials:
        raise TooLittleHistory(
            f"{source.metric.name} has too little history to test {steps} steps ahead. "
            f"It needs {steps + max(steps, 14)} {source.metric.grain}s, or a shorter --horizon."
        )
    return leaderboard(pd.concat(trials))


def _names(models: str | Sequence[str]) -> list[str]:
    listed = models if isinstance(models, str) else ",".join(models)
    return list(dict.fromkeys(filter(None, map(str.strip, _COMMA_OUTSIDE_BRACKETS.split(listed)))))


def _cohort_contenders(source: Source, horizon: int) -> dict[str, Contender]:
    activity = source.snapshot.activity if source.snapshot else None
    if not activity or source.by or (source.metric.name, source.metric.grain) != ("dau", "day"):
        return {}
    from daybreak.dataset.cohorts import dau_contenders

    return dau_contenders(activity.cohorts[TOTAL], source.calendar, horizon)


def _from_origin(name: str, panel: Panel, horizon: int, calendar: Calendar, origin: int) -> Forecast:
    return forecast_with(name, panel.before(panel.dates[origin]), horizon, calendar)


def _run(task: _Task) -> tuple[int, list[pd.DataFrame]]:
    if task.name not in COHORT_MODELS:
        load_model(task.name)
    return len(task.panel.segments), [trial(task.panel, task.name, task.contender, origin) for origin in task.origins]
