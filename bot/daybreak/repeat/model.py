"""A trained model: how it encodes features, its members, and their calibration."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.threads import one_thread
from daybreak.repeat.features import Schema
from daybreak.repeat.task import Task

NOT_FEATURES = ("cut", "user_id", "merchant", "first_day", "wait")
_VALUES_PER_CATEGORY = 20
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class Encoder:
    """Numbers become standardised logarithms, and each common value of a category becomes a column of its own."""

    numbers: tuple[str, ...]
    centres: Floats
    scales: Floats
    categories: dict[str, tuple[str, ...]]
    """Unknown is the empty text, a value like any other."""

    @classmethod
    def fit(cls, rows: pd.DataFrame, schema: Schema) -> Self:
        names = np.array([name for name in rows if name not in (*NOT_FEATURES, *schema.categories)])
        logs = _logs(rows[names])
        varies = np.ptp(logs, axis=0) > 0
        common = {
            name: rows[name].value_counts().sort_index().nlargest(_VALUES_PER_CATEGORY) for name in schema.categories
        }
        categories = {name: tuple(counts.index) for name, counts in common.items()}
        return cls(tuple(names[varies].tolist()), logs.mean(axis=0)[varies], logs.std(axis=0)[varies], categories)

    def encode(self, rows: pd.DataFrame, share_of_window: Floats | float = 1.0) -> Floats:
        """The last column says how much of the window a label covers, so that a part-seen one can be learnt from."""
        numbers = (_logs(rows[list(self.numbers)]) - self.centres) / self.scales
        flags = [2.0 * (rows[name] == value).to_numpy() for name, values in self.categories.items() for value in values]
        # Scaled up so that a penalty on large coefficients leaves it alone.
        seen = np.broadcast_to(10 * np.log(share_of_window), len(rows))
        return np.column_stack([numbers, *flags, seen])


@dataclass(frozen=True, eq=False)
class Model:
    task: Task
    schema: Schema
    trained_on: date
    """The last day of the rows that it learnt from."""
    encoder: Encoder
    members: tuple[Any, ...]
    """Fitted scikit-learn classifiers."""
    calibration: Floats
    """A weight for each member's log-odds, then the intercept."""

    def probabilities(self, rows: pd.DataFrame) -> Floats:
        parts = (rows.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
        odds = np.concatenate([log_odds(self.members, self.encoder.encode(part)) for part in parts])
        return calibrated(odds, self.calibration)


def log_odds(members: tuple[Any, ...], features: Floats) -> Floats:
    """(rows, members)"""
    with one_thread("sklearn.ensemble"):
        chances = np.clip([member.predict_proba(features)[:, 1] for member in members], 1e-3, 1 - 1e-3).T
    return np.asarray(np.log(chances / (1 - chances)))


def calibrated(odds: Floats, calibration: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-(odds @ calibration[:-1] + calibration[-1]))))


def _logs(numbers: pd.DataFrame) -> Floats:
    values = np.nan_to_num(numbers.to_numpy(dtype=float, na_value=np.nan), posinf=0, neginf=0)
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)))
