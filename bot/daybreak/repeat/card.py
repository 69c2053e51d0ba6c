"""What the model card says. It holds aggregates only."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats

TOP = 0.1
"""Precision and recall are those of a coupon sent to this share of buyers."""
_POINTS = 50
_BINS = 10


@dataclass(frozen=True)
class Quality:
    buyers: int
    actual_rate: float
    expected_rate: float
    auc: float | None
    precision: float
    recall: float | None
    brier: float


@dataclass(frozen=True)
class Entry:
    name: str
    settings: str
    quality: Quality
    seconds: float


@dataclass(frozen=True)
class Driver:
    name: str
    auc_lost: float
    """When its features are shuffled among the buyers."""


@dataclass(frozen=True, eq=False)
class Card:
    """How each model did when trained as if on an earlier day, on buyers whose outcomes are now known."""

    tested_on: date
    test_days: int
    leaderboard: tuple[Entry, ...]
    chosen: Entry
    one_day: Quality | None
    """The chosen model on those who had bought on one day only."""
    curves: pd.DataFrame
    """For each `share` of the buyers, best first: `true_positive`, `false_positive` and `lift`."""
    calibration: pd.DataFrame
    """`expected` and `actual` rates in tenths of the buyers."""
    drivers: tuple[Driver, ...]

    def to_frame(self) -> pd.DataFrame:
        rows = [
            {"model": entry.name, "settings": entry.settings, "chosen": entry == self.chosen}
            | vars(entry.quality)
            | {"seconds": entry.seconds}
            for entry in self.leaderboard
        ]
        return pd.DataFrame(rows)


def auc(scores: Floats, labels: Floats) -> float | None:
    """The chance that a repeater outranks someone who did not come back."""
    repeaters, others = labels.sum(), len(labels) - labels.sum()
    ranks = pd.Series(scores).rank().to_numpy()
    return (
        float((ranks @ labels - repeaters * (repeaters + 1) / 2) / (repeaters * others))
        if repeaters and others
        else None
    )


def quality(probabilities: Floats, labels: Floats) -> Quality:
    top = max(round(TOP * len(labels)), 1)
    caught = float(_caught(probabilities, labels)[top - 1])
    return Quality(
        len(labels),
        float(labels.mean()),
        float(probabilities.mean()),
        auc(probabilities, labels),
        caught / top,
        caught / float(labels.sum()) if labels.any() else None,
        float(np.mean((probabilities - labels) ** 2)),
    )


def curves(probabilities: Floats, labels: Floats) -> pd.DataFrame:
    sizes = np.unique(np.ceil(np.linspace(0, len(labels), _POINTS + 1)[1:]).astype(int))
    caught = _caught(probabilities, labels)[sizes - 1]
    return pd.DataFrame(
        {
            "share": sizes / len(labels),
            "true_positive": caught / labels.sum(),
            "false_positive": (sizes - caught) / (len(labels) - labels.sum()),
            "lift": caught / sizes / labels.mean(),
        }
    )


def calibration(probabilities: Floats, labels: Floats) -> pd.DataFrame:
    table = pd.DataFrame({"expected": probabilities, "actual": labels})
    return table.groupby(np.ceil(table["expected"].rank(pct=True) * _BINS)).mean().reset_index(drop=True)


def _caught(probabilities: Floats, labels: Floats) -> Floats:
    """Repeaters among the best 1, 2, … buyers. Those who tie share theirs evenly."""
    shared = pd.Series(labels).groupby(probabilities).transform("mean").to_numpy()
    return np.cumsum(shared[np.argsort(-probabilities)])
