"""Reduces scores to the aggregates that a report may show."""

from datetime import date

import pandas as pd

from daybreak.core.repeat import RepeatGroup, RepeatOutcome, RepeatSummary
from daybreak.core.segment import Segment
from daybreak.repeat.card import auc
from daybreak.repeat.task import Task
from daybreak.repeat.tuning import FEWEST_IN_GROUP

_GROUPS_PER_DIMENSION = 8


def within(scores: pd.DataFrame, segment: Segment) -> pd.DataFrame:
    """Nothing if the scores lack one of the segment's dimensions."""
    for dimension, value in segment:
        scores = scores[scores[dimension] == (value or "")] if dimension in scores else scores.iloc[:0]
    return scores


def summarise(
    scores: pd.DataFrame, dimensions: list[str], task: Task, as_of: date, outcomes: tuple[RepeatOutcome, ...]
) -> RepeatSummary:
    groups = []
    for dimension in dimensions:
        table = scores.groupby(dimension)["probability"].agg(["size", "mean"])
        largest = table[table["size"].between(FEWEST_IN_GROUP, len(scores) - 1)].nlargest(_GROUPS_PER_DIMENSION, "size")
        groups += [
            RepeatGroup(Segment.of({dimension: value or None}), int(buyers), float(rate))
            for value, buyers, rate in largest.sort_values("mean", ascending=False).itertuples()
        ]
    rate = float(scores["probability"].mean())
    return RepeatSummary(as_of, task.window_days, task.new_days, len(scores), rate, tuple(groups), outcomes)


def outcome(scores: pd.DataFrame, as_of: date) -> RepeatOutcome:
    """How scores that were issued turned out. They have the column `repeated` by now."""
    probabilities, labels = scores["probability"].to_numpy(), scores["repeated"].to_numpy(float)
    rates = float(probabilities.mean()), float(labels.mean())
    return RepeatOutcome(as_of, len(scores), *rates, auc(probabilities, labels), backtest=False)
