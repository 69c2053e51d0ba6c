"""One series over a span of dates: what it came to, and what was forecast for it beforehand."""

from dataclasses import astuple, dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from daybreak.brief.compare import band
from daybreak.brief.figures import Band
from daybreak.core.arrays import Flags, Floats, known
from daybreak.core.calendar import Calendar
from daybreak.core.forecast import COLUMNS
from daybreak.core.kinds import Basis
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.core.period import Period
from daybreak.forecast.engine import Replay, replay

_TRAILING_WINDOWS = ("wau", "mau")


def basis_of(metric: Metric) -> Basis:
    if metric.kind == "distinct":
        return "last" if metric.name in _TRAILING_WINDOWS else "daily_mean"
    by_kind: dict[str, Basis] = {"sum": "total", "ratio": "weighted", "level": "last"}
    return by_kind[metric.kind]


@dataclass(frozen=True)
class Spans:
    panel: Panel
    """A single row."""
    basis: Basis
    calendar: Calendar
    mask: Flags
    """The dates not to learn from."""

    @property
    def end(self) -> datetime:
        return Period.containing(self.panel.dates[-1].to_pydatetime(), self.panel.grain).end

    def actual(self, start: datetime, end: datetime) -> float | None:
        """None unless the series covers the whole span."""
        if start < self.panel.dates[0] or end > self.end:
            return None
        part = self.panel.since(start).before(end)
        weights = self._weights(part)
        if not weights.any():
            return None
        if self.basis == "weighted" and part.numerators is not None and part.denominators is not None:
            return known(np.nansum(part.numerators) / np.nansum(part.denominators))
        return known(np.nansum(weights * part.values[0]))

    def seen_from(self, origin: datetime, end: datetime) -> Replay:
        """The forecast up to `end`, made from the dates before `origin`."""
        earlier = self.panel.before(origin)
        steps = len(self.panel.before(end).dates) - len(earlier.dates)
        return replay(earlier, self.calendar, steps, self.mask[: len(earlier.dates)])

    def expected(self, seen: Replay, start: datetime, end: datetime) -> Band | None:
        """What `seen` expected of the span, with its dates weighted as the actual ones are."""
        segment = self.panel.segments[0]
        part = self.panel.since(start).before(end)
        weights = self._weights(part)
        table = seen.ahead.table(segment).loc[start : end - timedelta(seconds=1)]
        if not weights.any():
            return None
        if self.basis == "last":
            return band(table.iloc[int(weights.argmax())])
        # The engine gives a band for the plain sum. It is moved and scaled to the weighted one.
        total = np.array(astuple(seen.total(start.date(), (end - timedelta(seconds=1)).date(), segment)))
        daily = table["forecast"].to_numpy()
        share = 1.0 if self.basis == "total" else 1 / np.count_nonzero(weights)
        bounds = (weights * daily)[weights > 0].sum() + (total - total[0]) * share
        if total.min() < 0:
            return band(bounds)
        # A rate that stands for under half a user is zero, or a week in which nobody returned would be unusual.
        least = 0.0 if part.denominators is None else 0.5 / np.nansum(part.denominators)
        is_lower = np.array([column.startswith("lo_") for column in COLUMNS])
        return band(np.where(is_lower & (bounds < least), 0, bounds).clip(min=0))

    def _weights(self, part: Panel) -> Floats:
        """Each date's weight in the span. A date with no value has none."""
        present: Floats = np.isfinite(part.values[0]).astype(float)
        if not present.any() or self.basis == "total":
            return present
        if self.basis == "last":
            return np.where(present.cumsum() == present.sum(), present, 0.0)
        if self.basis == "weighted" and part.denominators is not None:
            present = present * np.nan_to_num(part.denominators[0])
        weights: Floats = present / present.sum()
        return weights


def daily_mean(values: pd.Series, like: pd.Series) -> float | None:
    """The mean of `values` on the weekdays on which `like` has a value, so that closed days distort neither."""
    return known(values[values.index.day_of_week.isin(like.dropna().index.day_of_week)].mean())
