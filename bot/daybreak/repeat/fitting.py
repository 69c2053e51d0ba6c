"""Makes labels as they stood on some day, and fits and calibrates models on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.repeat.learners import MOST_ROWS, Learner
from daybreak.repeat.model import Encoder, log_odds
from daybreak.repeat.task import Task

_FOLDS = 4
_HALF_LIFE_STEPS = 3


def labelled(rows: pd.DataFrame, task: Task, end: int, fewest_days: int) -> pd.DataFrame:
    """The rows with `fewest_days` or more of their window before `end`, and `wait` hidden from `end` on."""
    seen = rows[rows["cut"] <= end - fewest_days]
    return seen.assign(wait=seen["wait"].where(seen["wait"] < np.minimum(end - seen["cut"], task.window_days)))


@dataclass(frozen=True, eq=False)
class Examples:
    features: Floats
    labels: Floats
    weights: Floats
    folds: Integers
    """A user is in one fold, at every cut-off."""

    @classmethod
    def of(cls, rows: pd.DataFrame, encoder: Encoder, task: Task, end: int) -> Self:
        """Recent buyers weigh more: tastes drift, and early in a log old customers pass for new ones."""
        age = (rows["first_day"].max() - rows["first_day"]).to_numpy(float)
        seen = np.minimum((end - rows["cut"]).to_numpy(float) / task.window_days, 1)
        weights = 0.5 ** (age / (_HALF_LIFE_STEPS * task.step))
        labels = rows["wait"].notna().to_numpy(float)
        return cls(encoder.encode(rows, seen), labels, weights, _folds(rows["user_id"], labels))

    def fit(self, learner: Learner, among: Flags | bool = True) -> Any:
        """Beyond its limit a learner gets a sample in proportion to weight."""
        weights = self.weights * among
        most = MOST_ROWS[learner.name]
        chances = np.minimum(weights * most / weights.sum(), 1)
        kept = np.random.default_rng(0).random(len(chances)) < chances
        weights = weights[kept] / chances[kept]
        return learner.fit(self.features[kept], self.labels[kept], weights / weights.mean())

    def fit_quickly(self, learner: Learner) -> tuple[Any, Floats]:
        """One fit, with Platt's scaling from the fold that it left out."""
        held = self.folds == 0
        member = self.fit(learner, ~held)
        return member, platt(log_odds((member,), self.features[held])[:, 0], self.labels[held], self.weights[held])

    def fit_fully(self, learners: Sequence[Learner]) -> tuple[tuple[Any, ...], Floats]:
        """Members fitted to every row, with Platt's scaling of their mean log-odds from each fold in turn."""
        odds = np.empty(len(self.labels))
        for fold in range(_FOLDS):
            held = self.folds == fold
            members = tuple(self.fit(learner, ~held) for learner in learners)
            odds[held] = log_odds(members, self.features[held]).mean(axis=1)
        slope, intercept = platt(odds, self.labels, self.weights)
        calibration = np.array([*[slope / len(learners)] * len(learners), intercept])
        return tuple(self.fit(learner) for learner in learners), calibration


def platt(odds: Floats, labels: Floats, weights: Floats | None = None) -> Floats:
    """The slope and intercept that turn scores into probabilities. Scores that mislead get no slope."""
    from sklearn.linear_model import LogisticRegression

    line = LogisticRegression(C=100).fit(odds[:, None], labels, sample_weight=weights)
    rate = np.average(labels, weights=weights)
    slope = float(line.coef_[0, 0])
    return np.array([slope, line.intercept_[0]] if slope > 0 else [0.0, np.log(rate / (1 - rate))])


def _folds(users: pd.Series, labels: Floats) -> Integers:
    """Users are dealt out in turn, repeaters first, so that every fold has some."""
    user_of = pd.factorize(users)[0]
    order = np.argsort(-np.bincount(user_of, labels) / np.bincount(user_of), kind="stable")
    return np.asarray(np.argsort(order)[user_of] % _FOLDS)
