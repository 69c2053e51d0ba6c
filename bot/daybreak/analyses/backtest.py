"""A leaderboard of models on a metric's own history."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import pandas as pd

from daybreak.analyses.fitting import checked_horizon, pieces, pool_size, rows_per_task, run_tasks
from daybreak.analyses.inputs import Data, Input, ReadOptions, open_input
from daybreak.analyses.inputs.base import MetricInput
from daybreak.analyses.inputs.users import log_input
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.progress import Progress, no_progress
from daybreak.core.segment import TOTAL
from daybreak.dataset.series import MetricSeries
from daybreak.forecast.backtest import Contender, leaderboard, origins, trial
from daybreak.forecast.models import MODELS, check_model, is_chronos, load_model
from daybreak.forecast.tuning import BACKTEST_HISTORY
from daybreak.growth.model import COHORT_MODELS, outlook_by
from daybreak.growth.outlook import History

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


@dataclass(frozen=True)
class _Task:
    panel: Panel
    name: str
    contender: Contender
    origin: int
    is_last_fold: bool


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
    source = log_input(data, reading) or open_input(data, **reading)
    steps = checked_horizon(source, horizon)
    cohort_models = _cohort_contenders(source, steps)
    names = _names(models) or [*(name for name in MODELS if not is_chronos(name)), *cohort_models]
    for name in (name for name in names if name not in cohort_models):
        if name in COHORT_MODELS:
            raise InputError(f"{name} forecasts only a log's total daily DAU. Give `dau` or a log file, with no --by.")
        check_model(name)

    def tasks() -> Iterator[_Task]:
        for series in source.independent():
            tested = origins(series.panel, steps, folds)
            for name in names:
                for piece in pieces([series], rows_per_task(name, source.count)):
                    contender = cohort_models.get(name) or partial(_from_origin, name, piece, steps)
                    yield from (_Task(piece.panel, name, contender, at, at == tested[-1]) for at in tested)

    count, done, trials = source.count * len(names), 0, []
    progress(done, count)
    pool = pool_size(names, source.count, folds)
    for series, result in run_tasks(_run, tasks(), pool=pool, scheduler=source.settings.dask_scheduler):
        trials.append(result)
        done += series
        progress(done, count)
    if not trials:
        raise TooLittleHistory(
            f"{source.metric.name} has too little history to test {steps} steps ahead. "
            f"It needs {steps + max(steps, BACKTEST_HISTORY)} {source.metric.grain}s, or a shorter --horizon."
        )
    return leaderboard(pd.concat(trials))


def _names(models: str | Sequence[str]) -> list[str]:
    listed = models if isinstance(models, str) else ",".join(models)
    return list(dict.fromkeys(filter(None, map(str.strip, _COMMA_OUTSIDE_BRACKETS.split(listed)))))


def _cohort_contenders(source: Input, horizon: int) -> dict[str, Contender]:
    """Each cohort model, as a function from a number of leading days to its DAU forecast."""
    is_dau = isinstance(source, MetricInput) and source.metric.name == "dau" and not source.by
    if not is_dau or not (histories := next(source.independent()).histories):
        return {}
    return {model: partial(_from_cohorts, model, histories[TOTAL], horizon) for model in COHORT_MODELS}


def _from_cohorts(model: str, history: History, horizon: int, origin: int) -> Forecast:
    return outlook_by(model, history.first(origin), horizon).dau


def _from_origin(name: str, series: MetricSeries, horizon: int, origin: int) -> Forecast:
    return series.before(series.panel.dates[origin]).forecast(horizon, name)


def _run(task: _Task) -> tuple[int, pd.DataFrame]:
    """How many series this finishes, and their trial."""
    if task.name not in COHORT_MODELS:
        load_model(task.name)
    return len(task.panel.segments) * task.is_last_fold, trial(task.panel, task.name, task.contender, task.origin)
