"""What each group of repeat-buyer features is worth: the change in AUC when it is left out of training.

    python benchmarks/ablation_repeat.py LOG [LOG ...]

On each log, the default logistic regression predicts a 90-day window from three origins, 30 days apart.
"""

import sys
from datetime import date
from pathlib import Path

import pandas as pd

from daybreak.analyses.repeat.log import open_buyer_log
from daybreak.config.repeat import RepeatSettings
from daybreak.config.settings import Settings
from daybreak.repeat.card import auc, feature_groups
from daybreak.repeat.fitting import LOGISTIC, Examples, Learner, labelled
from daybreak.repeat.model import Encoder, log_odds
from daybreak.repeat.task import Task, plan_training
from daybreak.repeat.tuning import SEARCH

TASK, DAYS_BACK = Task(window_days=90, new_days=60), (0, 30, 60)


def measure(file):
    """A row for each origin: the AUC with every feature, and its change without each group."""
    with open_buyer_log(RepeatSettings(file=file), Settings(), date(2200, 1, 1), None, None) as log:
        plans = [plan_training(TASK, log.first_day, log.end - days) for days in DAYS_BACK]
        rows = log.features(TASK, sorted({cut for plan in plans for cut in plan.cuts if cut <= plan.test_cut}))
    for plan in plans:
        own = rows[rows["cut"].isin(plan.cuts)]
        earlier = labelled(own, TASK, plan.test_cut, TASK.window_days // 2)
        test = labelled(own[own["cut"] == plan.test_cut], TASK, plan.end, TASK.window_days)
        encoder = Encoder.fit(earlier, log.schema)
        scores = {}
        for group, features in {"all": [], **feature_groups(encoder, log.schema)}.items():
            # A feature that is the same for every buyer is dropped by the encoder.
            training = earlier.assign(**dict.fromkeys(features, 0))
            encoder = Encoder.fit(training, log.schema)
            fit = Examples.of(training, encoder, TASK, plan.test_cut).fit(Learner(LOGISTIC, SEARCH[LOGISTIC][0]))
            scores[group] = auc(log_odds((fit,), encoder.encode(test))[:, 0], test["wait"].notna().to_numpy(float))
        yield {group: score - scores["all"] for group, score in scores.items()} | {"all": scores["all"]}


if __name__ == "__main__":
    table = pd.DataFrame({file.stem: pd.DataFrame(measure(file)).mean() for file in map(Path, sys.argv[1:])})
    print(table.assign(mean=table.mean(axis=1)).sort_values("mean").round(4).to_string())
