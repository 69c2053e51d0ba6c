"""A trained model: how it encodes features, its members, their calibration, and its file."""

from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any, Self
from zipfile import ZIP_DEFLATED, BadZipFile

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.errors import InputError
from daybreak.core.threads import one_thread
from daybreak.repeat import tuning
from daybreak.repeat.features import Schema
from daybreak.repeat.task import Task

NOT_FEATURES = ("cut", "user_id", "merchant", "first_day", "wait")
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
        counts = {name: rows[name].value_counts().sort_index() for name in schema.categories}
        categories = {name: tuple(each.nlargest(tuning.VALUES_PER_CATEGORY).index) for name, each in counts.items()}
        return cls(tuple(names[varies].tolist()), logs.mean(axis=0)[varies], logs.std(axis=0)[varies], categories)

    def encode(self, rows: pd.DataFrame, share_of_window: Floats | float = 1.0) -> Floats:
        """The last column is the share of the window that has passed, so that unfinished windows can be learnt from."""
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


_TRUSTED = [
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
]
"""What the learners hold beyond the types that skops itself trusts."""


def dump_model(model: Model) -> bytes:
    """A skops file, which unlike a pickle runs no code when loaded. Our own classes go in as plain dicts."""
    import sklearn
    from skops import io

    parts = {name: asdict(getattr(model, name)) for name in ("task", "schema", "encoder")}
    fitted = {"members": model.members, "calibration": model.calibration, "sklearn": sklearn.__version__}
    return bytes(io.dumps(parts | fitted | {"trained_on": model.trained_on.isoformat()}, compression=ZIP_DEFLATED))


def load_model(file: Path) -> Model:
    import sklearn
    from skops import io

    try:
        parts = io.load(file, trusted=_TRUSTED)
        if parts["sklearn"] != sklearn.__version__:
            raise InputError(f"{file} was made with scikit-learn {parts['sklearn']}, not this one. Train it again.")
        return Model(
            Task(**parts["task"]),
            Schema(**parts["schema"]),
            date.fromisoformat(parts["trained_on"]),
            Encoder(**parts["encoder"]),
            parts["members"],
            parts["calibration"],
        )
    except (OSError, BadZipFile, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is not a model that Daybreak saved: {str(error).splitlines()[0]}") from None
