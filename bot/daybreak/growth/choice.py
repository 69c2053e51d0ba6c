"""The outlook by a model's name."""

from dataclasses import replace

from daybreak.core.errors import InputError, suggest
from daybreak.core.panel import Panel
from daybreak.growth.model import MODEL, forecast_cohorts
from daybreak.growth.outlook import History, Outlook
from daybreak.growth.textbook import TEXTBOOK, forecast_textbook

COHORT_MODELS = {MODEL: forecast_cohorts, TEXTBOOK: forecast_textbook}


def outlook_by(model: str, history: History, horizon: int) -> Outlook:
    """For DAU, `default` is the cohort model. A named model forecasts the total, and the parts are scaled to it."""
    if model in ("default", *COHORT_MODELS):
        return COHORT_MODELS.get(model, forecast_cohorts)(history, horizon)
    if model.lower().startswith(MODEL):
        raise InputError(f"There is no model '{model}'. {suggest(model, COHORT_MODELS)}")
    from daybreak.forecast.models import forecast_with

    panel = Panel(history.cohorts.days, history.dau[None], (history.segment,))
    total = forecast_with(model, panel, horizon, history.calendar.for_metric("dau"))
    return replace(forecast_cohorts(history, horizon), dau=total, total_model=model)
