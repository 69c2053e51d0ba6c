"""The kinds of model that are compared, and the few settings tried for each. The first of each is its default."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from daybreak.core.arrays import Floats
from daybreak.core.threads import one_thread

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
