"""What the model card says. It holds aggregates only."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from statistics import fmean

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.repeat import tuning
from daybreak.repeat.features import Schema
from daybreak.repeat.model import Encoder, Model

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
class LeaderboardRow:
    name: str
    settings: str
    quality: Quality
    seconds: float


@dataclass(frozen=True)
class Importance:
    name: str
    auc_lost: float
    """When its features are shuffled among the buyers."""


@dataclass(frozen=True, eq=False)
class Card:
    """How each model did when trained as if on an earlier day, on buyers whose outcomes are now known."""

    tested_on: date
    test_days: int
    leaderboard: tuple[LeaderboardRow, ...]
    chosen: LeaderboardRow
    one_day: Quality | None
    """The chosen model on those who had bought on one day only."""
    curves: pd.DataFrame
    """For each `share` of the buyers, best first: `true_positive`, `false_positive` and `lift`."""
    calibration: pd.DataFrame
    """`expected` and `actual` rates in tenths of the buyers."""
    drivers: tuple[Importance, ...]

    def to_frame(self) -> pd.DataFrame:
        rows = [
            {"model": entry.name, "settings": entry.settings, "chosen": entry == self.chosen}
            | vars(entry.quality)
            | {"seconds": entry.seconds}
            for entry in self.leaderboard
        ]
        return pd.DataFrame(rows)


def auc(scores: Floats, labels: Floats) -> float | None:
    """The chance that a repeater outranks someone who did not come back, from ranks (Hanley and McNeil 1982)."""
    repeaters, others = labels.sum(), len(labels) - labels.sum()
    ranks = pd.Series(scores).rank().to_numpy()
    pairs = repeaters * others
    return float((ranks @ labels - repeaters * (repeaters + 1) / 2) / pairs) if pairs else None


def quality(probabilities: Floats, labels: Floats) -> Quality:
    top = max(round(tuning.TOP_SHARE * len(labels)), 1)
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


_GROUPS = {
    r"neighbour_": "Overlap with the user's usual merchants",
    r"audience_": "Fit with the merchant's audience",
    r"(item|category|price)_": "Popularity of what was bought",
    r"share_of_user_": "The merchant's share of the user's activity",
    r"user_(repeat|days_per)": "The user's loyalty elsewhere",
    r"user_": "The user's activity overall",
    r"merchant_(repeat|buys_per|new_share)": "Loyalty of the merchant's buyers",
    r"merchant_|share_of_merchant_": "The merchant's size and trade",
    r"buyer_(clicks|carts|favourites)": "Clicks, carts and favourites",
    r"buyer_(spend|typical)": "Spend and size of purchases",
    r"buyer_(items|categories|brands|buys_per)": "Variety of items",
    r"buyer_(.*recency|age|days_7|days_30|buys_30)": "How recently they were active",
    r"buyer_": "How often they have bought",
    r"log_age": "When they first bought",
}
_SHOWN = 8


def feature_groups(encoder: Encoder, schema: Schema) -> dict[str, list[str]]:
    """Related features under a reader's name for them. A feature is in the first group whose pattern it matches."""
    groups = defaultdict(list, {name.capitalize(): [column] for column, name in schema.categories.items()})
    for feature in encoder.numbers:
        groups[next(name for start, name in _GROUPS.items() if re.match(start, feature))].append(feature)
    return groups


def importances(model: Model, rows: pd.DataFrame, labels: Floats) -> tuple[Importance, ...]:
    """Permutation importance (Breiman 2001). A group is shuffled whole, since its features stand in for each other."""
    whole, random = auc(model.probabilities(rows), labels) or 0.5, np.random.default_rng(0)

    def shuffled(columns: list[str]) -> float:
        order = random.permutation(len(rows))
        mixed = rows.assign(**{column: rows[column].to_numpy()[order] for column in columns})
        return auc(model.probabilities(mixed), labels) or 0.5

    groups = feature_groups(model.encoder, model.schema).items()
    losses = {name: whole - fmean(shuffled(own) for _ in range(tuning.SHUFFLES)) for name, own in groups}
    largest = sorted(losses, key=losses.__getitem__, reverse=True)[:_SHOWN]
    return tuple(Importance(name, losses[name]) for name in largest if losses[name] >= tuning.LEAST_IMPORTANCE)
