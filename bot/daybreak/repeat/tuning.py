"""The repeat-buyer model's tuned numbers, each with its unit. Features' own windows and priors stand in their SQL."""

from typing import Any

# Cut-offs and labels
LEAD_IN_DAYS = 28  # days that a log needs before the first window, to find first-time buyers
CUTS_PER_WINDOW = 6  # cut-offs in one window's length, though never less than a week apart
EARLIER_CUTS = 12  # cut-offs, at most, before the test's
TRAINING_BUYERS = 10_000  # buyers for each past cut-off; more are thinned evenly
HALF_LIFE_CUTS = 3  # cut-offs after which a buyer has half the weight in training
FEWEST_IN_ALL = 30  # buyers who came back, and buyers who did not, that a log must hold
FEWEST_IN_TEST = 5  # buyers of each kind on each side of the test's cut-off

# Features
PANEL_USERS = 30_000  # users sampled to show which merchants share customers
FAVOURITE_MERCHANTS = 5  # merchants that count as a user's usual ones
VALUES_PER_CATEGORY = 20  # values of a segment or attribute that get a column each

# Learners, by scikit-learn's parameters. The first setting of each is its default.
SEARCH: dict[str, tuple[dict[str, float], ...]] = {
    "logistic": ({"C": 0.006}, {"C": 0.0006}, {"C": 0.06}),
    "tree": ({"max_depth": 4}, {"max_depth": 7}),
    "forest": ({"min_samples_leaf": 40}, {"min_samples_leaf": 10}),
    "adaboost": ({"learning_rate": 0.5},),
    "boosting": ({"max_depth": 2}, {"max_depth": 5}),
}
FIXED: dict[str, dict[str, Any]] = {
    "logistic": {"max_iter": 500},
    "tree": {"min_samples_leaf": 50},
    "forest": {"n_estimators": 80, "max_samples": 0.4, "max_depth": 14},
    "boosting": {"learning_rate": 0.07, "min_samples_leaf": 60, "max_features": 0.3, "max_bins": 32},
}
ADABOOST_TREE = {"max_depth": 2, "max_features": 0.3}
MOST_ROWS = {"logistic": 60_000, "tree": 20_000, "forest": 20_000, "adaboost": 10_000, "boosting": 60_000}  # rows
FOLDS = 4  # groups of users; the final model averages fits that each leave one out
CLEAR_GAIN = 2.0  # standard errors of log loss by which a model must beat the simpler default
RATE_SAMPLE = 20_000  # buyers on whom the overall repeat rate is set

# The card and the reports
TOP_SHARE = 0.1  # share of buyers, best first, for which precision and recall are given
SHUFFLES = 3  # permutations of each feature group
LEAST_IMPORTANCE = 0.001  # AUC: a group that loses less when shuffled is not shown
FEWEST_IN_GROUP = 20  # buyers: a smaller group's rate is noise, and comes close to describing a person
