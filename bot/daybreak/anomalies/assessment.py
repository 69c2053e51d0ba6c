"""How one value compares with its forecast."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Status = Literal["normal", "unusual", "alert", "unjudged"]
"""Inside the 95% band; outside it; part of an incident; or with no value or too little history."""


@dataclass(frozen=True)
class Observation:
    """A value beside its forecast. None means missing, still to come, or too little history to forecast."""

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


def overall_change(readings: Iterable[Observation]) -> float:
    """Their gaps added up, as a share of all that was expected. It is 0 if nothing was."""
    known = [(reading.gap, abs(reading.expected or 0)) for reading in readings if reading.gap is not None]
    expected = sum(size for _, size in known)
    return sum(gap for gap, _ in known) / expected if expected else 0.0


@dataclass(frozen=True)
class Assessment:
    reading: Observation
    """During an incident and just after it, the forecast is the one made before the incident."""
    status: Status
    shortfall: float = 0.0
    """The share by which a first reading is usually short. The status allows for it."""

    @property
    def provisional(self) -> bool:
        return self.shortfall != 0


@dataclass(frozen=True)
class Correction:
    """A date already reported, restated enough to change its assessment."""

    before: Assessment
    after: Assessment
