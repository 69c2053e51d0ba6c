"""A metric's drivers: put on its grain, and changed for a what-if or to see what they did."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.drivers import Driver
from daybreak.core.errors import InputError, suggest
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import FREQUENCIES, Panel, dates_after
from daybreak.core.period import Grain, is_shorter
from daybreak.core.rollup import roll_up
from daybreak.dataset import tuning
from daybreak.dataset.series import MetricSeries
from daybreak.forecast import engine

_CHANGE = re.compile(r"([+-]?)(\d[\d,]{0,12}(?:\.\d+)?)(%?)")


def on_grain(driver: Driver, grain: Grain, week_start: int) -> Driver:
    """A longer period takes the mean of its dates, which suits a price as well as spend. A shorter takes its own's."""

    def moved(panel: Panel) -> Panel:
        if panel.grain == grain or panel.dates.empty:
            return panel
        if is_shorter(grain, panel.grain):
            dates = pd.date_range(panel.dates[0], panel.end, freq=FREQUENCIES[grain], inclusive="left")
            return Panel(dates, panel.values[:, panel.dates.searchsorted(dates, "right") - 1], panel.segments, grain)
        mean = Panel.ratio(panel.dates, panel.values, np.isfinite(panel.values) * 1.0, panel.segments, panel.grain)
        none = mean.select([])
        return roll_up(Observed(Metric(driver.name, kind="ratio"), mean, none, none), grain, week_start).total

    return Driver(driver.name, moved(driver.actual), driver.plan and moved(driver.plan))


@dataclass(frozen=True)
class DriverChange:
    """A driver's future values become `factor` times what is planned or forecast, plus `added`."""

    driver: str
    factor: float
    added: float

    @classmethod
    def parse(cls, driver: str, text: str) -> Self:
        match = _CHANGE.fullmatch(text.strip())
        if not match or (match[3] and not match[1]):
            raise InputError(f"Write the change in {driver} as -20%, as +500 on each date, or as a new value like 0.")
        amount = float(match[1] + match[2].replace(",", ""))
        if match[3] and amount < -100:
            raise InputError(f"{driver} cannot fall by more than 100%.")
        return cls(driver, 1 + amount / 100, 0) if match[3] else cls(driver, float(bool(match[1])), amount)

    def applied(self, series: MetricSeries, horizon: int) -> MetricSeries:
        """The series with that plan for its next `horizon` dates."""
        panel, drivers = series.panel, {driver.name: driver for driver in series.panel.drivers}
        if self.driver not in drivers:
            raise InputError(f"{series.metric.name} has no driver '{self.driver}'. {suggest(self.driver, drivers)}")
        driver, dates = drivers[self.driver], dates_after(panel.dates[-1], horizon, panel.grain)
        past, planned = _values(driver, panel, panel.dates), _values(driver, panel, dates)
        ahead = np.where(np.isnan(planned), engine.forecast(panel.of(past), horizon, series.calendar).expected, planned)
        lowest = np.where((past < 0).any(axis=1, keepdims=True), -np.inf, 0)
        return _with_values(series, driver, dates, np.maximum(self.factor * ahead + self.added, lowest))


@dataclass(frozen=True)
class DriverEffect:
    """What one driver's departure from its usual values did to a series' expected value."""

    driver: str
    value: float
    usual: float
    """Both are means over the dates."""
    expected: float
    expected_if_usual: float


def effects_between(series: MetricSeries, start: datetime, end: datetime) -> list[DriverEffect]:
    """For a lone series. A driver's usual value is its median on the same weekday, or hour, of the weeks before."""
    panel, earlier = series.panel, series.before(start)
    dates, first = panel.between(start, end).dates, len(earlier.panel.dates)
    cycle = max(tuning.CYCLES[panel.grain], default=1)
    back = first + np.arange(len(dates)) % cycle - cycle * np.arange(1, tuning.USUAL_DRIVER_CYCLES + 1)[:, None]
    if not panel.drivers or dates.empty or back.min() < 0:
        return []

    def expected(given: MetricSeries) -> float:
        return float(pd.Series(given.forecast(len(dates), engine.DEFAULT).expected[0]).mean())

    effects, as_it_was = [], expected(earlier)
    for driver in panel.drivers:
        values = pd.Series(_values(driver, panel, panel.dates)[0])
        usual = pd.DataFrame(values.to_numpy()[back]).median()
        if_usual = expected(_with_values(earlier, driver, dates, usual.to_numpy()[None]))
        effect = DriverEffect(driver.name, values[first : first + len(dates)].mean(), usual.mean(), as_it_was, if_usual)
        if abs(as_it_was - if_usual) > tuning.NOTABLE_DRIVER * abs(if_usual) and abs(effect.value - effect.usual) > 0:
            effects.append(effect)
    return effects


def future_sources(series: MetricSeries, dates: pd.DatetimeIndex) -> dict[str, str]:
    """By driver, whether its values on `dates` are all from a `plan`, all `forecast`, or `both`."""
    known = {driver.name: np.isfinite(_values(driver, series.panel, dates)) for driver in series.panel.drivers}
    return {name: "plan" if flags.all() else "both" if flags.any() else "forecast" for name, flags in known.items()}


def _values(driver: Driver, panel: Panel, dates: pd.DatetimeIndex) -> Floats:
    return np.array([driver.values(segment, dates) for segment in panel.segments])


def _with_values(series: MetricSeries, driver: Driver, dates: pd.DatetimeIndex, values: Floats) -> MetricSeries:
    """`dates` come right after the series' own."""
    panel = series.panel
    past = _values(driver, panel, panel.dates)
    was_planned = np.array([driver.as_planned(segment, panel.dates) for segment in panel.segments])
    plan = np.hstack([np.where(was_planned, past, np.nan), values])
    changed = Driver(driver.name, panel.of(past), Panel(panel.dates.append(dates), plan, panel.segments, panel.grain))
    drivers = tuple(changed if each is driver else each for each in panel.drivers)
    return replace(series, panel=replace(panel, drivers=drivers))
