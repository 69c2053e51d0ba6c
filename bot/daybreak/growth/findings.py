"""What the cohort model tells a report. Plain values only, so that a Brief can carry them. 0.2 means 20%."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from daybreak.core.period import Grain
from daybreak.core.target import Target


@dataclass(frozen=True)
class CohortRow:
    """The users who were new in one week or month."""

    first_day: date
    last_day: date
    size: float
    rates: tuple[float | None, ...]
    """Retention at each of the grid's ages. None when the cohort is empty."""
    observed: int
    """How many of the leading rates are fact. The rest are forecast, wholly or in part."""


@dataclass(frozen=True)
class RetentionGrid:
    """The completed triangle: a heat map with a few ages, or curves with all of them."""

    grain: Grain
    ages: tuple[int, ...]
    rows: tuple[CohortRow, ...]
    age_grain: Grain = "day"
    metric: str = ""
    """Set where the grid follows one retention metric's periods and event. It then holds no forecast."""


@dataclass(frozen=True)
class StackLayer:
    first_day: date | None
    """None for the old users, from before the other layers."""
    last_day: date
    values: tuple[float, ...]


@dataclass(frozen=True)
class CohortStack:
    """DAU by when its users were new, oldest layer first. The last layer is the users still to come."""

    dates: tuple[date, ...]
    layers: tuple[StackLayer, ...]
    last_actual: date


@dataclass(frozen=True)
class DauPart:
    name: Literal["new", "retained", "old"]
    actual: float
    expected: float
    gap: float
    share: float | None
    """Of the whole gap. It is negative for a part that moved the other way."""


@dataclass(frozen=True)
class ResidualSplit:
    """A day's DAU against its expected value. The parts' gaps add up to `gap`."""

    day: date
    gap: float
    parts: tuple[DauPart, ...]
    """Largest share first. Retained users are 1 to 91 days old, and old users are older."""


@dataclass(frozen=True)
class CohortCost:
    """Recent cohorts that retain clearly worse than those before them, and the DAU that this loses on `day`."""

    first_day: date
    last_day: date
    users: float
    retention_change: float
    day: date
    dau_change: float


@dataclass(frozen=True)
class OutlookChange:
    """Why the DAU forecast for `day` differs from the one made on `since`. The three causes add up to `change`."""

    day: date
    since: date
    before: float
    after: float
    change: float
    relative_change: float | None
    new_users: float
    retention: float
    old_users: float


@dataclass(frozen=True)
class CohortComparison:
    """The retention of some days' cohorts, against that of the four weeks before."""

    first_day: date
    last_day: date
    users: float
    users_before: float
    ages: tuple[int, ...]
    """Those of 1, 7 and 30 that the cohorts have reached."""
    rates: tuple[float, ...]
    rates_before: tuple[float, ...]
    change: float
    """Over all the ages reached, with each calendar day's effect taken out."""
    is_clear: bool
    """Whether the change is beyond the noise."""


Persistence = Literal["ends", "fades", "lasts"]


@dataclass(frozen=True)
class TargetStatus:
    target: Target
    state: Literal["open", "met", "missed", "unknown"]
    is_ceiling: bool = False
    """True for a metric where down is good: the aim is to stay at or under the value."""
    is_average: bool = False
    """True for a period of a ratio or a distinct count, whose days are averaged and not added."""
    current: float | None = None
    """The latest level, or the period's figure so far."""
    progress: float | None = None
    """`current` as a share of the target."""
    expected: float | None = None
    """At the deadline, like the band."""
    lo_80: float | None = None
    hi_80: float | None = None
    chance: float | None = None
    pace: float | None = None
    """For a level, the recent change for each date. For a period, the amount so far for each open date."""
    needed_pace: float | None = None
    extra_new_users: float | None = None
    """When a DAU target is under 50% likely: the extra new users a day that would bring it to 50%, if any would."""
    retention_lift: float | None = None
    """The rise in future cohorts' retention that would do the same."""
    note: str = ""
    """Why the state is unknown."""
    forecast_pace: float | None = None
    """The pace that leads to `expected`, as `needed_pace` leads to the target."""
    grain: Grain = "day"
    """The length of the dates that the paces are for."""
    is_level: bool = False
    """True where the value at the deadline counts, as it does for a stock even if the target names a first day."""
    is_weekly_average: bool = False
    """True for a level with a weekly rhythm. `current` and `expected` are then means of seven days."""
    lost_dates: int = 0
    lost_amount: float | None = None
    """What lost dates add to a total beyond `current`, going by their forecasts. An average leaves them out."""
    incident: Persistence | None = None
    """Where an incident is open on the series: what the chance assumes of it."""
