"""What a report may say about repeat buyers: aggregates only, never a user's id."""

from dataclasses import dataclass
from datetime import date

from daybreak.core.segment import Segment


@dataclass(frozen=True)
class RepeatGroup:
    """The recent first-time buyers of one merchant or segment."""

    segment: Segment
    buyers: int
    expected_rate: float


@dataclass(frozen=True)
class RepeatOutcome:
    """How the scores of one earlier day turned out, once their window had passed."""

    as_of: date
    buyers: int
    expected_rate: float
    actual_rate: float
    auc: float | None
    """None when all of the buyers came back, or none did."""
    backtest: bool
    """True when the scores were made afterwards from the rows up to `as_of`, and not issued on that day."""


@dataclass(frozen=True)
class RepeatSummary:
    as_of: date
    window_days: int
    new_days: int
    buyers: int
    expected_rate: float
    groups: tuple[RepeatGroup, ...]
    """The largest few of each dimension, with the highest expected rate first."""
    outcomes: tuple[RepeatOutcome, ...]
    """Oldest first."""
