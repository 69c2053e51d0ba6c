"""The forecasters and detectors that `accuracy.py` scores. Each library is imported only when its peer runs."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from daybreak import api
from daybreak.core.period import Grain

QUANTILES = {"forecast": 0.5, "lo_80": 0.1, "hi_80": 0.9, "lo_95": 0.025, "hi_95": 0.975}
_SEASONS = {"hour": 24, "day": 7, "week": 52, "month": 12, "quarter": 4}
_WEEK = {"hour": 168, "day": 7}
_PROPHET_REFITS = {"hour": 336, "day": 7}


@dataclass(frozen=True, eq=False)
class Series:
    values: pd.Series
    """On a regular grid of dates. A missing date is NaN."""
    grain: Grain
    country: str | None
    drivers: pd.DataFrame
    """A column for each driver. To forecast, it reaches past `values`."""

    @property
    def season(self) -> int:
        """1, for none, until the series has two whole seasons."""
        return _SEASONS[self.grain] if len(self.values) >= 2 * _SEASONS[self.grain] else 1

    def filled(self) -> np.ndarray:
        """For models that cannot skip a date: a missing one repeats the season before, or else is interpolated."""
        places = np.arange(len(self.values)) % self.season
        return self.values.groupby(places).ffill().interpolate(limit_direction="both").to_numpy(copy=True)

    def rows(self) -> pd.DataFrame:
        """As a user's file would have them."""
        rows = self.drivers.assign(value=self.values).rename_axis("date")
        return rows.dropna(how="all").reset_index()

    def reading(self) -> dict[str, Any]:
        return {"country": self.country, "drivers": list(self.drivers)}


Forecaster = Callable[[Series, pd.DatetimeIndex], pd.DataFrame]
"""From a history and the dates after it to a table of `QUANTILES` by date."""
Detector = Callable[[Series, int], pd.Series]
"""From a series and the place of the first date to judge, to each date's score, which uses no later date."""


def daybreak(history: Series, dates: pd.DatetimeIndex, model: str | None = None) -> pd.DataFrame:
    ahead = api.forecast(history.rows(), horizon=len(dates), model=model, **history.reading())
    return ahead.set_index("date")[list(QUANTILES)].reindex(dates)


def seasonal_naive(history: Series, dates: pd.DatetimeIndex) -> pd.DataFrame:
    """Repeats the last season. The bands are those of a random walk from season to season."""
    values, season = history.filled(), history.season
    seasons_ahead = np.arange(len(dates)) // season + 1
    deviation = np.sqrt(np.mean((values[season:] - values[:-season]) ** 2) * seasons_ahead)
    repeated = np.resize(values[-season:], len(dates))
    return pd.DataFrame({name: repeated + NormalDist().inv_cdf(q) * deviation for name, q in QUANTILES.items()}, dates)


def statsforecast(model: str, history: Series, dates: pd.DatetimeIndex) -> pd.DataFrame:
    from statsforecast import models

    season = history.season
    if season == 1 and model == "MSTL":  # With no season to take out, MSTL is its trend's model.
        model = "AutoETS"
    if season > 24 and model == "AutoETS":  # It has no season that long.
        season = 1
    found = getattr(models, model)(season_length=season).forecast(history.filled(), len(dates), level=[80, 95])
    keys = {name: name.replace("_", "-").replace("forecast", "mean") for name in QUANTILES}
    return pd.DataFrame({name: np.asarray(found[key]) for name, key in keys.items()}, dates)


def prophet(history: Series, dates: pd.DatetimeIndex) -> pd.DataFrame:
    for chatty in ("cmdstanpy", "prophet", "prophet.plot"):
        logging.getLogger(chatty).disabled = True
    from prophet import Prophet

    holidays = _holidays(history, history.values.index.append(dates)).dropna()
    model = Prophet(holidays=pd.DataFrame({"ds": holidays.index, "holiday": holidays}) if len(holidays) else None)
    for name in history.drivers:
        model.add_regressor(name)
    rows = history.drivers.ffill().bfill().assign(ds=history.drivers.index, y=history.values)
    model.fit(rows.loc[history.values.index].reset_index(drop=True))
    np.random.seed(0)  # Prophet draws its bands from NumPy's global generator.
    future = rows.loc[dates].reset_index(drop=True)
    bands = np.quantile(model.predictive_samples(future)["yhat"], list(QUANTILES.values()), axis=1)
    model.uncertainty_samples = 0
    return pd.DataFrame(bands.T, dates, list(QUANTILES)).assign(forecast=model.predict(future)["yhat"].to_numpy())


