"""Where a gap comes from."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

from daybreak.core.segment import TOTAL, Segment
from daybreak.core.tree import Role

if TYPE_CHECKING:
    import pandas as pd

Against = Literal["expected", "target", "last-week", "last-year"]

_MAIN_SHARES = (0.5, 2.0)
"""A factor is the main one if it holds most of the gap. Past the upper share, it mostly offsets another."""


@dataclass(frozen=True)
class Cause:
    """A segment and its part of the gap."""

    segment: Segment
    actual: float | None
    expected: float | None
    """Like `actual`, the segment's own value. A ratio with no denominator has none."""
    contribution: float
    """In the metric's unit. For a ratio, how far this segment moved the overall ratio."""
    share: float | None
    """`contribution` over the gap, if there is a gap. It passes 1 when the rest moved the other way."""
    status: Literal["new", "vanished"] | None = None
    mix: float | None = None
    """For a ratio, the part of `contribution` that comes from changed weights."""
    rate: float | None = None
    """For a ratio, the part that comes from changed rates."""
    returning_share: float | None = None
    """For DAU, the share of `contribution` that is returning users and not new ones."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"segment": dict(self.segment)}


@dataclass(frozen=True)
class Factor:
    """One branch of a metric's tree, and its part of the gap."""

    metric: str | None
    """None stands for whatever the named factors beside it do not account for."""
    actual: float
    expected: float
    contribution: float
    """In the top metric's unit, where `actual` and `expected` are in the factor's own."""
    share: float | None
    factors: tuple["Factor", ...] = ()
    """Its own parts, whose contributions add up to this one's."""
    role: Role = "metric"
    funnel: str = ""
    """The funnel that any other role than "metric" refers to."""
    step: str = ""
    segments: tuple[Segment, ...] = ()
    """Where it moved. Only the main factor's segments are searched."""

    @property
    def name(self) -> str:
        if self.role == "entry":
            return f"{self.funnel} entered / {self.metric}"
        return f"{self.metric} / {self.funnel} completed" if self.role == "per_conversion" else self.metric or "(other)"

    def is_shown_with(self, metrics: Collection[str]) -> bool:
        """A funnel's steps go with the funnel."""
        named = {self.funnel} if self.role == "step" else {self.funnel, self.metric}
        return self.metric is not None and all(name in metrics for name in named if name)

    def to_dict(self) -> dict[str, Any]:
        nested = {"factors": [each.to_dict() for each in self.factors], "segments": [*map(dict, self.segments)]}
        return vars(self) | nested


@dataclass(frozen=True)
class Cost:
    """What a move has come to so far, counted in the metric at the top of its tree."""

    metric: str
    amount: float


def walk(factors: tuple[Factor, ...], above: tuple[Factor, ...] = ()) -> Iterator[tuple[Factor, ...]]:
    """The path to each factor in a tree, parents first."""
    for factor in factors:
        yield (*above, factor)
        yield from walk(factor.factors, (*above, factor))


def _shown(factors: tuple[Factor, ...], metrics: Collection[str], gap: float) -> tuple[Factor, ...]:
    """A factor that may not be named gives way to those of its parts that may. What is left over has no name."""

    def named(among: tuple[Factor, ...]) -> Iterator[Factor]:
        for factor in among:
            if factor.is_shown_with(metrics):
                yield replace(factor, factors=_shown(factor.factors, metrics, gap))
            elif factor.role == "step" and factor.metric in metrics:
                yield replace(factor, role="metric", funnel="", step="")
            else:
                yield from named(factor.factors)

    if all(path[-1].metric is None or path[-1].is_shown_with(metrics) for path in walk(factors)):
        return factors
    kept = tuple(named(factors))
    rest = sum(each.contribution for each in factors) - sum(each.contribution for each in kept)
    has_rest = bool(kept) and abs(rest) > 1e-9 * abs(gap)
    return (*kept, Factor(None, rest, 0.0, rest, rest / gap if gap else None)) if has_rest else kept


