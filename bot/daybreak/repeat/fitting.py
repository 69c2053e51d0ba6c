"""Makes labels as they stood on some day, and fits and calibrates models on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.repeat.learners import LOGISTIC, MOST_ROWS, SEARCH, Learner
from daybreak.repeat.model import Encoder, calibrated, log_odds
from daybreak.repeat.task import Task

FOLDS = 4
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

    def fit_calibrated(self, learners: Sequence[Learner], folds: int = FOLDS) -> tuple[tuple[Any, ...], Floats]:
        """Members that each left out one of the first `folds`, and the calibration that those folds show.

        They are averaged and not refitted to every row, since a refit's scores would be on a scale of their own.
        """
        members: list[Any] = []
        odds, held = np.empty(len(self.labels)), self.folds < folds
        for fold in range(folds):
            own = self.folds == fold
            members += (fitted := tuple(self.fit(learner, ~own) for learner in learners))
            odds[own] = log_odds(fitted, self.features[own]).mean(axis=1)
        slope, intercept = platt(odds[held], self.labels[held], self.weights[held])
        return tuple(members), np.array([*[slope / len(members)] * len(members), intercept])

    def fit_for(
        self, learners: Sequence[Learner], buyers: Floats, folds: int = FOLDS
    ) -> tuple[tuple[Any, ...], Floats]:
        """A calibrated model for scoring `buyers`, whose overall rate always comes from logistic regression.

        Trees cannot carry a trend forward, and they take the low rates of part-seen windows for a decline.
        """
        members, calibration = self.fit_calibrated(learners, folds)
        if [learner.name for learner in learners] == [LOGISTIC]:
            return members, calibration
        linear, line = self.fit_calibrated([Learner(LOGISTIC, SEARCH[LOGISTIC][0])], folds)
        rate = float(calibrated(log_odds(linear, buyers), line).mean())
        return members, levelled(calibration, log_odds(members, buyers), rate)


def platt(odds: Floats, labels: Floats, weights: Floats | None = None) -> Floats:
    """The slope and intercept that turn scores into probabilities. Scores that mislead get no slope."""
    from sklearn.linear_model import LogisticRegression

    centre, scale = odds.mean(), odds.std() or 1.0
    terms = (odds[:, None] - centre) / scale
    line = LogisticRegression(C=100).fit(terms, labels, sample_weight=weights)
    slope = max(float(line.coef_[0, 0]), 0) / scale
    return np.array([slope, line.intercept_[0] - slope * centre])


def levelled(calibration: Floats, odds: Floats, rate: float) -> Floats:
    """Moves the intercept until the mean probability of some buyers is `rate`."""
    from scipy.optimize import brentq

    def moved(shift: float) -> Floats:
        return np.append(calibration[:-1], calibration[-1] + shift)

    return moved(brentq(lambda shift: calibrated(odds, moved(shift)).mean() - rate, -50, 50))


def _folds(users: pd.Series, labels: Floats) -> Integers:
    """Users are dealt out in turn, repeaters first, so that every fold has some."""
    user_of = pd.factorize(users)[0]
    order = np.argsort(-np.bincount(user_of, labels) / np.bincount(user_of), kind="stable")
    return np.asarray(np.argsort(order)[user_of] % FOLDS)
