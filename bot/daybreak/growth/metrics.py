"""The other growth metrics, read off the same completed triangle as DAU so that a scenario moves them all."""

from collections.abc import Mapping

import numpy as np

from daybreak.core.arrays import Floats, divide
from daybreak.core.forecast import Forecast
from daybreak.growth.inputs import forecast_rows
from daybreak.growth.outlook import SCORES, Outlook, banded, deviations_of
from daybreak.growth.scenario import WhatIf
from daybreak.growth.triangle import by_day, delayed, with_usual_ages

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
        is_noisy, beyond = _scatter(outlook, age)
        error = np.sqrt(is_noisy * rate * (1 - rate) / users + beyond * rate**2)
        # Like every forecast this is a median, which for a few returns is a sixth of a user under the mean.
        median = rate - is_noisy * np.clip((1 - 2 * rate) / (6 * users), 0, rate / 10)
        forecasts[f"retention_d{age}"] = banded(case.dau, median, SCORES * error, projection.model, ceiling=1)
    return forecasts


def _scatter(outlook: Outlook, age: int) -> tuple[bool, float]:
    """Whether recent cohorts' rates are noisy at all, and their relative variance beyond counting noise.

    Each cohort is set against the one two weeks before, which has the same weekday and is about as far away as the
    cohorts being forecast.
    """
    cohorts, recent = outlook.projection.cohorts, slice(-_SCATTER_DAYS - age, None)
    if age >= cohorts.active.shape[1]:
        return True, 0
    sizes = cohorts.sizes[recent]
    rates = divide(cohorts.active[recent, age], sizes)
    changes = rates[14:] - rates[:-14]
    pairs = np.isfinite(changes)
    if not pairs.any() or not (mean := np.nanmean(rates)):
        return True, 0
    counting = mean * (1 - mean) * (1 / sizes[14:][pairs] + 1 / sizes[:-14][pairs])
    excess = np.average(changes[pairs] ** 2 - counting, weights=1 / (counting + 1e-12))
    return bool(changes[pairs].any()), max(float(excess / 2 / mean**2), 0)


class RollingActives:
    """WAU, MAU and stickiness.

    The users of a window are those who were new in it, who all count, and older users, who count once however often
    they come. So the older users' visits, which the triangle gives, are scaled by their forecast users per visit.
    """

    def __init__(self, outlook: Outlook, past: Mapping[str, Floats]) -> None:
        history, horizon = outlook.history, len(outlook.dates)
        self.outlook, self.cells = outlook, _all_cohorts(outlook)
        windows = {name: _window(self.cells, history.dau, days) for name, days in WINDOWS.items()}
        per_visit = [divide(past[name] - new, visits) for name, (new, visits) in windows.items()]
        rows = [past["wau"], past["mau"], divide(history.dau, past["mau"]), *per_visit]
        self.direct = forecast_rows(history.cohorts.days, rows, horizon, history.calendar.for_metric("dau"))
        # Until a young log has some older users, a month repeats a week's loss to repeat visits at a slowing rate.
        weekly = np.nan_to_num(self.direct.expected[3], nan=1)
        monthly = np.where(
            np.isnan(self.direct.expected[4]), weekly ** (np.log(30) / np.log(7)), self.direct.expected[4]
        )
        self.per_visit = (weekly, monthly)

    def forecasts(self, case: WhatIf) -> dict[str, Forecast]:
        projection, horizon = self.outlook.projection, len(case.lifts)
        future = projection.future_cells(case.new_users.expected[0], case.lifts)[:, : self.cells.shape[1]]
        cells, daily = np.vstack([self.cells, future]), np.concatenate([self.outlook.history.dau, case.dau.expected[0]])
        users, forecasts = case.dau.expected[0], {}
        for row, (name, days) in enumerate(WINDOWS.items()):
            new, visits = (values[-horizon:] for values in _window(cells, daily, days))
            users = np.maximum(new + visits * self.per_visit[row], users)
            forecasts[name] = banded(case.dau, users, deviations_of(self.direct, row), projection.model)
        stickiness = divide(case.dau.expected[0], users)
        return forecasts | {
            "stickiness": banded(case.dau, stickiness, deviations_of(self.direct, 2), projection.model, 1)
        }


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
