"""The config's targets, whether single, recurring or from a plan file, and what they ask of any run of days."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from daybreak.config.growth import TargetSettings
from daybreak.core.calendar import Calendar, Interval
from daybreak.core.errors import InputError
from daybreak.core.period import midnight
from daybreak.core.segment import Segment
from daybreak.core.target import Target
from daybreak.dataset.model import Dataset
from daybreak.dataset.series import MetricSeries
from daybreak.warehouse.files import Spelling, read_table

_DAY = timedelta(days=1)


def targets_between(goal: TargetSettings, calendar: Calendar, first: date, last: date) -> list[Target]:
    """A single target whatever its dates. Of a recurring one, those whose periods touch these days, in order."""
    segment = Segment.of(goal.segment)
    if not goal.every:
        return [Target(goal.metric, goal.value or 0.0, goal.by or last, goal.since, segment)]
    planned = _read_plan(goal, goal.file, goal.every, calendar) if goal.file else {}
    return [
        Target(goal.metric, value, (end - _DAY).date(), start.date(), segment)
        for start, end in _periods(calendar, goal.every, first, last)
        if (goal.since or date.min) <= start.date() and (end - _DAY).date() <= (goal.by or date.max)
        if (value := planned.get(start, goal.value)) is not None
    ]


def targets_on(goals: Sequence[TargetSettings], dataset: Dataset, day: date) -> list[Target]:
    """Every single target, and each recurring one for the period that holds a day."""
    return [target for goal in goals for target in targets_between(goal, dataset.calendar_of(goal.metric), day, day)]


def _periods(calendar: Calendar, every: Interval, first: date, last: date) -> Iterator[tuple[datetime, datetime]]:
    end = midnight(first)
    while end.date() <= last:
        start, end = calendar.bounds(end, every)
        yield start, end


def _read_plan(goal: TargetSettings, file: Path, every: Interval, calendar: Calendar) -> dict[datetime, float]:
    """By each period's start. A row is for the period that holds its date, and a blank one sets no target."""
    column, spelling = goal.column or goal.metric, Spelling(goal.date_order, goal.decimal, goal.sheet)
    rows = read_table(file, dates=["date"], numbers=[column], spelling=spelling).dropna()
    if rows.empty and goal.value is None:
        raise InputError(f"{file.name} has no value in its column '{column}', so it sets no target.")
    planned: dict[datetime, float] = {}
    # People write March as March 1, although a March of whole weeks may begin some days later.
    names_months = calendar.fiscal.weeks and every != "week" and (rows["date"].dt.day == 1).all()
    for day, value in zip(rows["date"].dt.date, rows[column], strict=True):
        start, _ = calendar.bounds(midnight(day.replace(day=15) if names_months else day), every)
        if start in planned:
            raise InputError(f"{file.name} has two rows for the {every} from {start:%Y-%m-%d}. Keep one.")
        planned[start] = float(value)
    return planned


@dataclass(frozen=True)
class Plan:
    """What one series' targets ask of it."""

    series: MetricSeries
    targets: Sequence[Target]

    def over(self, start: datetime, end: datetime, period_end: datetime | None = None) -> float | None:
        """For the days from `start` up to `end`, which begin a period. None unless targets cover them all.

        A target for exactly that period counts alone. Otherwise each day follows the shortest target that covers it.
        """
        arithmetic, days = self.series.metric.arithmetic, pd.date_range(start, end, inclusive="left")
        if arithmetic.is_stock:
            return self.level_due(end - _DAY, end)
        periods = [(midnight(t.first_day), midnight(t.last_day) + _DAY, t.value) for t in self.targets if t.first_day]
        periods = [(first, last, value) for first, last, value in periods if first < end and last > start]
        exact = [each for each in periods if each[:2] == (start, period_end or end)]
        daily = np.full(len(days), np.nan)
        for first, last, value in exact or sorted(periods, key=lambda each: each[0] - each[1]):
            covered = (days >= first) & (days < last)
            shares = self._shares(first, last)[days.day_of_week[covered]] if arithmetic.accumulates else 1
            daily[covered] = value * shares
        return None if np.isnan(daily).any() else float(daily.sum() if arithmetic.accumulates else daily.mean())

    def level_due(self, start: datetime, end: datetime) -> float | None:
        """The last level to stand at with a deadline in these days. A sum's level is one day's, and so is left out."""
        arithmetic = self.series.metric.arithmetic
        levels = [t for t in self.targets if arithmetic.is_stock or not (t.first_day or arithmetic.accumulates)]
        due = [target for target in levels if start <= midnight(target.last_day) < end]
        return max(due, key=lambda target: target.last_day).value if due else None

    def _shares(self, start: datetime, end: datetime) -> np.ndarray:
        """By weekday, one day's share of a period's total, going by the 52 weeks before the period."""
        panel, usual = self.series.panel, np.ones(7)
        is_used = (panel.dates >= start - timedelta(weeks=52)) & (panel.dates < start) & ~self.series.gaps[0]
        if panel.grain == "day" and is_used.sum() >= 28:
            values = pd.Series(np.nan_to_num(panel.values[0, is_used]))
            means = values.groupby(panel.dates.day_of_week[is_used]).mean().reindex(range(7)).to_numpy()
            usual = means if (means >= 0).all() else usual
        weekdays = pd.date_range(start, end, inclusive="left").day_of_week
        total = usual[weekdays].sum()
        return usual / total if total else np.full(7, 1 / len(weekdays))
