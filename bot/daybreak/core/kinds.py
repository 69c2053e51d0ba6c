"""The kinds of metric. Each says how its values combine across dates and segments."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from daybreak.core.arrays import Floats, divide
from daybreak.core.panel import Panel

Basis = Literal["total", "weighted", "daily_mean", "last"]
"""The word that a Brief uses for how a kind combines dates."""


class Arithmetic(ABC):
    basis: Basis
    rule: str
    """The arithmetic in a sentence, for a report's definitions."""
    accumulates = False
    """Whether a longer period has a larger value, so that "a day" and "so far" mean something."""
    is_additive = False
    """Whether the segments' values add up to the total's."""
    is_recounted = False
    """Whether each segment and calendar period must be counted afresh from the rows, and never added up."""
    is_stock = False
    """Whether a value is a reading at a moment. An absent one is then unknown, where an absent flow is zero."""
    takes_last = False
    """Whether a period's value is that of its last date."""

    @property
    def per_date(self) -> "Arithmetic":
        """How to combine dates into the value of a typical one, such as a week's revenue into revenue a day."""
        return Mean()

    @abstractmethod
    def weights(self, panel: Panel) -> Floats:
        """(segments, dates): how much each date counts in the value for all the dates. A missing one counts 0."""

    def over_dates(self, panel: Panel) -> Floats:
        """(segments,): each series' value for all of the panel's dates, or NaN if it has none."""
        return self.combine(panel.values, panel)

    def combine(self, values: Floats, like: Panel) -> Floats:
        """(segments,): other `values` on the panel's dates, such as forecasts, combined as its own are."""
        weights = self.weights(like)
        return np.where(weights.any(axis=1), np.sum(weights * values, axis=1, where=weights != 0), np.nan)


class Sum(Arithmetic):
    basis = "total"
    rule = "A sum adds across segments and days."
    accumulates = is_additive = True

    def weights(self, panel: Panel) -> Floats:
        return np.isfinite(panel.values).astype(float)


class Ratio(Arithmetic):
    basis = "weighted"
    rule = "A ratio over several days or segments divides the totals of its two parts."

    @property
    def per_date(self) -> Arithmetic:
        return self

    def weights(self, panel: Panel) -> Floats:
        return _shares(np.where(np.isfinite(panel.values), panel.parts[1], 0.0))

    def over_dates(self, panel: Panel) -> Floats:
        """A numerator counts even on a date whose denominator is zero, such as a refund on a day with no orders."""
        numerators, denominators = panel.parts
        return divide(np.nansum(numerators, axis=1), np.nansum(denominators, axis=1))


class Mean(Arithmetic):
    basis: Basis = "daily_mean"

    def weights(self, panel: Panel) -> Floats:
        return _shares(np.isfinite(panel.values).astype(float))


class Distinct(Mean):
    """Over dates that were not counted together, it is the mean of a date, as in average DAU."""

    rule = "A distinct count is counted afresh for each segment and period, and never added up."
    is_recounted = True


class RollingDistinct(Distinct):
    """A distinct count over a trailing window, such as WAU. The last date's window stands for a period."""

    basis = "last"
    takes_last = True

    def weights(self, panel: Panel) -> Floats:
        return _last_known(panel)


class Level(Arithmetic):
    """A stock, such as a balance or paying subscribers."""

    basis = "last"
    rule = "A level adds across segments, and a period shows its last value."
    is_additive = is_stock = takes_last = True

    def weights(self, panel: Panel) -> Floats:
        return _last_known(panel)


KINDS: dict[str, Arithmetic] = {"sum": Sum(), "ratio": Ratio(), "distinct": Distinct(), "level": Level()}


def _shares(sizes: Floats) -> Floats:
    return np.nan_to_num(divide(sizes, sizes.sum(axis=1, keepdims=True)))


def _last_known(panel: Panel) -> Floats:
    known = np.isfinite(panel.values)
    last: Floats = (known & (known.cumsum(axis=1) == known.sum(axis=1, keepdims=True))).astype(float)
    return last