@dataclass(frozen=True)
class Explanation:
    """The gap from `start` up to but not including `end`, split in up to three ways that each add up to it.

    By segment: `causes` and `rest`. For a ratio: `mix` and `rate`. Down the tree: `factors`.
    Over several dates a sum is added, a ratio weighted, a level taken last and a distinct count averaged.
    """

    metric: str
    start: datetime
    end: datetime
    actual: float
    expected: float
    causes: tuple[Cause, ...] = ()
    """Where two overlap, the larger takes what they share. None at all means that no single segment explains it."""
    rest: float | None = None
    """The gap outside the causes. None for a distinct count whose segments share users, and so do not add up."""
    mix: float | None = None
    rate: float | None = None
    factors: tuple[Factor, ...] = ()
    against: Against = "expected"
    within: Segment = TOTAL
    dimensions: tuple[str, ...] = ()
    """Those that were searched. Without any, there is nothing to say about segments."""
    largest: tuple[Cause, ...] = ()
    """When there are no causes, the largest parts of the gap along one dimension. They are not to blame for it."""
    is_quotient: bool = False
    """Whether `factors` are its numerator and denominator. Those two mostly move together, so neither is blamed."""
    cost: Cost | None = None
    """Only an incident has one."""

    @property
    def gap(self) -> float:
        return self.actual - self.expected

    @property
    def days(self) -> int:
        return (self.end - self.start).days

    @property
    def main_factors(self) -> tuple[Factor, ...]:
        """The path down the tree, for as long as one factor holds most of the gap."""
        path, factors = [], () if self.is_quotient else self.factors
        while factors:
            main = max(factors, key=lambda factor: factor.share or 0)
            if main.metric is None or not _MAIN_SHARES[0] <= (main.share or 0) <= _MAIN_SHARES[1]:
                break
            path.append(main)
            factors = main.factors
        return tuple(path)

    @property
    def main_factor(self) -> Factor | None:
        return next(reversed(self.main_factors), None)

    @property
    def causes_apart(self) -> tuple[Cause, ...]:
        """Those outside the main factor's segments."""
        named = self.main_factor.segments if self.main_factor else ()
        return tuple(cause for cause in self.causes if not any(cause.segment.overlaps(each) for each in named))

    def limited_to(self, metrics: Collection[str]) -> Self:
        """Without what it tells of other metrics than these."""
        causes = tuple(c if "new_users" in metrics else replace(c, returning_share=None) for c in self.causes)
        cost = self.cost if self.cost and self.cost.metric in metrics else None
        return replace(self, causes=causes, factors=_shown(self.factors, metrics, self.gap), cost=cost)

    def to_frame(self) -> "pd.DataFrame":
        """The whole gap, then the parts of each `split`."""
        import pandas as pd

        whole = {"actual": self.actual, "expected": self.expected, "mix": self.mix, "rate": self.rate}
        rows: list[dict[str, Any]] = [{"split": "whole", "part": str(self.within), "contribution": self.gap} | whole]
        split, parts = ("cause", self.causes) if self.causes else ("largest", self.largest)
        rows += [{"split": split, "part": str(part.segment)} | vars(part) for part in parts]
        if parts and self.rest is not None:
            rest = self.gap - sum(part.contribution for part in parts)
            rows += [{"split": split, "part": "(the rest)", "contribution": rest}] * (abs(rest) > 1e-9 * abs(self.gap))
        for *above, factor in walk(self.factors):
            rows.append(
                {"split": f"factor of {above[-1].name}" if above else "factor", "part": factor.name} | vars(factor)
            )
        numbers = ["actual", "expected", "contribution", "share", "mix", "rate", "returning_share"]
        table = pd.DataFrame(rows, columns=["split", "part", *numbers, "status"]).astype(dict.fromkeys(numbers, float))
        return table.assign(share=table["contribution"] / (self.gap or float("nan")))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return asdict(self) | {
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "within": dict(self.within),
            "causes": [cause.to_dict() for cause in self.causes],
            "largest": [cause.to_dict() for cause in self.largest],
            "factors": [factor.to_dict() for factor in self.factors],
            "main_factor": self.main_factor and self.main_factor.name,
        }