def chronos(history: Series, dates: pd.DatetimeIndex) -> pd.DataFrame:
    """Chronos-2 alone, with the drivers and a flag for holidays as covariates."""
    known, size = history.values.index.append(dates), len(history.values)
    covariates = history.drivers.loc[known]
    if history.country and history.grain in _WEEK:
        covariates = covariates.assign(holiday=_holidays(history, known).reindex(known.normalize()).notna().to_numpy())
    inputs = {
        "target": history.values.to_numpy(copy=True),
        "past_covariates": {name: np.array(column[:size], float) for name, column in covariates.items()},
        "future_covariates": {name: np.array(column[size:], float) for name, column in covariates.items()},
    }
    found, _ = _chronos_pipeline().predict_quantiles(
        [inputs], prediction_length=len(dates), quantile_levels=list(QUANTILES.values())
    )
    return pd.DataFrame(found[0][0].numpy(), dates, list(QUANTILES), dtype=float)


@cache
def _chronos_pipeline() -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def _holidays(series: Series, dates: pd.DatetimeIndex) -> pd.Series:
    """The names of the country's holidays in those dates' years, by day."""
    import holidays

    country, _, region = (series.country or "").partition("-")
    days = holidays.country_holidays(country, region or None, set(dates.year)) if country else {}
    return pd.Series(list(days.values()), pd.DatetimeIndex(list(days)), object)


def daybreak_alerts(series: Series, first: int) -> pd.Series:
    """1 on a date that alerts, and otherwise 0."""
    judged = api.detect(series.rows(), **series.reading())
    return judged.set_index("date")["alert"].astype(float).reindex(series.values.index)


def z_score(series: Series, first: int) -> pd.Series:
    """The distance from the last 14 dates, in their standard deviations."""
    return _distance(series.values, range(1, 15))


def weekly_z_score(series: Series, first: int) -> pd.Series:
    """The distance from the same weekday of the last 14 weeks, or from the same hour of the last six."""
    week, weeks = _WEEK[series.grain], 14 if series.grain == "day" else 6
    return _distance(series.values, range(week, week * weeks + 1, week))


def weekly_median(series: Series, first: int) -> pd.Series:
    """The log ratio to the median of the same date in the last six weeks, less the ratio's recent level.

    It is divided by its median size at that point of the last 28 days, or of the last 28 weeks for daily values.
    """
    logs, week, season = np.log1p(series.values.clip(lower=0)), _WEEK[series.grain], _SEASONS[series.grain]
    ratios = logs - _earlier(logs, range(week, 6 * week + 1, week)).median(axis=1)
    sizes = (ratios - ratios.rolling(2 * season, min_periods=1).median().shift()).abs()
    return sizes / _earlier(sizes, range(season, 28 * season + 1, season)).median(axis=1)


def holt_winters(series: Series, first: int) -> pd.Series:
    """The one-step error of damped Holt-Winters on the log, over its median size in the last 13 seasons.

    The smoothing weights are fitted once, on the dates before the first to judge.
    """
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    logs, season = np.log1p(series.filled().clip(min=0)), _SEASONS[series.grain]
    model = partial(ETSModel, trend="add", damped_trend=True, seasonal="add", seasonal_periods=season)
    with warnings.catch_warnings(action="ignore"):
        fitted = model(logs[:first]).fit(disp=False)
        sizes = pd.Series(np.abs(model(logs).smooth(fitted.params).resid), series.values.index)
    sizes = sizes.where(series.values.notna())
    return sizes / sizes.rolling(13 * season, min_periods=season).median().shift()


def prophet_interval(series: Series, first: int) -> pd.Series:
    """The error over half of the 80% band, with Prophet refitted every week, or every two for hourly values."""
    values, step = series.values, _PROPHET_REFITS[series.grain]
    ahead = pd.concat(
        prophet(
            Series(values[:start], series.grain, series.country, series.drivers), values.index[start : start + step]
        )
        for start in range(first, len(values), step)
    )
    return (values - ahead["forecast"]).abs() / ((ahead["hi_80"] - ahead["lo_80"]) / 2)


def _earlier(values: pd.Series, lags: range) -> pd.DataFrame:
    return pd.concat([values.shift(lag) for lag in lags], axis=1)


def _distance(values: pd.Series, lags: range) -> pd.Series:
    earlier = _earlier(values, lags)
    return (values - earlier.mean(axis=1)).abs() / earlier.std(axis=1)


FORECASTERS: dict[str, Forecaster] = {
    "auto-ets": partial(statsforecast, "AutoETS"),
    "auto-theta": partial(statsforecast, "AutoTheta"),
    "mstl": partial(statsforecast, "MSTL"),
    "prophet": prophet,
    "chronos-2": chronos,
}
DETECTORS: dict[str, Detector] = {
    "z-score": z_score,
    "weekly-z-score": weekly_z_score,
    "weekly-median": weekly_median,
    "holt-winters": holt_winters,
    "prophet": prophet_interval,
}
