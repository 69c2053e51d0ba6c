"""A goal for a metric."""

from dataclasses import dataclass
from datetime import date

from daybreak.core.segment import TOTAL, Segment


@dataclass(frozen=True)
class Target:
    """A level to stand at on `last_day` or, with `first_day`, a total for that period."""

    metric: str
    value: float
    last_day: date
    first_day: date | None = None
    segment: Segment = TOTAL
