"""The cohort model on a snapshot."""

from collections.abc import Callable
from functools import partial

import numpy as np

from daybreak.core.calendar import Calendar
from daybreak.core.cohorts import Cohorts
from daybreak.core.errors import InputError
from daybreak.core.forecast import Forecast
from daybreak.core.observed import Snapshot
from daybreak.core.rollup import narrow
from daybreak.core.segment import TOTAL, Segment
from daybreak.growth.model import COHORT_MODELS, outlook_by
from daybreak.growth.outlook import History, Outlook
from daybreak.growth.triangle import dau


def cohort_outlook(snapshot: Snapshot, calendar: Calendar, segment: Segment = TOTAL, horizon: int = 90) -> Outlook:
    """The DAU outlook and its parts. Where DAU's settings name a model, the parts are scaled to its forecast."""
    history = history_of(snapshot, calendar, segment)
    return outlook_by(snapshot.metrics["dau"].metric.model, history, horizon)


def history_of(snapshot: Snapshot, calendar: Calendar, segment: Segment = TOTAL) -> History:
    if not snapshot.activity or "dau" not in snapshot.metrics:
        raise InputError(
            snapshot.failures.get("dau", "There are no cohorts. Add [activity] or [cohorts] to the config.")
        )
    if segment not in snapshot.activity.cohorts:
        raise InputError(f"No cohorts are kept for {segment}. They are for each segment that a report or target names.")
    cohorts = snapshot.activity.cohorts[segment]
    reported = narrow(snapshot.metrics["dau"], segment).total.series().reindex(cohorts.days)
    return History(cohorts, np.nan_to_num(reported.to_numpy()), calendar, segment)


def dau_contenders(cohorts: Cohorts, calendar: Calendar, horizon: int) -> dict[str, Callable[[int], Forecast]]:
    """For `backtest`: each cohort model as a function from a number of leading days to its DAU forecast."""
    history = History(cohorts, dau(cohorts), calendar)

    def forecast_from(model: str, days: int) -> Forecast:
        return COHORT_MODELS[model](history.first(days), horizon).dau

    return {model: partial(forecast_from, model) for model in COHORT_MODELS}
