"""What a metric is, apart from its values."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from daybreak.core.errors import InputError, suggest
from daybreak.core.formula import Expression, names_in, parse
from daybreak.core.period import Grain
from daybreak.core.retention import Retention

if TYPE_CHECKING:
    from daybreak.core.kinds import Arithmetic

Kind = Literal["sum", "ratio", "distinct", "level", "mean"]
"""The names in `kinds.KINDS` that a user can give."""
FormulaKind = Literal["formula_total", "formula_rate", "formula_mean"]
"""The other names there. They are for formulas that do not amount to a plain sum, level or ratio."""
Unit = Literal["number", "percent", "currency"]
Direction = Literal["up", "down", "neither"]
MOST_DRIVERS = 10


@dataclass(frozen=True)
class Metric:
    name: str
    label: str = ""
    kind: Kind | FormulaKind = "sum"
    unit: Unit = "number"
    currency: str = "USD"
    grain: Grain = "day"
    dimensions: tuple[str, ...] = ()
    good: Direction = "up"
    lag_days: int = 0
    """How many days after a date its value is complete: N for day-N retention."""
    alerts: bool = True
    min_change: float = 0.0
    """The smallest gap worth an alert, as a share of the expected value."""
    alert_below: float | None = None
    alert_above: float | None = None
    factors: tuple[str, ...] = ()
    """The metrics whose product this one is."""
    drivers: tuple[str, ...] = ()
    """The metrics that move this one."""
    model: str = "default"
    """The model that forecasts the outlook. Verdicts always use the default engine."""
    definition: str = ""
    """A digest of all that decides the values, so that a changed query starts a new stored series."""
    formula: str = ""
    retention: Retention | None = None
    steps: tuple[str, ...] = ()
    """A funnel's steps, as readers see them."""
    step_metrics: tuple[str, ...] = ()
    """A funnel's metrics for the rate from each step to the next. Their product is the funnel."""
    funnel: str = ""
    """The funnel of which this metric is one step's rate."""
    entries_of: str = ""
    """The funnel whose entries this metric counts."""
    outcome_of: str = ""
    """The funnel whose last step is the event that this metric counts."""

    by_hour: bool = False
    """Whether this is the hourly form of one of a log's daily metrics, whose name it shares."""
    owner: str = ""
    """The Slack member or user group to mention."""
    dashboard: str = ""

    @property
    def stored_name(self) -> str:
        return hourly_name(self.name) if self.by_hour else self.name

    @property
    def lag(self) -> Any:
        """`lag_days` as something to add to a time. Month-N retention waits N calendar months, which may be less."""
        if not self.retention or self.retention.grain != "month":
            return timedelta(days=self.lag_days)
        from pandas import DateOffset

        return DateOffset(months=self.retention.age)

    @property
    def expression(self) -> Expression:
        return parse(self.formula)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The metrics that its formula names."""
        return names_in(self.expression) if self.formula else ()

    @property
    def arithmetic(self) -> "Arithmetic":
        from daybreak.core.kinds import KINDS, RollingDistinct  # `--help` imports this module, and needs no pandas

        is_rolling = self.name in ("wau", "mau") and KINDS[self.kind].is_recounted
        return RollingDistinct() if is_rolling else KINDS[self.kind]

    @property
    def is_echo(self) -> bool:
        """Whether it mostly repeats another metric: WAU, MAU and stickiness follow DAU, and a step its funnel."""
        return bool(self.funnel) or (self.name in ("wau", "mau", "stickiness") and not self.alerts)

    @property
    def title(self) -> str:
        return self.label or self.name[:1].upper() + self.name[1:].replace("_", " ")


def hourly_name(name: str) -> str:
    """The name under which the hourly form of a log's metric is stored."""
    return f"{name}/hour"


def check_metric_name(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"There is no metric '{name}'. {suggest(name, known)}")
