"""Where a gap comes from."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

from daybreak.core.segment import TOTAL, Segment

if TYPE_CHECKING:
    import pandas as pd

Against = Literal["expected", "target", "last-week", "last-year"]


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
    """One term of a declared product and its part of the gap."""

    metric: str | None
    """None stands for whatever the declared factors do not multiply to."""
    actual: float
    expected: float
    contribution: float
    share: float | None


@dataclass(frozen=True)
class Explanation:
    """The gap from `start` up to but not including `end`, split in up to three ways that each add up to it.

    By segment: `causes` and `rest`. For a ratio: `mix` and `rate`. For a declared product: `factors`.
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

    @property
    def gap(self) -> float:
        return self.actual - self.expected

    def limited_to(self, metrics: Collection[str]) -> Self:
        """Without what it tells of other metrics than these."""
        shows_factors = all(factor.metric is None or factor.metric in metrics for factor in self.factors)
        causes = tuple(c if "new_users" in metrics else replace(c, returning_share=None) for c in self.causes)
        return replace(self, causes=causes, factors=self.factors if shows_factors else ())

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
        rows += [{"split": "factor", "part": factor.metric or "(other)"} | vars(factor) for factor in self.factors]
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
        }
