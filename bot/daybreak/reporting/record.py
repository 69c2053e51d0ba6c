"""How Daybreak's own next-day forecasts turned out."""

from datetime import datetime, timedelta

import pandas as pd

from daybreak.brief.figures import Accuracy

WINDOW = timedelta(days=90)
_ENOUGH_DAYS = 28


def accuracy(
    metric: str, actuals: pd.Series, issued: pd.DataFrame, replayed: pd.DataFrame, end: datetime
) -> Accuracy | None:
    """Score the forecasts as `issued` before `end` or, until there are enough of them, the `replayed` ones."""
    actuals = actuals[actuals.index < end]
    recent = pd.DataFrame({"value": actuals, "last_week": actuals.shift(freq=timedelta(weeks=1))})
    recent = recent[recent.index >= end - WINDOW]
    for source, forecasts in (("issued", issued), ("backtest", replayed)):
        rows = recent.join(forecasts, how="inner").dropna(subset=["value", "forecast"])
        if len(rows) and (days := rows.index.normalize().nunique()) >= _ENOUGH_DAYS and rows["value"].any():
            return Accuracy.model_validate({"metric": metric, "source": source, "days": days, **_scores(rows)})
    return None


def _scores(rows: pd.DataFrame) -> dict[str, float | None]:
    errors = (rows["value"] - rows["forecast"]).abs()
    naive_errors = (rows["value"] - rows["last_week"]).abs().dropna()
    return {
        "error": errors.sum() / rows["value"].abs().sum(),
        "inside_80": rows["value"].between(rows["lo_80"], rows["hi_80"]).mean(),
        "inside_95": rows["value"].between(rows["lo_95"], rows["hi_95"]).mean(),
        "gain": 1 - errors[naive_errors.index].sum() / naive_errors.sum() if naive_errors.any() else None,
    }
