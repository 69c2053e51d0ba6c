"""The other growth metrics, read off the same completed triangle as DAU so that a scenario moves them all."""

from collections.abc import Mapping

import numpy as np

from daybreak.core.arrays import Floats, divide
from daybreak.core.forecast import Forecast
from daybreak.growth.drivers import forecast_rows
from daybreak.growth.outlook import SCORES, Outlook, banded, deviations_of
from daybreak.growth.scenario import WhatIf
from daybreak.growth.triangle import by_day, delayed

RETENTION_AGES = (1, 7, 30)
WINDOWS = {"wau": 7, "mau": 30}
_SCATTER_DAYS = 56


def retention_forecasts(outlook: Outlook, case: WhatIf) -> dict[str, Forecast]:
    """Day-N retention of the cohorts to come, dated by their first day."""
    projection, sizes = outlook.projection, case.new_users.expected[0]
    rates, users = projection.rates(sizes), np.maximum(sizes, 1)
    forecasts = {}
    for age in (age for age in RETENTION_AGES if age < rates.shape[1]):
        rate = np.minimum(rates[:, age] * (1 + case.lifts), 1)
        error = np.sqrt(rate * (1 - rate) / users + rate**2 * _scatter(outlook, age))
        forecasts[f"retention_d{age}"] = banded(case.dau, rate, SCORES * error, outlook.projection.model, ceiling=1)
    return forecasts


def _scatter(outlook: Outlook, age: int) -> float:
    """The variance of recent cohorts' rates beyond counting noise, as a share of the rate squared.

    Each cohort is set against the one two weeks before, which has the same weekday and is about as far away as the
    cohorts being forecast.
    """
    cohorts = outlook.projection.cohorts
    if age >= cohorts.active.shape[1]:
        return 0.0
    rates = divide(cohorts.active[:, age], cohorts.sizes)[-_SCATTER_DAYS - age :]
    sizes = cohorts.sizes[-_SCATTER_DAYS - age :]
    pairs = np.isfinite(rates[14:] - rates[:-14])
    if not pairs.any() or not (mean := np.nanmean(rates)):
        return 0.0
    counting = mean * (1 - mean) * (1 / sizes[14:][pairs] + 1 / sizes[:-14][pairs])
    excess = np.average((rates[14:] - rates[:-14])[pairs] ** 2 - counting, weights=1 / (counting + 1e-12))
    return max(float(excess / 2 / mean**2), 0)


class Reach:
    """WAU, MAU and stickiness.

    The users of a window are those who were new in it, who all count, and older users, who count once however often
    they come. So the older users' visits, which the triangle gives, are scaled by their forecast users per visit.
    """

    def __init__(self, outlook: Outlook, past: Mapping[str, Floats]) -> None:
        self.outlook = outlook
        cohorts = outlook.projection.cohorts
        wau, mau = (past[name][-len(cohorts.days) :] for name in WINDOWS)
        self.daily = outlook.history.dau[-len(cohorts.days) :]
        rows = [wau, mau, divide(self.daily, mau)]
        for users, window in zip((wau, mau), WINDOWS.values(), strict=True):
            new, visits = _window(cohorts.active, self.daily, window)
            rows.append(np.where(np.arange(len(users)) < window - 1, np.nan, divide(users - new, visits)))
        self.ahead = forecast_rows(cohorts.days, rows, len(outlook.dates), outlook.history.calendar.for_metric("dau"))

    def forecasts(self, case: WhatIf) -> dict[str, Forecast]:
        floor, model, forecasts = case.dau.expected[0], self.outlook.projection.model, {}
        for row, (name, window) in enumerate(WINDOWS.items()):
            floor = np.maximum(self._users(case, row, window), floor)
            forecasts[name] = banded(case.dau, floor, deviations_of(self.ahead, row), model)
        stickiness = divide(case.dau.expected[0], floor)
        forecasts["stickiness"] = banded(case.dau, stickiness, deviations_of(self.ahead, 2), model, 1)
        return forecasts

    def _users(self, case: WhatIf, row: int, window: int) -> Floats:
        projection, horizon = self.outlook.projection, len(case.lifts)

        def modelled(sizes: Floats, lifts: Floats | float) -> Floats:
            future = projection.future_cells(sizes, lifts)[:, : projection.completed.shape[1]]
            daily = np.concatenate([self.daily, projection.parts(sizes, lifts).total])
            new, visits = _window(np.vstack([projection.completed, future]), daily, window)
            per_visit: Floats = np.nan_to_num(self.ahead.expected[3 + row])
            return new[-horizon:] + visits[-horizon:] * per_visit

        users: Floats = modelled(case.new_users.expected[0], case.lifts)
        if np.isnan(self.ahead.expected[3 + row]).any():
            # No full window has passed, so the direct forecast stands in, moved by the scenario's new users.
            users += self.ahead.expected[row] - modelled(self.outlook.new_users.expected[0], 0)
        return users


def _window(cells: Floats, daily: Floats, window: int) -> tuple[Floats, Floats]:
    """For the `window` days to each day: the users who were new in them, and the visits by all earlier users."""
    cells = np.pad(np.nan_to_num(cells), ((0, 0), (0, window)))[:, :window]
    new, visits = (np.cumsum(values) - delayed(np.cumsum(values), window) for values in (cells[:, 0], daily))
    return new, (visits - by_day(np.cumsum(cells, axis=1))).round(6).clip(min=0)
