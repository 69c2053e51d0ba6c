"""Trains on a log, or loads a model, and scores the log's recent first-time buyers."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from daybreak.analyses.repeat.log import BuyerLog
from daybreak.config.repeat import RepeatSettings
from daybreak.core.errors import InputError
from daybreak.repeat.card import Card
from daybreak.repeat.model import Model
from daybreak.repeat.task import Task, plan_training
from daybreak.repeat.training import train
from daybreak.warehouse.zones import date_of, day_number

_QUIET_DAYS = 14


@dataclass(frozen=True, eq=False)
class Scoring:
    as_of: date
    scores: pd.DataFrame
    """`user_id`, `merchant` if the log has them, `probability`, `first_purchase`, then segments and attributes."""
    model: Model
    card: Card | None
    """None when the model was loaded. Its `to_frame()` is the leaderboard."""


def score(log: BuyerLog, source: RepeatSettings, as_of: date, model: Model | None = None) -> Scoring:
    task = Task(source.window_days, source.new_days)
    cut, card = day_number(as_of) + 1, None
    if cut - log.end > _QUIET_DAYS:
        raise InputError(
            f"{log.log.name} ends on {date_of(log.end - 1)}, long before {as_of}, so everyone would seem to have left. "
            "Load the missing days, or give an earlier --as-of."
        )
    if model:
        if model.schema != log.schema:
            needs = [*model.schema.columns, *model.schema.categories.values()]
            raise InputError(f"The model was trained on other columns: {', '.join(['user_id', 'ts', *needs])}.")
        rows = _with_buyers(log.features(task, [cut]), task, as_of)
    else:
        plan = plan_training(task, log.first_day, log.end)
        rows = _with_buyers(log.features(task, [*plan.cuts, cut]), task, as_of)
        model, card = train(rows, log.schema, plan, source.model)
    rows = rows[rows["cut"] == cut]
    scores = rows[list(log.schema.keys)].assign(
        probability=model.probabilities(rows),
        first_purchase=pd.to_datetime(rows["first_day"].astype(int), unit="D"),
        **{name: rows[column] for column, name in log.schema.categories.items()},
    )
    return Scoring(
        as_of, scores.sort_values("probability", ascending=False, kind="stable", ignore_index=True), model, card
    )


def _with_buyers(rows: pd.DataFrame, task: Task, as_of: date) -> pd.DataFrame:
    if not (rows["cut"] > day_number(as_of)).any():
        raise InputError(
            f"Nobody made a first purchase in the {task.new_days} days up to {as_of}. "
            "Raise --new-days, or change --as-of."
        )
    return rows
