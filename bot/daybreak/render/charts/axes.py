"""Where values fall on a canvas, and which of them get a tick."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.metric import Metric
from daybreak.render.numbers import Formatter

Ticks = list[tuple[float, str]]
_EPOCH, _DAY = pd.Timestamp(0), pd.Timedelta(days=1)
# (length in days, pandas frequency, CLDR skeleton), from fine to coarse.
_DATE_STEPS = (
    *((hours / 24, f"{hours}h", "Hm") for hours in (1, 3, 6, 12)),
    *((days, f"{days}D", "MMMd") for days in (1, 2)),
    *((7 * weeks, f"{weeks}W-MON", "MMMd") for weeks in (1, 2, 3)),
    (30, "MS", "MMM"),
    (61, "2MS", "MMM"),
    (91, "QS", "yMMM"),
    (182, "2QS", "yMMM"),
    *((365 * years, f"{years}YS", "y") for years in (1, 2, 5, 10, 50)),
)


def is_dates(values: Any) -> bool:
    return len(values) > 0 and isinstance(next(iter(values)), date | np.datetime64)


def as_numbers(values: Any) -> Floats:
    """Dates become days since 1970, and None becomes NaN."""
    if not is_dates(values):
        return np.asarray(values, dtype=float)
    days: Floats = (np.asarray(values, "datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return days


def extent(arrays: list[Floats]) -> tuple[float, float]:
    """The lowest and highest known values, kept apart so that there is something to scale by."""
    values = np.concatenate([np.empty(0), *arrays])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if math.isclose(low, high):
        return (low - abs(low) / 10, high + abs(high) / 10) if low else (0.0, 1.0)
    return low, high


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, values: Any) -> Floats:
        return self.start + (as_numbers(values) - self.low) / (self.high - self.low) * (self.end - self.start)

    def within(self, values: Any) -> Floats:
        return self(np.clip(as_numbers(values), self.low, self.high))

    def at(self, value: float | date) -> float:
        return float(self([value])[0])


def number_ticks(low: float, high: float, most: int, unit: Metric, fmt: Formatter) -> Ticks:
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= most)
    digits = math.floor(math.log10(max(abs(low), abs(high)))) - math.floor(math.log10(step)) + 1
    values = [step * count for count in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    if unit.unit == "currency" and step < 1:
        return [(value, fmt.value(value, unit)) for value in values]
    return [(value, fmt.short(value, unit, max(digits, 1))) for value in values]


def date_ticks(low: float, high: float, most: int, fmt: Formatter) -> Ticks:
    _, frequency, skeleton = next((s for s in _DATE_STEPS if (high - low) / s[0] <= most), _DATE_STEPS[-1])
    first, last = ((_EPOCH + day * _DAY).round("min") for day in (low, high))
    moments = [moment for moment in pd.date_range(first.normalize(), last, freq=frequency) if moment >= first]

    def label(moment: pd.Timestamp) -> str:
        if skeleton == "Hm" and moment.hour == 0:
            return fmt.day(moment)
        return fmt.pattern(moment, "yMMM" if skeleton == "MMM" and moment.month == 1 else skeleton)

    return [((moment - _EPOCH) / _DAY, label(moment)) for moment in moments]
