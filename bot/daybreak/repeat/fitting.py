"""The learners, the examples that they learn from, and their calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.threads import one_thread
from daybreak.repeat import tuning
from daybreak.repeat.model import Encoder, calibrated, log_odds
from daybreak.repeat.task import Task

LOGISTIC = "logistic"


@dataclass(frozen=True)
class Learner:
    name: str
    settings: Mapping[str, float]

    def fit(self, features: Floats, labels: Floats, weights: Floats) -> Any:
        """Rare repeaters are not resampled or upweighted: that adds nothing to a ranking and spoils probabilities."""
        from sklearn import ensemble, linear_model, tree

        kinds = {
            LOGISTIC: linear_model.LogisticRegression,
            "tree": tree.DecisionTreeClassifier,
            "forest": ensemble.RandomForestClassifier,
            "adaboost": partial(ensemble.AdaBoostClassifier, tree.DecisionTreeClassifier(**tuning.ADABOOST_TREE)),
            "boosting": partial(ensemble.HistGradientBoostingClassifier, early_stopping=False),
        }
        estimator = kinds[self.name](random_state=0, **tuning.FIXED.get(self.name, {}), **self.settings)
        with one_thread("sklearn.ensemble"):
            return estimator.fit(features, labels, sample_weight=weights)


def labelled(rows: pd.DataFrame, task: Task, end: int, fewest_days: int) -> pd.DataFrame:
    """Labels as known on day `end`, for the rows that have at least `fewest_days` of their window behind them."""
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
        """Recent buyers weigh more: tastes drift, and a log's earliest first-time buyers are often not new."""
        age = (rows["first_day"].max() - rows["first_day"]).to_numpy(float)
        seen = np.minimum((end - rows["cut"]).to_numpy(float) / task.window_days, 1)
        weights = 0.5 ** (age / (tuning.HALF_LIFE_CUTS * task.step))
        labels = rows["wait"].notna().to_numpy(float)
        return cls(encoder.encode(rows, seen), labels, weights, _folds(rows["user_id"], labels))

    def fit(self, learner: Learner, among: Flags | bool = True) -> Any:
        """Fits the rows `among`. Past the learner's `MOST_ROWS`, they are sampled in proportion to weight."""
        weights = self.weights * among
        most = tuning.MOST_ROWS[learner.name]
        chances = np.minimum(weights * most / weights.sum(), 1)
        kept = np.random.default_rng(0).random(len(chances)) < chances
        weights = weights[kept] / chances[kept]
        return learner.fit(self.features[kept], self.labels[kept], weights / weights.mean())

    def fit_calibrated(self, learners: Sequence[Learner], folds: int = tuning.FOLDS) -> tuple[tuple[Any, ...], Floats]:
        """Fits that each leave out one of the first `folds`, and a calibration learnt on the rows left out.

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
        self, learners: Sequence[Learner], buyers: Floats, folds: int = tuning.FOLDS
    ) -> tuple[tuple[Any, ...], Floats]:
        """A calibrated model for scoring `buyers`, whose overall rate always comes from logistic regression.

        Trees cannot carry a trend forward, and they mistake the low rates of unfinished windows for a decline.
        """
        members, calibration = self.fit_calibrated(learners, folds)
        if [learner.name for learner in learners] == [LOGISTIC]:
            return members, calibration
        linear, line = self.fit_calibrated([Learner(LOGISTIC, tuning.SEARCH[LOGISTIC][0])], folds)
        rate = float(calibrated(log_odds(linear, buyers), line).mean())
        return members, with_mean_rate(calibration, log_odds(members, buyers), rate)


def platt(odds: Floats, labels: Floats, weights: Floats | None = None) -> Floats:
    """Platt scaling (Platt 1999): the slope, at least 0, and the intercept that turn scores into log-odds."""
    from sklearn.linear_model import LogisticRegression

    centre, scale = odds.mean(), odds.std() or 1.0
    terms = (odds[:, None] - centre) / scale
    line = LogisticRegression(C=100).fit(terms, labels, sample_weight=weights)
    slope = max(float(line.coef_[0, 0]), 0) / scale
    return np.array([slope, line.intercept_[0] - slope * centre])


def with_mean_rate(calibration: Floats, odds: Floats, rate: float) -> Floats:
    """Moves the intercept until the mean probability of some buyers is `rate`."""
    from scipy.optimize import brentq

    def moved(shift: float) -> Floats:
        return np.append(calibration[:-1], calibration[-1] + shift)

    return moved(brentq(lambda shift: calibrated(odds, moved(shift)).mean() - rate, -50, 50))


def _folds(users: pd.Series, labels: Floats) -> Integers:
    """Stratified by label and grouped by user, so that every fold has repeaters and no user is in two."""
    user_of = pd.factorize(users)[0]
    order = np.argsort(-np.bincount(user_of, labels) / np.bincount(user_of), kind="stable")
    return np.asarray(np.argsort(order)[user_of] % tuning.FOLDS)
