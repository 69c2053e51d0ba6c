"""Keeps a model in a skops file, which holds data only. Loading one runs no code from it, unlike a pickle."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile

from daybreak.core.errors import InputError
from daybreak.repeat.features import Schema
from daybreak.repeat.model import Encoder, Model
from daybreak.repeat.task import Task

_TRUSTED = [
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
]
"""What the learners hold beyond the types that skops itself trusts."""


def dump_model(model: Model) -> bytes:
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
