"""The cohort model on a snapshot, for reports, Slack, `growth` and `backtest`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from daybreak.core.calendar import Calendar
from daybreak.core.cohorts import Cohorts
from daybreak.core.errors import InputError
from daybreak.core.forecast import Forecast
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.panel import Panel
from daybreak.core.rollup import narrow
from daybreak.core.segment import TOTAL, Segment
from daybreak.growth.model import MODEL, forecast_cohorts, scaled_to
from daybreak.growth.outlook import History, Outlook
from daybreak.growth.textbook import TEXTBOOK, forecast_textbook
from daybreak.growth.triangle import dau

COHORT_MODELS = {MODEL: forecast_cohorts, TEXTBOOK: forecast_textbook}


def cohort_outlook(
    snapshot: Snapshot, calendar: Calendar, segment: Segment = TOTAL, horizon: int = 90, total: Forecast | None = None
) -> Outlook:
    """The DAU outlook and its parts. They are scaled to `total`, or to the forecast of the model that DAU names."""
    outlook = forecast_cohorts(history_of(snapshot, calendar, segment), horizon)
    if not total and (model := snapshot.metrics["dau"].metric.model) != "default":
        from daybreak.forecast.models import forecast_with

        history = outlook.history
        panel = Panel(history.cohorts.days, history.dau[None], (segment,))
        total = forecast_with(model, panel, horizon, calendar.for_metric("dau"))
    return scaled_to(outlook, total) if total else outlook


def history_of(snapshot: Snapshot, calendar: Calendar, segment: Segment = TOTAL) -> History:
    if not snapshot.activity or "dau" not in snapshot.metrics:
        raise InputError(
            snapshot.failures.get("dau", "There are no cohorts. Add [activity] or [cohorts] to the config.")
        )
    if segment not in snapshot.activity.cohorts:
        raise InputError(f"No cohorts are kept for {segment}. They are for each segment that a report or target names.")
    cohorts = snapshot.activity.cohorts[segment]
    reported = series_of(snapshot.metrics["dau"], segment).series().reindex(cohorts.days)
    return History(cohorts, np.nan_to_num(reported.to_numpy()), calendar, segment)


def series_of(observed: Observed, segment: Segment) -> Panel:
    """One segment's values, named `TOTAL`."""
    return narrow(observed, segment).total if segment else observed.total


def dau_contenders(cohorts: Cohorts, calendar: Calendar, horizon: int) -> dict[str, Callable[[int], Forecast]]:
    """For `backtest`: each cohort model as a function from a number of leading days to its DAU forecast."""
    history = History(cohorts, dau(cohorts), calendar)

    def forecast_from(model: str, days: int) -> Forecast:
        return COHORT_MODELS[model](history.first(days), horizon).dau

    return {model: partial(forecast_from, model) for model in COHORT_MODELS}
