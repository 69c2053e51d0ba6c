"""The learners, the examples that they learn from, and their calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.threads import one_thread
from daybreak.repeat.model import Encoder, calibrated, log_odds
from daybreak.repeat.task import Task

LOGISTIC = "logistic"
SEARCH: dict[str, tuple[dict[str, float], ...]] = {
    LOGISTIC: ({"C": 0.006}, {"C": 0.0006}, {"C": 0.06}),
    "tree": ({"max_depth": 4}, {"max_depth": 7}),
    "forest": ({"min_samples_leaf": 40}, {"min_samples_leaf": 10}),
    "adaboost": ({"learning_rate": 0.5},),
    "boosting": ({"max_depth": 2}, {"max_depth": 5}),
}
MOST_ROWS = {LOGISTIC: 60_000, "tree": 20_000, "forest": 20_000, "adaboost": 10_000, "boosting": 60_000}
"""Training rows are sampled down to these, which bounds the search's time whatever the size of the log."""


@dataclass(frozen=True)
class Learner:
    name: str
    settings: Mapping[str, float]

    def fit(self, features: Floats, labels: Floats, weights: Floats) -> Any:
        """Rare repeaters are not resampled or upweighted: that adds nothing to a ranking and spoils probabilities."""
        estimator = self._estimator()
        with one_thread("sklearn.ensemble"):
            return estimator.fit(features, labels, sample_weight=weights)

    def _estimator(self) -> Any:
        from sklearn import ensemble, linear_model, tree

        common = {"random_state": 0, **self.settings}
        match self.name:
            case "tree":
                return tree.DecisionTreeClassifier(min_samples_leaf=50, **common)
            case "forest":
                return ensemble.RandomForestClassifier(80, max_samples=0.4, max_depth=14, **common)
            case "adaboost":
                return ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2, max_features=0.3), **common)
            case "boosting":
                return ensemble.HistGradientBoostingClassifier(
                    learning_rate=0.07,
                    min_samples_leaf=60,
                    max_features=0.3,
                    max_bins=32,
                    early_stopping=False,
                    **common,
                )
        return linear_model.LogisticRegression(max_iter=500, **common)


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
