"""The main config file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self, cast, get_args

from pydantic import Field, PrivateAttr, field_validator, model_validator

from daybreak.config.alerts import AlertSettings
from daybreak.config.base import Name, ProjectPath, Section, TimeZone
from daybreak.config.calendar import EventSettings, FiscalSettings
from daybreak.config.channels import EmailSettings, Recipients, ServiceSettings, SlackSettings, StateSettings
from daybreak.config.dbt import DbtSettings
from daybreak.config.funnels import FunnelSettings
from daybreak.config.groups import GroupSettings
from daybreak.config.growth import COHORT_METRICS, CohortSettings, TargetSettings
from daybreak.config.repeat import RepeatSettings
from daybreak.config.report import ReportSettings
from daybreak.config.sources import DAILY_RETENTION, ActivitySettings, Limits, MetricSettings, WarehouseSettings
from daybreak.config.style import StyleSettings
from daybreak.core.calendar import Calendar, Event
from daybreak.core.errors import InputError
from daybreak.core.holidays import look_up_country
from daybreak.core.period import Grain
from daybreak.core.retention import Retention

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class Settings(Section):
    name: str = Field("Daybreak", description="The product's name, shown on every report.")
    timezone: TimeZone = Field("UTC", description="Where a day begins and ends.")
    source_timezone: TimeZone = Field("UTC", description="The zone of timestamps that carry none.")
    country: str | None = Field(None, description="Whose public holidays apply: `US`, or `AU-VIC` for a region.")
    currency: str = Field("USD", pattern=r"^[A-Z]{3}$", description="The currency of metrics with that unit.")
    week_start: Weekday = Field("monday", description="The first day of the week.")
    reports: ProjectPath = Field(Path("reports"), validate_default=True, description="The folder of report files.")
    output: ProjectPath = Field(Path(".daybreak"), validate_default=True, description="The folder for all output.")
    simulated: bool = Field(False, description="Labels every report as simulated data.")
    dask_scheduler: str | None = Field(None, description="A Dask scheduler's address, to fit models on a cluster.")

    # Validated even when absent, so that it learns the config file's folder.
    warehouse: WarehouseSettings = Field(cast(WarehouseSettings, {}), validate_default=True)
    activity: ActivitySettings | None = None
    cohorts: CohortSettings | None = None
    metrics: dict[Name, MetricSettings] = Field({})
    funnels: dict[Name, FunnelSettings] = Field({})
    dbt: DbtSettings | None = None
    groups: dict[Name, GroupSettings] = Field({})
    fiscal: FiscalSettings = FiscalSettings()
    events: tuple[EventSettings, ...] = ()
    targets: tuple[TargetSettings, ...] = ()
    alerts: AlertSettings = AlertSettings()
    repeat: RepeatSettings | None = None
    style: StyleSettings = StyleSettings()
    slack: SlackSettings | None = None
    email: EmailSettings | None = None
    owner: Recipients = Recipients()
    state: StateSettings = StateSettings()
    service: ServiceSettings = ServiceSettings()
    limits: Limits = Limits()

    _inputs_only: frozenset[str] = frozenset()
    _by_hour: bool = False
    _entries: dict[str, str] = PrivateAttr({})

    @field_validator("country")
    @classmethod
    def _has_holidays(cls, code: str) -> str:
        try:
            look_up_country(code)
        except InputError:
            raise ValueError(f"no public holidays are known for '{code}'. Use an ISO code such as US or GB") from None
        return code.upper()

    @model_validator(mode="after")
    def _has_one_source_of_users(self) -> Self:
        if self.activity and self.cohorts:
            raise ValueError("[cohorts] stands in for [activity]. Keep one of them")
        return self

    @property
    def retention(self) -> dict[str, Retention]:
        """By name, the retention metrics that count a return of any kind."""
        listed = self.activity.retention if self.activity else None if self.cohorts else ()
        daily = map(Retention.parse, DAILY_RETENTION if listed is None else listed)
        return {each.name: each for each in daily} | self.spare_retention

    @property
    def spare_retention(self) -> dict[str, Retention]:
        """Those that stand in for the default ones in a sparse log. A metric of the user's keeps its name."""
        spare = map(Retention.parse, ("w1", "m1") if self.activity and self.activity.retention is None else ())
        return {each.name: each for each in spare if each.name not in self.metrics}

    @property
    def built_in_metrics(self) -> tuple[str, ...]:
        """Those that `[activity]` or `[cohorts]` yields by itself."""
        if self.activity:
            return ("dau", "new_users", *self.retention, "wau", "mau", "stickiness")
        return COHORT_METRICS if self.cohorts else ()

    @property
    def funnel_metrics(self) -> tuple[str, ...]:
        return tuple(each for name, funnel in self.funnels.items() for each in (name, *funnel.step_metrics(name)))

    @property
    def event_metrics(self) -> dict[str, MetricSettings]:
        return {name: metric for name, metric in self.metrics.items() if metric.is_event_metric}

    @property
    def metric_names(self) -> tuple[str, ...]:
        return (*self.built_in_metrics, *self.metrics, *self.funnel_metrics, *self._entries.values())

    def with_entries(self, wanted: bool) -> Self:
        """With a count of each same-day funnel's entries, since no rate shows that its first step has stopped."""
        names = {name: f"{name}_entries" for name, funnel in self.funnels.items() if wanted and not funnel.within_days}
        copy = self.model_copy()
        copy._entries = {funnel: name for funnel, name in names.items() if name not in self.metric_names}
        return copy

    def entries_of(self, funnel: str) -> str | None:
        return self._entries.get(funnel)

    def with_metrics(self, metrics: Mapping[str, MetricSettings], inputs_only: Iterable[str]) -> Self:
        """With imported metrics. Reports leave out those that only serve a formula, unless they name them."""
        extended = self.model_copy(update={"metrics": {**self.metrics, **metrics}})
        extended._inputs_only = frozenset(inputs_only)
        return extended

    def inputs_of(self, metric: str) -> tuple[str, ...]:
        return self.metrics[metric].inputs if metric in self.metrics else ()

    def with_inputs(self, metrics: Iterable[str]) -> tuple[str, ...]:
        """The metrics and all that their formulas need, each after its own inputs."""
        found: dict[str, None] = {}

        def add(name: str) -> None:
            if name not in found:
                for each in self.inputs_of(name):
                    add(each)
                found[name] = None

        for name in metrics:
            add(name)
        return tuple(found)

    def by_hour(self, wanted: bool = True) -> Self:
        """As an hourly report sees them: each metric that `has_hourly_form` then has that grain."""
        copy = self.model_copy()
        copy._by_hour = wanted
        return copy

    @property
    def is_by_hour(self) -> bool:
        return self._by_hour

    def has_hourly_form(self, metric: str) -> bool:
        """Whether it is one of the log's daily metrics that an hour has too."""
        if own := self.metrics.get(metric):
            if own.formula:
                return all(map(self.has_hourly_form, own.inputs))
            return own.is_event_metric and not own.retention and not own.lag_days
        same_day = ((name, *each.step_metrics(name)) for name, each in self.funnels.items() if not each.within_days)
        return bool(self.activity) and (
            metric in ("dau", "new_users", *self._entries.values()) or any(metric in names for names in same_day)
        )

    def needs_whole_days(self, metric: str) -> bool:
        """Whether it is counted in the log, and has no hourly form."""
        from_log = (
            self._source_of(name) is self.activity for name in self.with_inputs([metric]) if not self.inputs_of(name)
        )
        return bool(self.activity) and not self.has_hourly_form(metric) and any(from_log)

    def is_own_grain(self, metric: str, grain: Grain) -> bool:
        """False for a series of the log's by the hour where these settings are by the day, and the other way round."""
        return (grain == "hour") == self._by_hour or not self.has_hourly_form(metric)

    @property
    def drivers(self) -> dict[str, tuple[str, ...]]:
        """By each metric that has any."""
        users = self.activity or self.cohorts
        watched = {**(users.metrics if users else {}), **self.metrics, **self.funnels}
        driven = {name: each.drivers for name, each in watched.items() if each.drivers}
        # A driver moves days, and not hours.
        return {name: own for name, own in driven.items() if not (self._by_hour and self.has_hourly_form(name))}

    def is_driver(self, metric: str) -> bool:
        return any(metric in drivers for drivers in self.drivers.values())

    def needed_for(self, metrics: Sequence[str]) -> tuple[str, ...]:
        """All that must be read for the metrics: themselves, their drivers, and the inputs of both."""
        return self.with_inputs([*metrics, *(driver for name in metrics for driver in self.drivers.get(name, ()))])

    def _is_decided(self, metric: str) -> bool:
        """A driver that has a plan, or does not alert, is set by the team. Its moves are no news."""
        own = self.metrics.get(metric)
        return own is not None and (own.plan is not None or not own.alerts) and self.is_driver(metric)

    def ready_sql_of(self, metric: str) -> str | None:
        """The warehouse's query speaks of whole days, so it does not hold back an hourly metric."""
        source = self._source_of(metric)
        if source and source.ready_sql is not None and not (self._by_hour and source is self.activity):
            return source.ready_sql or None
        return None if self.grain_of(metric) == "hour" else self.warehouse.ready_sql

    def grain_of(self, metric: str) -> Grain:
        if self._by_hour and self.has_hourly_form(metric):
            return "hour"
        name = self.with_inputs([metric])[0]  # a formula's inputs share one grain
        if own := self.metrics.get(name):
            return Retention.parse(own.retention).grain if own.retention else own.grain
        return self.retention[name].grain if name in self.retention else "day"

    def dimensions_of(self, metric: str) -> tuple[str, ...]:
        """A formula has those that all its inputs have."""
        sources = [self._source_of(name) for name in self.with_inputs([metric]) if not self.inputs_of(name)]
        first, *others = (self.with_groups(source.by if source else ()) for source in sources)
        return tuple(name for name in first if all(name in other for other in others))

    def groups_of(self, by: Sequence[str]) -> dict[str, GroupSettings]:
        """Those that a source with these columns gains. A column of its own keeps its name."""
        return {name: group for name, group in self.groups.items() if group.of in by and name not in by}

    def with_groups(self, by: Sequence[str]) -> tuple[str, ...]:
        return (*by, *self.groups_of(by))

    def _source_of(self, metric: str) -> MetricSettings | ActivitySettings | CohortSettings | None:
        own = self.metrics.get(metric)
        return own if own and own.has_own_rows else self.activity or self.cohorts

    def metrics_of(self, report: ReportSettings, retention_grain: Grain | None = None) -> tuple[str, ...]:
        """Those that the report names, or else all that have its segment's dimensions and suit its period.

        `retention_grain` is known once the log has been read. Without it, this is all that the report may show.
        """
        unsuited = self._unsuited_retention(retention_grain) if retention_grain else set()
        return report.metrics or tuple(
            name
            for name in self.metric_names
            if name not in unsuited and name not in self._inputs_only and not self._is_decided(name)
            if set(report.segment) <= set(self.dimensions_of(name))
            if report.period != "hour" or self.grain_of(name) == "hour" or self.has_hourly_form(name)
        )

    def left_out_of(self, report: ReportSettings, retention_grain: Grain | None = None) -> tuple[str, ...]:
        """The metrics that the report would show, if they had its segment's dimensions."""
        shown = self.metrics_of(report, retention_grain)
        whole = self.metrics_of(report.model_copy(update={"segment": {}}), retention_grain)
        return tuple(name for name in whole if name not in shown)

    def _unsuited_retention(self, grain: Grain) -> set[str]:
        """The default retention metrics to leave out. One with a target or settings of its own was asked for."""
        if not self.activity or self.activity.retention is not None:
            return set()
        shown = {"day": ("day",), "week": ("week", "month")}.get(grain, (grain,))
        asked = {*self.activity.metrics, *(target.metric for target in self.targets)}
        return {name for name, each in self.retention.items() if each.grain not in shown} - asked

    @property
    def calendar(self) -> Calendar:
        events = tuple(Event(e.name, e.start, e.end or e.start, e.metrics, e.closed) for e in self.events)
        return Calendar(self.country, events, get_args(Weekday).index(self.week_start), self.fiscal.year)
