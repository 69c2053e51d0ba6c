"""What a config asks to be counted in its log, beside active users: event metrics, funnels and retention."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from daybreak.config.settings import Settings
from daybreak.config.sources import EVERY_EVENT
from daybreak.core.cohorts import CURVE_AGES
from daybreak.core.period import Grain
from daybreak.core.retention import Retention


@dataclass(frozen=True)
class Selection:
    """Some of a log's rows. The default is all."""

    events: tuple[str, ...] = ()
    where: str = ""

    @classmethod
    def of(cls, events: Sequence[str] | None, where: str | None = None) -> Self:
        return cls(() if not events or EVERY_EVENT in events else tuple(sorted(set(events))), where or "")

    def overlaps(self, other: Self) -> bool:
        return not self.events or not other.events or bool(set(self.events) & set(other.events))


EVERYTHING = Selection()


@dataclass(frozen=True)
class Total:
    rows: Selection
    column: str | None
    """What to add up. None counts the rows."""


@dataclass(frozen=True)
class DistinctCount:
    rows: Selection
    column: str | None
    """The ids to count. None is the log's users."""


@dataclass(frozen=True)
class Returns:
    rows: Selection
    retention: Retention


@dataclass(frozen=True)
class Funnel:
    steps: tuple[Selection, ...]
    within_days: int

    def order(self, step: int, moment: str, earlier: str) -> list[str]:
        """SQL conditions on a step's time, where `earlier` and a step's place name the time of that step.

        One event cannot be two steps, so a step that repeats an earlier one has to be later than that.
        """
        repeated = [place for place, each in enumerate(self.steps[:step]) if self.steps[step].overlaps(each)]
        return [f"{moment} >= {earlier}{step - 1}"] * (step > 0) + [
            f"{moment} > {earlier}{place}" for place in repeated
        ]


@dataclass(frozen=True)
class Measures:
    """Each is keyed by its metric's name. Queries and stored tables know it by its place."""

    totals: Mapping[str, Total] = field(default_factory=dict)
    distinct: Mapping[str, DistinctCount] = field(default_factory=dict)
    returns: Mapping[str, Returns] = field(default_factory=dict)
    funnels: Mapping[str, Funnel] = field(default_factory=dict)
    lag_days: int = 0
    """The longest that any of them goes on changing after its date."""
    wants_curves: bool = True
    """False where the only retention by week, month or event is the default one, which a dense log does not show."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        totals, distinct = {}, {}
        returns = {name: Returns(EVERYTHING, retention) for name, retention in settings.retention.items()}
        user = settings.activity.user.lower() if settings.activity else ""
        for name, metric in settings.event_metrics.items():
            rows = Selection.of(metric.event, metric.where)
            if metric.retention:
                returns[name] = Returns(rows, Retention.parse(metric.retention))
            elif metric.distinct:
                distinct[name] = DistinctCount(rows, None if metric.distinct.lower() == user else metric.distinct)
            else:
                totals[name] = Total(rows, metric.summed)
        funnels = {
            name: Funnel(tuple(map(Selection.of, funnel.steps)), funnel.within_days)
            for name, funnel in settings.funnels.items()
        }
        lags = [metric.lag_days for metric in settings.event_metrics.values()]
        lags += [funnel.within_days for funnel in funnels.values()]
        is_asked = bool(settings.activity and settings.activity.retention) or len(returns) > len(settings.retention)
        return cls(totals, distinct, returns, funnels, max(lags, default=0), is_asked)

    def only(self, names: Collection[str]) -> Self:
        """Those of these metrics, none of which is a retention."""
        return type(self)(
            totals={name: each for name, each in self.totals.items() if name in names},
            distinct={name: each for name, each in self.distinct.items() if name in names},
            funnels={name: each for name, each in self.funnels.items() if name in names},
        )

    def selections_of(self, name: str) -> tuple[Selection, ...]:
        if name in self.funnels:
            return self.funnels[name].steps
        return tuple(kind[name].rows for kind in (self.totals, self.distinct, self.returns) if name in kind)

    @cached_property
    def selections(self) -> list[Selection]:
        names = (*self.totals, *self.distinct, *self.returns, *self.funnels)
        return _unique(rows for name in names for rows in self.selections_of(name))

    @cached_property
    def event_names(self) -> list[str]:
        return sorted({name for rows in self.selections for name in rows.events})

    @cached_property
    def conditions(self) -> list[str]:
        return sorted({rows.where for rows in self.selections if rows.where})

    @property
    def summed_columns(self) -> list[str]:
        return sorted({total.column for total in self.totals.values() if total.column})

    @property
    def id_columns(self) -> list[str]:
        """The columns other than the user's whose distinct values are counted."""
        return sorted({count.column for count in self.distinct.values() if count.column})

    def counted_by(self, column: str | None) -> list[Selection]:
        return _unique(count.rows for count in self.distinct.values() if count.column == column)

    def returning_by(self, grain: Grain) -> list[Selection]:
        """What counts as a return in cohorts of that grain. The daily cohorts of any event are counted in any case."""
        found = _unique(each.rows for each in self.returns.values() if each.retention.grain == grain)
        return [rows for rows in found if (rows, grain) != (EVERYTHING, "day")]

    def ages(self, grain: Grain) -> list[int]:
        """The ages that are metrics, which every segment needs."""
        return sorted({each.retention.age for each in self.returns.values() if each.retention.grain == grain})

    def oldest_age(self, grain: Grain) -> int:
        return max([CURVE_AGES[grain], *self.ages(grain)])

    def column(self, rows: Selection) -> str:
        """The name under which queries and tables hold a figure about these rows."""
        return f"rows_{self.selections.index(rows)}"


def _unique(selections: Iterable[Selection]) -> list[Selection]:
    return list(dict.fromkeys(selections))
