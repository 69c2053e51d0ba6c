"""The other growth metrics, read off the same completed triangle as DAU so that a scenario moves them all."""

from collections.abc import Mapping

import numpy as np

from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.cohorts import WINDOWS
from daybreak.core.forecast import Forecast
from daybreak.growth import tuning
from daybreak.growth.model import forecast_rows
from daybreak.growth.outlook import SCORES, Outlook, banded, deviations_of
from daybreak.growth.scenario import WhatIf
from daybreak.growth.triangle import by_day, calendar_days, delayed, fill_by_weekday, with_usual_ages

RETENTION_AGES = (1, 7, 30)


def retention_forecasts(outlook: Outlook, case: WhatIf) -> dict[str, Forecast]:
    """Day-N retention of the future cohorts, dated by their first day."""
    projection, sizes = outlook.projection, case.new_users.expected[0]
    rates, users = projection.rates(sizes), np.maximum(sizes, 1)
    forecasts = {}
    for age in (age for age in RETENTION_AGES if age < rates.shape[1]):
        rate = np.minimum(rates[:, age] * (1 + case.lifts), 1)
        is_noisy, excess = _scatter(outlook, age)
        error = np.sqrt(is_noisy * rate * (1 - rate) / users + excess * rate**2)
        # Forecasts are medians. A binomial count's lies about (1 - 2p) / 6 under its mean (Cornish-Fisher expansion).
        median = rate - is_noisy * np.clip((1 - 2 * rate) / (6 * users), 0, rate / 10)
        median = np.where(outlook.is_open, median, np.nan)  # a closed day has no cohort
        forecasts[f"retention_d{age}"] = banded(case.dau, median, SCORES * error, projection.model, ceiling=1)
    return forecasts


def _scatter(outlook: Outlook, age: int) -> tuple[bool, float]:
    """Whether recent cohorts' rates are noisy at all, and their overdispersion: relative variance beyond binomial.

    Each cohort is set against the one two weeks before, which has the same weekday and is about as far away as the
    cohorts being forecast.
    """
    cohorts, recent = outlook.history.masked(outlook.projection.cohorts), slice(-tuning.RETENTION_BAND_DAYS - age, None)
    if age >= cohorts.active.shape[1]:
        return True, 0
    sizes = cohorts.sizes[recent]
    rates = divide(cohorts.active[recent, age], sizes)
    changes = rates[14:] - rates[:-14]
    pairs = np.isfinite(changes)
    if not pairs.any() or not (mean := np.nanmean(rates)):
        return True, 0
    binomial = mean * (1 - mean) * (1 / sizes[14:][pairs] + 1 / sizes[:-14][pairs])
    excess = np.average(changes[pairs] ** 2 - binomial, weights=1 / (binomial + 1e-12))
    return bool(changes[pairs].any()), max(float(excess / 2 / mean**2), 0)


class RollingActives:
    """WAU, MAU and stickiness.

    A window's users are its new users plus its older users. The triangle gives the older users' visits (active days),
    and the engine forecasts distinct users per visit: 700 visits at 0.5 are 350 users. A masked day's returns are
    replaced by those of the same weekday before it.
    """

    def __init__(self, outlook: Outlook, past: Mapping[str, Floats]) -> None:
        history, horizon = outlook.history, len(outlook.dates)
        cells, mask = _all_cohorts(outlook), history.ignored
        is_masked = mask[calendar_days(cells).clip(max=len(mask) - 1)] & (calendar_days(cells) < len(mask))
        new, is_masked[:, 0] = cells[:, :1], False
        self.cells = np.where(is_masked, fill_by_weekday(divide(cells, new), is_masked) * new, cells)
        self.outlook, self.daily = outlook, np.nan_to_num(fill_by_weekday(history.dau - new[:, 0], mask)) + new[:, 0]
        windows = {name: _window(self.cells, self.daily, days) for name, days in WINDOWS.items()}
        per_visit = [divide(past[name] - new, visits) for name, (new, visits) in windows.items()]
        rows = [past["wau"], past["mau"], divide(history.dau, past["mau"]), *per_visit]
        spans = (WINDOWS[name] for name in ("wau", "mau", "mau", "wau", "mau"))
        rows = [np.where(_touched(mask, days), np.nan, row) for row, days in zip(rows, spans, strict=True)]
        self.direct = forecast_rows(history.cohorts.days, rows, horizon, history.calendar.for_metric("dau"))
        # A log under a month old has no older users in MAU, so users per visit is extended as a power of the window.
        weekly = np.nan_to_num(self.direct.expected[3], nan=1)
        monthly = np.where(
            np.isnan(self.direct.expected[4]), weekly ** (np.log(30) / np.log(7)), self.direct.expected[4]
        )
        self.per_visit = (weekly, monthly)

    def forecasts(self, case: WhatIf) -> dict[str, Forecast]:
        projection, horizon = self.outlook.projection, len(case.lifts)
        future = projection.future_cells(case.new_users.expected[0], case.lifts)[:, : self.cells.shape[1]]
        cells, daily = np.vstack([self.cells, future]), np.concatenate([self.daily, case.dau.expected[0]])
        users, forecasts = case.dau.expected[0], {}
        for row, (name, days) in enumerate(WINDOWS.items()):
            new, visits = (values[-horizon:] for values in _window(cells, daily, days))
            users = np.maximum(new + visits * self.per_visit[row], users)
            forecasts[name] = banded(case.dau, users, deviations_of(self.direct, row), projection.model)
        stickiness = divide(case.dau.expected[0], users)
        return forecasts | {
            "stickiness": banded(
                case.dau, stickiness, deviations_of(self.direct, 2) * self.outlook.is_open, projection.model, 1
            )
        }


def _touched(mask: Flags, window: int) -> Flags:
    """The days whose window holds a masked day. If that leaves too few to learn from, only the masked days."""
    touched = np.convolve(mask, np.ones(window))[: len(mask)] > 0
    return touched if (~touched).sum() >= tuning.MIN_DAYS else mask


def _all_cohorts(outlook: Outlook) -> Floats:
    """The completed triangle, with the early cohorts that the model left out completed at the others' rates."""
    projection = outlook.projection
    early = with_usual_ages(outlook.history.cohorts).active[: -len(projection.completed)]
    rates = projection.completed.sum(axis=0) / max(projection.completed[:, 0].sum(), 1e-9)
    return np.vstack([np.where(np.isnan(early), early[:, :1] * rates, early), projection.completed])


def _window(cells: Floats, daily: Floats, window: int) -> tuple[Floats, Floats]:
    """For the `window` days to each day: the users who were new in them, and the visits by all earlier users."""
    cells = np.pad(np.nan_to_num(cells), ((0, 0), (0, window)))[:, :window]
    new, visits = (np.cumsum(values) - delayed(np.cumsum(values), window) for values in (cells[:, 0], daily))
    return new, (visits - by_day(np.cumsum(cells, axis=1))).round(6).clip(min=0)
