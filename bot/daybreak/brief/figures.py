"""The numbers that a Brief holds about metrics. `None` means unknown; shares and changes are fractions."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from daybreak.core.calendar import Interval
from daybreak.core.explanation import Explanation
from daybreak.core.kinds import Basis
from daybreak.core.period import Period
from daybreak.core.segment import Segment


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Band(Value):
    expected: float
    lo_80: float
    hi_80: float
    lo_95: float
    hi_95: float


class Gap(Value):
    """How an actual differs from the `reference` that it is compared with."""

    reference: float
    difference: float
    change: float | None
    """The difference as a share of the reference. None where that is zero or negative."""


class Point(Value):
    """One date on a chart. Past dates have a value, and future ones only a band."""

    at: datetime
    value: float | None = None
    band: Band | None = None
    mark: Literal["unusual", "alert"] | None = None


Status = Literal["expected", "unusual", "alert", "unjudged", "late", "gap"]
"""Inside the 95% band; outside it; part of an incident; with no band or value; not loaded yet; short of dates."""
Standing = Status | Literal["too_young", "young", "not_due", "minor", "short", "no_cohort", "closed", "empty"]


class DriverNote(Value):
    """A driver that was far enough from its usual value to move what was expected."""

    label: str
    against_usual: Gap
    effect: Gap
    """The expected value against what it would have been at the driver's usual value."""


class Reading(Value):
    """One metric in the report's period."""

    metric: str
    status: Status
    period: Period | None
    """What the figures cover. It is earlier than the report's period for a metric that lags or is late."""
    basis: Basis | None = None
    """None when the period is a single one of the metric's dates."""
    actual: float | None = None
    cohort_size: float | None = None
    """For retention, how many new users it follows."""
    closed: bool = False
    """The date is closed, as is usual for its weekday, its holiday or its season."""
    short: bool = False
    """Its trailing window or its cohort takes in an earlier day that was lost."""
    too_young: bool = False
    """The metric has too little history to alert."""
    is_due: bool = True
    """False when no new value falls due in the report's period, as for a monthly metric on most days."""
    minor: bool = False
    """Outside its band, but by little, in a metric that does not alert."""
    special: bool = False
    """The date is in an event, or on or next to a holiday."""
    provisional: bool = False
    band: Band | None = None
    against_expected: Gap | None = None
    against_previous: Gap | None = None
    """For an hour or a day, the same one last week. For a week or a month, the one before."""
    against_last_year: Gap | None = None
    unusual_days: int = 0
    """In a week or a month, how many days were outside their own bands."""
    missing_days: int = 0
    """How many of its days have no value, which makes a total short."""
    drivers: tuple[DriverNote, ...] = ()
    history: tuple[Point, ...] = ()

    @property
    def miss(self) -> float | None:
        return self.against_expected.change if self.against_expected else None

    @property
    def standing(self) -> Standing:
        """The status, unless there is more to say. Only a whole, due and judged value stands as expected."""
        if self.actual is not None and self.status in ("alert", "late"):
            return self.status
        if self.status == "gap" or (self.short and self.status != "unjudged"):
            return "short" if self.short else "gap"
        if self.actual is None:
            if self.period is None and self.status == "unjudged":
                return "too_young"
            return "closed" if self.closed else "no_cohort" if self.cohort_size == 0 else "empty"
        if not self.is_due and self.status != "unjudged":
            return "not_due"
        return "minor" if self.minor else "young" if self.too_young and self.status == "expected" else self.status


Assumption = Literal["recovery", "persistence"]
"""What a forecast takes an open incident to do: end at once, or go on."""


class MetricOutlook(Value):
    metric: str
    model: str
    points: tuple[Point, ...]
    """Recent actuals, then the forecast."""
    last_day: date
    ahead: float
    """The forecast's daily mean over its last 7 days."""
    against_now: Gap | None
    """`ahead` against the mean of the latest 7 days."""
    against_last_forecast: Gap | None = None
    """The coming days' mean, against what the forecast of a week earlier said for the same days."""
    assumes: Assumption | None = None
    is_noise: bool = False
    """The band grows so wide that a chart would show nothing else."""


