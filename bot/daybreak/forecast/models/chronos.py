"""Amazon's pretrained Chronos-2, told of holidays and events, which `run` averages with the default engine."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.core.errors import DaybreakError
from daybreak.forecast import tuning
from daybreak.forecast.models.features import special_days
from daybreak.forecast.models.problem import Problem

HUB_NAME = "amazon/chronos-2"
_QUANTILES = [0.5, 0.1, 0.9, 0.025, 0.975]
_BATCH = 32


def chronos_bands(problems: Sequence[Problem], location: str) -> Floats:
    """(problems, 5, horizon), by Chronos-2 alone. The problems share their horizon and calendar."""
    pipeline = _load(location)
    quantiles, _ = pipeline.predict_quantiles(
        [_inputs(problem) for problem in problems],
        prediction_length=problems[0].horizon,
        quantile_levels=_QUANTILES,
        context_length=tuning.CHRONOS_CONTEXT,
        batch_size=_BATCH,
    )
    # Each quantile is predicted by itself, so they can cross.
    ordered = np.sort([series[0].numpy().T for series in quantiles], axis=1).astype(float)
    return np.asarray(ordered[:, np.argsort(np.argsort(_QUANTILES))])


def _inputs(problem: Problem) -> dict[str, Any]:
    special, size = special_days(problem), len(problem.values)
    flags = {
        kind: np.array(special.filter(regex=f"^{kind}:").sum(axis=1), float)
        for kind, given in (("holiday", problem.calendar.country), ("event", problem.calendar.events))
        if given
    }
    return {
        "target": np.array(problem.values),
        "past_covariates": {kind: flag[:size] for kind, flag in flags.items()},
        "future_covariates": {kind: flag[size:] for kind, flag in flags.items()},
    }


@cache
def _load(location: str) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from chronos import Chronos2Pipeline

    try:
        return Chronos2Pipeline.from_pretrained(location, device_map="cpu")
    except (OSError, ValueError) as error:
        raise DaybreakError(
            f"Chronos-2 could not be loaded from {location}: {error}\n"
            "With no access to Hugging Face, download it to a folder and use the model chronos:FOLDER."
        ) from None
