"""How one value compares with what was expected."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Status = Literal["normal", "unusual", "alert", "unjudged"]
"""Inside the 95% band; outside it; part of an incident; or with no value or too little history."""


@dataclass(frozen=True)
class Reading:
    """A value beside its forecast. None is missing, still to come, or too little history."""

    date: datetime
    value: float | None
    expected: float | None
    lo_95: float | None
    hi_95: float | None
    lo_80: float | None = None
    hi_80: float | None = None

    @property
    def gap(self) -> float | None:
        return None if self.value is None or self.expected is None else self.value - self.expected

    @property
    def change(self) -> float | None:
        """The gap as a share of the expected value: -0.09 is 9% below."""
        return self.gap / abs(self.expected) if self.gap is not None and self.expected else None


@dataclass(frozen=True)
class Verdict:
    reading: Reading
    """During an incident and just after it, the forecast is the one made before the incident."""
    status: Status
    shortfall: float = 0.0
    """The share by which a first reading is usually short. The status allows for it."""

    @property
    def provisional(self) -> bool:
        return self.shortfall != 0


@dataclass(frozen=True)
class Correction:
    """A date already reported, restated enough to change its verdict."""

    before: Verdict
    after: Verdict


@dataclass(frozen=True)
class Lateness:
    """Why a metric's newest date cannot be judged yet."""

    metric: str
    reason: Literal["not_ready", "stale", "stopped"]
    """The readiness query says no; the values end early; or events stop part-way, in a late load or an outage."""
    due: datetime
    """The date that should have been complete."""
    through: datetime | None
    """The newest date that is."""
    last_event: datetime | None = None