class Heading(Value):
    """Where an hourly metric's day will end."""

    metric: str
    segment: Segment
    through: datetime
    """The end of the last whole hour."""
    so_far: float
    band: Band
    against_expected: Gap | None
    """Against the forecast for the day from its start, or from before an incident that began earlier."""
    assumes: Assumption | None = None


class ToDate(Value):
    """A metric from the start of its week, month, quarter or year through `last_day`."""

    interval: Interval
    first_day: date
    last_day: date
    actual: float | None
    """None where the data begins later than `first_day`."""
    lost_dates: int = 0
    """The days, or a longer metric's own dates, that are lost. A total that lacks any is compared with nothing."""
    against_last_year: Gap | None = None
    against_plan: Gap | None = None


class TrendPoint(Value):
    """A week or a month. One that is not over has a band in place of a value."""

    period: Period
    value: float | None = None
    is_short: bool = False
    """The value lacks lost days."""
    band: Band | None = None
    last_year: float | None = None
    target: float | None = None


class Trend(Value):
    metric: str
    weeks: tuple[TrendPoint, ...]
    months: tuple[TrendPoint, ...]
    to_date: tuple[ToDate, ...]
    is_noise: bool = False
    """It rests on so few users that a chart would show only chance."""


class Highlight(Value):
    """One of the things that changed most: an incident, or else a metric's move over the period."""

    metric: str
    incident: str | None = None
    """The id of the incident that leads one of the Brief's stories."""
    explanation: Explanation | None = None
    worth: float | None = None
    """What the move added to the money at the top of the Brief's tree."""


class SegmentFigure(Value):
    value: float | None
    size: float | None = None
    """A rate's denominator."""
    against_rest: Gap | None = None
    """Set only where chance would not explain the difference from all the other segments."""


class SegmentRow(Value):
    segment: Segment
    figures: tuple[SegmentFigure, ...]


class SegmentColumn(Value):
    metric: str
    first_day: date
    last_day: date
    overall: SegmentFigure


class SegmentTable(Value):
    """One dimension's largest values, with a figure for each column."""

    dimension: str
    columns: tuple[SegmentColumn, ...]
    rows: tuple[SegmentRow, ...]
    smaller: int = 0
    """How many more values there are."""


class Mover(Value):
    """A segment against the period before."""

    metric: str
    segment: Segment
    actual: float
    against_previous: Gap


class FunnelStep(Value):
    name: str
    users: float
    """Those who reached it. A user counts once for each day on which they entered."""
    rate: float | None
    """Their share of those who reached the step before."""
    against_previous: Gap | None
    """`rate` against that of the period before."""


class Funnel(Value):
    metric: str
    period: Period
    """When its users entered. It is earlier than the report's period while they may still convert."""
    steps: tuple[FunnelStep, ...]
    rate: float


class Accuracy(Value):
    """How next-day forecasts of one metric turned out."""

    metric: str
    source: Literal["issued", "backtest"]
    days: int
    error: float
    """Absolute error as a share of the actuals."""
    inside_80: float
    inside_95: float
    gain: float | None
    """How much smaller the error is than that of "same day last week"."""


class Phase(Value):
    """A metric's daily mean before, during or after an event, against the forecast from before it."""

    first_day: date
    last_day: date
    actual: float
    band: Band | None = None
    lift: Gap | None = None
    lift_range: tuple[float, float] | None = None
    """The 95% band of `lift.difference`. The lift is clear only when this excludes zero."""
    total_lift: float | None = None
    """The lift summed over the days, for a metric that adds."""

    @property
    def is_clear(self) -> bool:
        return self.lift_range is not None and not self.lift_range[0] <= 0 <= self.lift_range[1]


class EventEffect(Value):
    metric: str
    before: Phase
    during: Phase
    after: Phase | None
    points: tuple[Point, ...]
