"""A DAU forecast together with the cohorts that it is made of."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.cohorts import AGES, Cohorts
from daybreak.core.errors import TooLittleHistory
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL, Segment
from daybreak.forecast.estimate import Z_80, Z_95
from daybreak.growth import tuning
from daybreak.growth.triangle import by_day, calendar_days, first_days, without_days

SCORES = np.array([[-Z_80], [Z_80], [-Z_95], [Z_95]])
"""The edges of the bands in standard errors, in the order of a Forecast's arrays."""


@dataclass(frozen=True, eq=False)
class History:
    """What is known of one segment's users."""

    cohorts: Cohorts
    dau: Floats
    """(days,) as reported, and NaN if lost. It differs from the cohorts' sum when users switch segments."""
    calendar: Calendar
    segment: Segment = TOTAL
    mask: Flags | None = None
    """(days,) True on calendar days not to learn from, such as an outage. Their new users still return later."""
    closures: Callable[[pd.DatetimeIndex], Flags] | None = None
    """Takes the days that follow the history, and says on which nobody can be active."""

    @property
    def ignored(self) -> Flags:
        """(days,) the masked days and the lost ones."""
        return np.isnan(self.dau) | (False if self.mask is None else self.mask)

    @property
    def usable_days(self) -> int:
        return int((~self.ignored).sum())

    def masked(self, cohorts: Cohorts) -> Cohorts:
        """`cohorts`, which end on this history's last day, with NaN for all activity on the ignored days."""
        return without_days(cohorts, self.ignored[-len(cohorts.days) :])

    def first(self, days: int) -> "History":
        mask = None if self.mask is None else self.mask[:days]
        return History(first_days(self.cohorts, days), self.dau[:days], self.calendar, self.segment, mask)


def check_history(history: History) -> None:
    if (days := history.usable_days) < tuning.MIN_DAYS:
        raise TooLittleHistory(f"A cohort forecast needs {tuning.MIN_DAYS} days of history, and there are {days}.")


@dataclass(frozen=True, eq=False)
class Projection:
    """A model's answer to "who will be active?", for any intake of new users. Arrays by age start at age 0."""

    model: str
    cohorts: Cohorts
    """The history from the first day that the model learnt from, masked days included."""
    completed: Floats
    """(days, ages) the triangle with its future cells filled in."""
    old: Floats
    """(horizon,) active users of the old pool."""
    rates: Callable[[Floats], Floats]
    """Takes the (horizon,) sizes of the future cohorts, and gives their (horizon, ages) retention."""
    spread: Floats
    """(4, horizon) the band's edges around the returning users, as shares of them: -0.1 is 10% fewer."""
    reported_ratio: float = 1.0
    """Reported returning users over the cohorts' returning users. It is 1 unless users switch segments."""

    def future_cells(self, sizes: Floats, lifts: Floats | float = 0.0) -> Floats:
        """(horizon, ages) active users of the future cohorts. A lift of 0.1 is 10% more from age 1 on."""
        rates = self.rates(sizes)
        rates[:, 1:] = np.minimum(rates[:, 1:] * (1 + np.reshape(lifts, (-1, 1))), 1)
        return sizes[:, None] * rates

    def parts(self, sizes: Floats, lifts: Floats | float = 0.0) -> "Parts":
        future, days = self.future_cells(sizes, lifts), len(self.completed)
        known = by_day(np.pad(self.completed, ((0, len(sizes)), (0, 0))))[days:]
        retained = known + by_day(future) - future[:, 0]
        return Parts(future[:, 0], retained * self.reported_ratio, self.old * self.reported_ratio)

    def deviations(self, new_users: Forecast, lifts: Floats | float = 0.0) -> Floats:
        """(4, horizon) how far the band's edges lie from DAU, from independent errors in new and returning users."""
        sizes = new_users.expected[0]
        parts = self.parts(sizes, lifts)
        returning = self.spread * (parts.retained + parts.old)
        rates = np.nan_to_num(divide(self.future_cells(sizes, lifts), sizes[:, None]))
        # An error in new users seldom lasts the whole horizon, so only part of it carries into later returns.
        rates[:, 1:] *= tuning.INTAKE_PERSISTENCE
        intake = np.array([by_day((edge[0] - sizes)[:, None] * rates) for edge in new_users.arrays[1:]])
        return np.asarray(np.hypot(intake, returning) * np.sign(SCORES))


