"""One report: a TOML file in `reports/`."""

from contextlib import suppress
from datetime import datetime, time
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from daybreak.config.base import Name, TimeZone
from daybreak.config.channels import Recipients
from daybreak.core.period import is_shorter, local_time

SectionName = Literal[
    "highlights",
    "targets",
    "tree",
    "trends",
    "metrics",
    "incidents",
    "funnels",
    "segments",
    "movers",
    "outlook",
    "accounting",
    "retention",
    "cohorts",
    "repeat",
    "record",
]
_SHORT_SECTIONS: tuple[SectionName, ...] = ("incidents", "metrics", "targets", "outlook", "record")


def _cron(expression: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        if len(expression.split()) != 5:
            raise CronSimError("Wrong number of fields")
        next(CronSim(expression, datetime(2000, 1, 1)))
    except CronSimError as error:
        raise ValueError(f"{error}. Use five cron fields: '0 8 * * *' is 08:00 daily") from None
    except StopIteration:
        raise ValueError("it never fires, since no date fits all its fields") from None
    return expression


def _times(hours: str) -> tuple[time, time]:
    start, end = (datetime.strptime(part.strip(), "%H:%M").time() for part in hours.split("-"))
    return start, end


def _hours(text: str) -> str:
    with suppress(ValueError):
        if len(set(_times(text))) == 2:
            return text
    raise ValueError('give two different times of day, such as "22:00-07:00"')


Hours = Annotated[str, AfterValidator(_hours)]
Cron = Annotated[str, AfterValidator(_cron)]


class ReportSettings(Recipients):
    title: str = Field("", description="Shown beside the project's name.")
    period: Literal["hour", "day", "week", "month", "quarter"] = Field("day", description="What one report covers.")
    schedule: Cron | None = Field(None, description="When `serve` runs it, in cron form.")
    timezone: TimeZone | None = Field(None, description="The schedule's zone. Days are still cut in the project's.")
    metrics: tuple[Name, ...] = Field((), description="The metrics to show, in order. The default is all.")
    segment: dict[str, str] = Field({}, description="Limits the report to one segment.")
    sections: tuple[SectionName, ...] = Field((), description="The sections to show. The default suits the period.")
    alerts_only: bool = Field(False, description="Send nothing while all is well.")
    event: str | None = Field(None, description="The name of an event, which makes this its campaign review.")
    quiet_hours: Hours | None = Field(
        None, description="Such as `22:00-07:00`. An hourly report then sends only thresholds and severe incidents."
    )

    @model_validator(mode="after")
    def _is_quiet_only_by_the_hour(self) -> Self:
        if self.quiet_hours and self.period != "hour":
            raise ValueError('quiet_hours needs period = "hour". Any other report goes out when its schedule says')
        return self

    def is_quiet_at(self, moment: datetime, project_zone: str) -> bool:
        """Quiet hours are on the schedule's clock."""
        if not self.quiet_hours:
            return False
        (start, end), at = _times(self.quiet_hours), local_time(moment, self.timezone or project_zone).time()
        return start <= at < end if start < end else not end <= at < start

    @property
    def shown_sections(self) -> tuple[SectionName, ...]:
        return self.sections or (get_args(SectionName) if is_shorter("day", self.period) else _SHORT_SECTIONS)
