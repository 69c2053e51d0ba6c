"""How Daybreak's own next-day forecasts turned out."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from daybreak.brief.figures import Accuracy
from daybreak.core.arrays import Floats
from daybreak.core.forecast import COLUMNS

WINDOW = timedelta(days=90)
_ENOUGH_DAYS = 28


def accuracy(
    metric: str, actuals: pd.Series, issued: pd.DataFrame, replayed: pd.DataFrame, end: datetime
) -> Accuracy | None:
    """Score the forecasts as `issued` before `end` or, until there are enough of them, the `replayed` ones."""
    recent = actuals.iloc[slice(*actuals.index.searchsorted([end - WINDOW, end]))]
    values, last_week = recent.to_numpy(), actuals.reindex(recent.index - timedelta(weeks=1)).to_numpy()
    for source, forecasts in (("issued", issued), ("backtest", replayed)):
        if len(forecasts) < _ENOUGH_DAYS:
            continue
        bands = forecasts.reindex(index=recent.index, columns=COLUMNS).to_numpy(float).T
        has = ~np.isnan(values - bands[0])
        if (days := recent.index[has].normalize().nunique()) >= _ENOUGH_DAYS and values[has].any():
            scores = _scores(values[has], last_week[has], bands[:, has])
            return Accuracy.model_validate({"metric": metric, "source": source, "days": days, **scores})
    return None


def _scores(values: Floats, last_week: Floats, bands: Floats) -> dict[str, float | None]:
    expected, lo_80, hi_80, lo_95, hi_95 = bands
    errors, naive_errors = np.abs(values - expected), np.abs(values - last_week)
    naive_error = np.nansum(naive_errors)
    return {
        "error": errors.sum() / np.abs(values).sum(),
        "inside_80": np.mean((lo_80 <= values) & (values <= hi_80)),
        "inside_95": np.mean((lo_95 <= values) & (values <= hi_95)),
        "gain": 1 - errors[~np.isnan(naive_errors)].sum() / naive_error if naive_error else None,
    }
