"""Compares the learners forward in time, then trains the chosen one on everything."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.errors import TooLittleHistory
from daybreak.repeat import card, tuning
from daybreak.repeat.card import importances
from daybreak.repeat.features import Schema
from daybreak.repeat.fitting import LOGISTIC, Examples, Learner, labelled, platt
from daybreak.repeat.model import Encoder, Model, calibrated, log_odds
from daybreak.repeat.task import TrainingPlan

BLEND = "blend"


@dataclass(frozen=True, eq=False)
class _Trial:
    name: str
    learners: tuple[Learner, ...]
    members: tuple[Any, ...]
    calibration: Floats
    scores: Floats
    losses: Floats
    """Each test buyer's log loss, after recalibration, so that it is the ranking that is judged."""
    seconds: float

    def beats(self, other: "_Trial") -> bool:
        """Whether its log loss is clearly lower, by a paired test over the test's buyers."""
        gains = other.losses - self.losses
        return bool(gains.mean() > tuning.CLEAR_GAIN * gains.std() / np.sqrt(len(gains)))


def train(rows: pd.DataFrame, schema: Schema, plan: TrainingPlan, wanted: str | None) -> tuple[Model, card.Card]:
    """`rows` hold the plan's cut-offs and the one to score. `wanted` names a learner to use whatever the test says."""
    task, half = plan.task, (plan.test_days + 1) // 2
    # On a short log the test's window is shorter than the task's, and the tested models learn that shorter one.
    tested = replace(task, window_days=plan.test_days)
    known, earlier = labelled(rows, task, plan.end, half), labelled(rows, tested, plan.test_cut, half)
    test = known[known["cut"] == plan.test_cut]
    _check_counts(known, schema, tuning.FEWEST_IN_ALL, "in the log's history")
    fewest = tuning.FEWEST_IN_TEST
    _check_counts(earlier, schema, fewest, f"to learn from before the last {plan.test_days} days, which are the test")
    _check_counts(test, schema, fewest, f"to test on, of those who were new {plan.test_days} days before the end")

    encoder, labels = Encoder.fit(earlier, schema), test["wait"].notna().to_numpy(float)
    examples = Examples.of(earlier, encoder, tested, plan.test_cut)
    trials = _search(examples, encoder.encode(test), labels)
    chosen = trials[wanted] if wanted else _simplest_best(list(trials.values()))
    tested_model = Model(tested, schema, _day_before(plan.test_cut), encoder, chosen.members, chosen.calibration)
    report = _card(tested_model, list(trials.values()), chosen, test, labels)

    encoder = Encoder.fit(known, schema)
    newest = rows[rows["cut"] == rows["cut"].max()]
    buyers = encoder.encode(newest.iloc[:: len(newest) // tuning.RATE_SAMPLE + 1])
    fitted = Examples.of(known, encoder, task, plan.end).fit_for(chosen.learners, buyers)
    return Model(task, schema, _day_before(plan.end), encoder, *fitted), report


def _day_before(cut: int) -> date:
    return date(1970, 1, 1) + timedelta(days=cut - 1)


def _check_counts(rows: pd.DataFrame, schema: Schema, fewest: int, where: str) -> None:
    came_back = rows["wait"].notna().groupby([rows[key] for key in schema.keys]).any()
    if min(came_back.sum(), (~came_back).sum()) < fewest:
        raise TooLittleHistory(
            f"There are too few first-time buyers {where}: {came_back.sum():,} came back and {(~came_back).sum():,} "
            f"did not, and at least {fewest} of each are needed. Use a longer log, or change the window."
        )


def _search(examples: Examples, features: Floats, labels: Floats) -> dict[str, _Trial]:
    """The best setting of each learner, and the blend of logistic regression with the best of the others."""

    def judged(
        name: str, learners: tuple[Learner, ...], members: tuple[Any, ...], line: Floats, seconds: float
    ) -> _Trial:
        odds = log_odds(members, features) @ line[:-1] + line[-1]
        chances = calibrated(odds[:, None], platt(odds, labels))
        losses = -np.log(np.where(labels, chances, 1 - chances) + 1e-12)
        return _Trial(name, learners, members, line, 1 / (1 + np.exp(-odds)), losses, seconds)

    def tried(learner: Learner) -> _Trial:
        started = perf_counter()
        members, line = examples.fit_for([learner], features, folds=1)
        return judged(learner.name, (learner,), members, line, perf_counter() - started)

    tries = {name: [tried(Learner(name, each)) for each in grid] for name, grid in tuning.SEARCH.items()}
    trials = {name: _simplest_best(each) for name, each in tries.items()}
    # AdaBoost's raw scores are not on the scale of log-odds, and a lone tree adds nothing to a forest.
    one, other = trials[LOGISTIC], min(trials["forest"], trials["boosting"], key=lambda trial: trial.losses.mean())
    line = np.array([one.calibration[0], other.calibration[0], one.calibration[1] + other.calibration[1]]) / 2
    blend = judged(BLEND, one.learners + other.learners, one.members + other.members, line, one.seconds + other.seconds)
    return trials | {BLEND: blend}


def _simplest_best(trials: list[_Trial]) -> _Trial:
    """The first and simplest trial, unless others clearly beat it, and then the best of those."""
    return min((trial for trial in trials if trial.beats(trials[0])), key=lambda t: t.losses.mean(), default=trials[0])


def _card(model: Model, trials: list[_Trial], chosen: _Trial, test: pd.DataFrame, labels: Floats) -> card.Card:
    entries = {
        trial: card.LeaderboardRow(trial.name, _settings(trial), card.quality(trial.scores, labels), trial.seconds)
        for trial in trials
    }
    one_day = (test["buyer_buy_days"] <= 1).to_numpy()
    return card.Card(
        model.trained_on,
        model.task.window_days,
        tuple(sorted(entries.values(), key=lambda entry: -(entry.quality.auc or 0))),
        entries[chosen],
        card.quality(chosen.scores[one_day], labels[one_day]) if one_day.any() else None,
        card.curves(chosen.scores, labels),
        card.calibration(chosen.scores, labels),
        importances(model, test, labels),
    )


def _settings(trial: _Trial) -> str:
    if len(trial.learners) > 1:
        return " + ".join(learner.name for learner in trial.learners)
    return ", ".join(f"{name}={value:g}" for name, value in trial.learners[0].settings.items())
