"""Sets each leaf's actual value beside an expected one: from its recent dates, or from an earlier span."""

from dataclasses import dataclass

import numpy as np

from daybreak.anomalies import tuning
from daybreak.anomalies.explain.baseline import Baseline, Grouping, at_level_of, fit_baseline
from daybreak.anomalies.explain.query import DateRange, Query
from daybreak.anomalies.explain.search import Evidence
from daybreak.anomalies.explain.splits import RatioSplit, Split, SumSplit
from daybreak.core.arrays import Flags, Floats
from daybreak.core.kinds import Arithmetic
from daybreak.core.panel import Panel

_CYCLES_OF_GRAIN = {"hour": (168, 24), "day": (7,)}


@dataclass(frozen=True, eq=False)
class Comparison:
    split: Split
    expected: float
    """The total that the leaves' expected values add up to."""
    evidence: tuple[Evidence, ...]
    """What to search: a sum's values, or a ratio's rates and weights with the larger effect first."""


@dataclass(frozen=True, eq=False)
class _Dates:
    """Which columns of the leaves to compare. Unknown dates are left out."""

    history: slice
    cycle: int
    known: Flags
    now: slice
    earlier: slice | None

    @property
    def reference(self) -> slice:
        return self.earlier or self.history


def compare(
    leaves: Panel, total: Panel, groupings: list[Grouping], arithmetic: Arithmetic, query: Query, expected: float | None
) -> Comparison:
    """Each leaf's actual and expected value. The expected ones are scaled to add up to `expected`, if given."""
    dates = _locate(total, arithmetic, query)
    if leaves.numerators is None or leaves.denominators is None:
        return _compare_sums(leaves.values, dates, groupings, expected)
    return _compare_ratios(leaves.numerators, leaves.denominators, dates, groupings, expected)


def _locate(total: Panel, arithmetic: Arithmetic, query: Query) -> _Dates:
    def columns(span: DateRange) -> slice:
        start, end = map(int, total.dates.searchsorted([span.start, span.end]))
        return slice(end - 1 if arithmetic.takes_last else start, end)

    origin = int(total.dates.searchsorted(query.origin))
    valued = np.flatnonzero(np.isfinite(total.values[0, :origin]))
    cycle = next((n for n in _CYCLES_OF_GRAIN.get(total.grain, ()) if origin - valued[0] >= 2 * n), 1)
    # After a long gap, the last known dates are still the best guide.
    first = min(max(origin - tuning.PATTERN_CYCLES * cycle, valued[0]), valued[-tuning.LEVEL_DATES :][0])
    known = np.isfinite(total.sizes[0])
    earlier = columns(query.earlier) if query.earlier else None
    return _Dates(slice(first, origin), cycle, known, columns(query.span), earlier)


def _compare_sums(values: Floats, dates: _Dates, groupings: list[Grouping], expected: float | None) -> Comparison:
    exposure = np.broadcast_to(dates.known.astype(float), values.shape)
    baseline, likely = _expect(values, exposure, dates, groupings)
    actual, seen = _add(values, dates.now), _add(values, dates.reference, absolute=True) > 0
    usual = _add(values, dates.earlier) if dates.earlier else likely * ~_is_new(seen, groupings)
    if expected is not None:
        usual, likely = _scaled(usual, expected), _scaled(likely, expected)
    evidence = Evidence(actual, likely, actual - usual, baseline)
    return Comparison(SumSplit(actual, usual, seen), float(usual.sum()), (evidence,))


def _compare_ratios(
    numerators: Floats, denominators: Floats, dates: _Dates, groupings: list[Grouping], expected: float | None
) -> Comparison:
    weights = _compare_sums(denominators, dates, groupings, None)
    assert isinstance(weights.split, SumSplit)
    weight, usual_weight, seen = weights.split.actual, weights.split.expected, weights.split.seen
    amount = _add(numerators, dates.now)
    # When most trials succeed, as with a 99% delivery rate, the failures are what behaves like a count.
    flip = _mostly_succeeds(numerators[:, dates.history], denominators[:, dates.history])
    events = denominators - numerators if flip else numerators
    baseline, likely = _expect(events, denominators, dates, groupings)
    rates = np.divide(likely, weight, out=baseline.rates.mean(axis=1), where=weight != 0)
    if expected is not None:
        wanted = (1 - expected if flip else expected) * usual_weight.sum()
        rates = _scaled(rates, wanted, usual_weight)
    rates = 1 - rates if flip else rates
    usual = _add(numerators, dates.earlier) if dates.earlier else rates * usual_weight
    rates = np.divide(usual, usual_weight, out=rates, where=usual_weight != 0)
    # A new segment has no rate to have changed from, so all of its effect is mix.
    rates = np.divide(amount, weight, out=rates, where=_is_new(seen, groupings) & (weight != 0))
    split = RatioSplit(amount, weight, usual, usual_weight, rates, seen)
    mix = split.at_growth(1.0) - split.rate
    by_rate = Evidence(_add(events, dates.now), likely, split.rate, baseline)
    by_mix = Evidence(weight, weights.evidence[0].expected, mix, weights.evidence[0].baseline)
    gap = split.rate.sum() + mix.sum()
    evidence = sorted((by_rate, by_mix), key=lambda each: -each.contributions.sum() * np.sign(gap))
    return Comparison(split, float(usual.sum() / usual_weight.sum()), tuple(evidence))


def _expect(values: Floats, exposure: Floats, dates: _Dates, groupings: list[Grouping]) -> tuple[Baseline, Floats]:
    """The baseline, and (leaves,) what the leaves were likely to add up to in the span. That is never exactly zero."""
    past, exposed = np.nan_to_num(values[:, dates.history]), np.nan_to_num(exposure[:, dates.history])
    now = np.nan_to_num(exposure[:, dates.now])
    baseline = fit_baseline(past, exposed, dates.now.stop - dates.history.stop, dates.cycle, groupings)
    if dates.earlier:
        baseline = at_level_of(baseline, _add(values, dates.earlier), _add(exposure, dates.earlier), groupings)
    return baseline, (baseline.rates[:, -now.shape[1] :] * now).sum(axis=1)


def _add(values: Floats, columns: slice, *, absolute: bool = False) -> Floats:
    return np.asarray(np.nansum(np.abs(values[:, columns]) if absolute else values[:, columns], axis=1))


def _scaled(values: Floats, total: float, weights: Floats | float = 1.0) -> Floats:
    """Moves each value in proportion to its size, so that their weighted sum is `total`."""
    sizes = np.abs(values) if (values * weights).any() else np.ones(len(values))
    return np.asarray(values + (total - (values * weights).sum()) * sizes / (sizes * weights).sum())


def _is_new(seen: Flags, groupings: list[Grouping]) -> Flags:
    """The leaves of a value never seen before, such as a new country. A new mix of known values is only rare."""
    new = np.zeros(len(seen), dtype=bool)
    for grouping in groupings:
        new |= (grouping.sums(seen.astype(float)) == 0)[grouping.group_of]
    return new


def _mostly_succeeds(numerators: Floats, denominators: Floats) -> bool:
    is_share = not ((numerators < 0) | (numerators > denominators)).any()
    return is_share and bool(np.nansum(numerators) > np.nansum(denominators) / 2)
