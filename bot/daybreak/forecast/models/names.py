"""The models' names. A model's library is imported only when it is used."""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from daybreak.core.errors import InputError, suggest
from daybreak.forecast.models.problem import Fit, Problem

DEFAULT, CHRONOS = "default", "chronos"
_FITTERS = {
    "seasonal-naive": "naive.seasonal_naive",
    "moving-average": "naive.moving_average",
    "simple-smoothing": "smoothing.simple",
    "double-smoothing": "smoothing.double",
    "holt-winters": "smoothing.holt_winters",
    "arma": "arima.arma",
    "sarima": "arima.sarima",
    "prophet-style": "regression.prophet_style",
    "linear": "learners.linear",
    "ridge": "learners.ridge",
    "lasso": "learners.lasso",
    "boosted": "learners.boosted",
}
MODELS = (DEFAULT, *_FITTERS, CHRONOS)
_ORDERS = re.compile(r"sarima\((\d),([012]),(\d)\)(?:\(([012]),([01]),([012]),([2-9]|[1-5]\d)\))?")


def check_model(name: str) -> None:
    """Accept a name in `MODELS`, `sarima(p,d,q)(P,D,Q,s)` or `chronos:FOLDER`, if that model can run here."""
    if is_chronos(name):
        if not Path(chronos_folder(name)).is_dir():
            raise InputError(f"The model {name} names no folder. Give the folder that holds Chronos-2's config.json.")
        if not find_spec("chronos"):
            raise InputError("The model chronos needs an extra. Install it with: pip install 'daybreak[chronos]'")
    elif name.startswith("sarima("):
        if not _ORDERS.fullmatch(name):
            raise InputError(f"Write '{name}' like sarima(2,1,3)(1,1,1,24): no spaces, and a season below 60.")
    elif name not in MODELS:
        raise InputError(f"There is no model '{name}'. {suggest(name, MODELS)}")


def is_chronos(name: str) -> bool:
    return name.partition(":")[0] == CHRONOS


def chronos_folder(name: str) -> str:
    return name.partition(":")[2]


def fitter(name: str) -> Callable[[Problem], Fit]:
    if given := _ORDERS.fullmatch(name):
        from daybreak.forecast.models.arima import Orders, with_orders

        return partial(with_orders, orders=Orders(*(int(order or 0) for order in given.groups())))
    module, function = _FITTERS[name].split(".")
    found: Callable[[Problem], Fit] = getattr(import_module(f"{__package__}.{module}"), function)
    return found
