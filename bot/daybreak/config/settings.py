"""The main config file."""

from datetime import date
from pathlib import Path
from typing import Literal, Self, cast, get_args

from pydantic import Field, field_validator, model_validator

from daybreak.config.alerts import AlertSettings
from daybreak.config.base import Name, ProjectPath, Section, TimeZone
from daybreak.config.channels import EmailSettings, Recipients, ServiceSettings, SlackSettings, StateSettings
from daybreak.config.growth import COHORT_METRICS, CohortSettings, TargetSettings
from daybreak.config.repeat import RepeatSettings
from daybreak.config.report import ReportSettings
from daybreak.config.sources import ACTIVITY_METRICS, ActivitySettings, Limits, MetricSettings, WarehouseSettings
from daybreak.config.style import StyleSettings
from daybreak.core.calendar import Calendar, Event
from daybreak.core.errors import InputError
from daybreak.core.holidays import look_up_country
from daybreak.core.period import Grain

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class EventSettings(Section):
    name: str = Field(description="Events with one name share one learnt effect.")
    start: date = Field(description="The first day.")
    end: date | None = Field(None, description="The last day. The default is the first.")
    metrics: tuple[Name, ...] = Field((), description="The metrics that it moves. The default is all.")

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.end and self.end < self.start:
            raise ValueError("end must not be earlier than start")
        return self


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
    def metric_names(self) -> tuple[str, ...]:
        return (*(ACTIVITY_METRICS if self.activity else COHORT_METRICS if self.cohorts else ()), *self.metrics)

    def ready_sql_of(self, metric: str) -> str | None:
        """The warehouse's query speaks of whole days, so it does not hold back an hourly metric."""
        source = self.metrics.get(metric) or self.activity or self.cohorts
        if source and source.ready_sql is not None:
            return source.ready_sql or None
        return None if self.grain_of(metric) == "hour" else self.warehouse.ready_sql

    def grain_of(self, metric: str) -> Grain:
        return self.metrics[metric].grain if metric in self.metrics else "day"

    def dimensions_of(self, metric: str) -> tuple[str, ...]:
        source = self.metrics.get(metric) or self.activity or self.cohorts
        return source.by if source else ()

    def metrics_of(self, report: ReportSettings) -> tuple[str, ...]:
        """Those that the report names, or else all that have its segment's dimensions and suit its period."""
        return report.metrics or tuple(
            name
            for name in self.metric_names
            if set(report.segment) <= set(self.dimensions_of(name))
            if report.period != "hour" or self.grain_of(name) == "hour"
        )

    @property
    def calendar(self) -> Calendar:
        events = tuple(Event(e.name, e.start, e.end or e.start, e.metrics) for e in self.events)
        return Calendar(self.country, events, get_args(Weekday).index(self.week_start))
