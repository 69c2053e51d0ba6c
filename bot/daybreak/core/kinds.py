"""The kinds of metric. Each says how its values combine across dates and segments."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np

from daybreak.core.arrays import Floats, divide
from daybreak.core.formula import CONSTANT, Expression, as_fraction, degree
from daybreak.core.metric import FormulaKind, Kind

if TYPE_CHECKING:  # A config needs the kinds, and loads much sooner without pandas.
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
    has_parts = False
    """Whether its panels keep numerators and denominators."""
    is_recounted = False
    """Whether each segment and calendar period must be counted afresh from the rows, and never added up."""
    adds_rows = True
    """Whether several rows may make up one value, such as a day's hours or a total's segments."""
    is_recomputed = False
    """Whether each segment and calendar period is a formula of other metrics' values for it."""
    is_stock = False
    """Whether a value is a reading at a moment. An absent one is then unknown, where an absent flow is zero."""
    takes_last = False
    """Whether a period's value is that of its last date."""

    @property
    def per_date(self) -> "Arithmetic":
        """How to combine dates into the value of a typical one, such as a week's revenue into revenue a day."""
        return Mean()

    @abstractmethod
    def weights(self, panel: "Panel") -> Floats:
        """(segments, dates): how much each date counts in the value for all the dates. A missing one counts 0."""

    def over_dates(self, panel: "Panel") -> Floats:
        """(segments,): each series' value for all of the panel's dates, or NaN if it has none."""
        return self.combine(panel.values, panel)

    def combine(self, values: Floats, like: "Panel") -> Floats:
        """(segments,): other `values` on the panel's dates, such as forecasts, combined as its own are."""
        weights = self.weights(like)
        return np.where(weights.any(axis=1), np.sum(weights * values, axis=1, where=weights != 0), np.nan)


class Sum(Arithmetic):
    basis = "total"
    rule = "A sum adds across segments and days."
    accumulates = is_additive = True

    def weights(self, panel: "Panel") -> Floats:
        return np.isfinite(panel.values).astype(float)


class Ratio(Arithmetic):
    basis = "weighted"
    rule = "A ratio over several days or segments divides the totals of its two parts."
    has_parts = True

    @property
    def per_date(self) -> Arithmetic:
        return self

    def weights(self, panel: "Panel") -> Floats:
        return _shares(np.where(np.isfinite(panel.values), panel.parts[1], 0.0))

    def over_dates(self, panel: "Panel") -> Floats:
        """A numerator counts even on a date whose denominator is zero, such as a refund on a day with no orders."""
        numerators, denominators = panel.parts
        return divide(np.nansum(numerators, axis=1), np.nansum(denominators, axis=1))


class Mean(Arithmetic):
    """A value that is already an average or a rate, and whose parts are not known."""

    basis: Basis = "daily_mean"
    rule = "A mean is averaged over days, and its segments are not combined."
    adds_rows = False

    def weights(self, panel: "Panel") -> Floats:
        return _shares(np.isfinite(panel.values).astype(float))


class Distinct(Mean):
    """Over dates that were not counted together, it is the mean of a date, as in average DAU."""

    rule = "A distinct count is counted afresh for each segment and period, and never added up."
    is_recounted = True


class RollingDistinct(Distinct):
    """A distinct count over a trailing window, such as WAU. The last date's window stands for a period."""

    basis = "last"
    takes_last = True

    def weights(self, panel: "Panel") -> Floats:
        return _last_known(panel)


class Level(Arithmetic):
    """A stock, such as a balance or paying subscribers."""

    basis = "last"
    rule = "A level adds across segments, and a period shows its last value."
    is_additive = is_stock = takes_last = True

    def weights(self, panel: "Panel") -> Floats:
        return _last_known(panel)


class Formula(Arithmetic):
    """Its calendar periods are in `Observed.periods`. Any other run of dates combines as its second base says."""

    rule = "A formula is applied to its inputs' values for each segment and period."
    is_recomputed = True
    is_additive = False


class FormulaTotal(Formula, Sum):
    """Such as `orders * margin`."""


class FormulaRate(Formula, Ratio):
    """Such as `revenue / buyers`."""


class FormulaMean(Formula, Distinct):
    """Such as `dau - new_users`."""


KINDS: dict[str, Arithmetic] = {
    "sum": Sum(),
    "ratio": Ratio(),
    "distinct": Distinct(),
    "level": Level(),
    "mean": Mean(),
    "formula_total": FormulaTotal(),
    "formula_rate": FormulaRate(),
    "formula_mean": FormulaMean(),
}


def kind_of_formula(expression: Expression, kinds: Mapping[str, str]) -> Kind | FormulaKind:
    """What a formula amounts to, given its inputs' kinds. `a - b` of two sums is a sum in every way."""

    def named(*wanted: str) -> set[str]:
        return {name for name, kind in kinds.items() if kind in wanted}

    used = set(kinds.values())
    if fraction := as_fraction(expression, named("ratio")):
        top, bottom = fraction
        if CONSTANT not in top and set(bottom) == {CONSTANT} and used in ({"sum"}, {"level"}):
            return "sum" if used == {"sum"} else "level"
        if CONSTANT not in top | bottom and used <= {"sum", "ratio"}:
            return "ratio"
    size = degree(expression, set(kinds) - named("ratio", "formula_rate"))
    if size <= 0:
        return "formula_rate"
    return "formula_total" if size == 1 and used <= {"sum", "ratio", "formula_total"} else "formula_mean"


def _shares(sizes: Floats) -> Floats:
    return np.nan_to_num(divide(sizes, sizes.sum(axis=1, keepdims=True)))


def _last_known(panel: "Panel") -> Floats:
    known = np.isfinite(panel.values)
    last: Floats = (known & (known.cumsum(axis=1) == known.sum(axis=1, keepdims=True))).astype(float)
    return last