class Parts(NamedTuple):
    """DAU on each day: those on their first day, those in a cohort that is still followed, and the old pool."""

    new: Floats
    retained: Floats
    old: Floats

    @property
    def total(self) -> Floats:
        return self.new + self.retained + self.old

    def scaled_to(self, total: Floats) -> "Parts":
        """Parts that add up to `total`. New users stay as they are, and the two returning parts are scaled."""
        new = np.minimum(self.new, total)
        retained = (total - new) * np.nan_to_num(divide(self.retained, self.retained + self.old))
        return Parts(new, retained, total - new - retained)


@dataclass(frozen=True, eq=False)
class Outlook:
    history: History
    projection: Projection
    new_users: Forecast
    dau: Forecast
    total_model: str | None = None
    """The named model that `dau` was asked of, if it is not the projection's own."""
    is_open: Flags | bool = True
    """(horizon,) False on closed days, which have no users in any part or what-if."""

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self.dau.dates

    @property
    def parts(self) -> Parts:
        """They add up to `dau`."""
        return self.projection.parts(self.new_users.expected[0]).scaled_to(self.dau.expected[0])

    def with_closures(self) -> "Outlook":
        """Nobody joins or returns on the history's closed days ahead, so later days lack those cohorts as well."""
        plain, horizon = self.projection, len(self.dates)
        days = pd.date_range(self.dates[0], periods=2 * horizon + max(plain.completed.shape[1], AGES))
        if self.history.closures is None or (is_open := ~self.history.closures(days)).all():
            return self

        def rates(sizes: Floats) -> Floats:
            usual = plain.rates(sizes)
            return usual * is_open[calendar_days(usual)] * is_open[:horizon, None]

        ahead = calendar_days(plain.completed) - len(plain.completed)
        completed = np.where((ahead < 0) | is_open[ahead.clip(min=0)], plain.completed, 0)
        projection = replace(plain, completed=completed, old=plain.old * is_open[:horizon], rates=rates)
        sizes = self.new_users.expected[0]
        lost = plain.parts(sizes).total - projection.parts(sizes).total
        dau, new_users = (
            banded(like, expected * is_open[:horizon], deviations_of(like) * is_open[:horizon], like.models[0])
            for like, expected in ((self.dau, self.dau.expected[0] - lost), (self.new_users, sizes))
        )
        return replace(self, projection=projection, new_users=new_users, dau=dau, is_open=is_open[:horizon])


def banded(
    like: Forecast | Panel, expected: Floats, deviations: Floats, model: str, ceiling: float = np.inf
) -> Forecast:
    """A one-row forecast with the dates and segment of `like`, which never leaves 0 to `ceiling`."""
    middle, lo_80, hi_80, lo_95, hi_95 = np.vstack([expected, expected + deviations]).clip(0, ceiling)[:, None]
    is_blank = np.isnan(expected + deviations).any()
    failed = like.failed if is_blank and isinstance(like, Forecast) else frozenset()
    return Forecast(like.dates, like.segments, middle, lo_80, hi_80, lo_95, hi_95, (model,), failed)


def deviations_of(forecast: Forecast, row: int = 0) -> Floats:
    """(4, dates) how far the edges of the bands lie from the expected value."""
    return np.array([edge[row] - forecast.expected[row] for edge in forecast.arrays[1:]])


def row_of(forecast: Forecast, row: int, segment: Segment, steps: int) -> Forecast:
    """One row's first `steps` dates, under the name `segment`."""
    expected, lo_80, hi_80, lo_95, hi_95 = (values[row : row + 1, :steps] for values in forecast.arrays)
    failed = frozenset([segment] if forecast.segments[row] in forecast.failed and np.isnan(expected).any() else [])
    dates, models = forecast.dates[:steps], (forecast.models[row],)
    return Forecast(dates, (segment,), expected, lo_80, hi_80, lo_95, hi_95, models, failed)
