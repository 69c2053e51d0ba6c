"""One report: a TOML file in `reports/`."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from daybreak.config.base import Name, TimeZone
from daybreak.config.channels import Recipients

SectionName = Literal[
    "metrics",
    "incidents",
    "tree",
    "funnels",
    "targets",
    "outlook",
    "accounting",
    "retention",
    "cohorts",
    "movers",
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
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{error or 'it never fires'}. Use five cron fields: '0 8 * * *' is 08:00 daily") from None
    return expression


Cron = Annotated[str, AfterValidator(_cron)]


class ReportSettings(Recipients):
    title: str = Field("", description="Shown beside the project's name.")
    period: Literal["hour", "day", "week", "month"] = Field("day", description="What one report covers.")
    schedule: Cron | None = Field(None, description="When `serve` runs it, in cron form.")
    timezone: TimeZone | None = Field(None, description="The schedule's zone. Days are still cut in the project's.")
    metrics: tuple[Name, ...] = Field((), description="The metrics to show, in order. The default is all.")
    segment: dict[str, str] = Field({}, description="Limits the report to one segment.")
    sections: tuple[SectionName, ...] = Field((), description="The sections to show. The default suits the period.")
    alerts_only: bool = Field(False, description="Send nothing while all is well.")
    event: str | None = Field(None, description="The name of an event, which makes this its campaign review.")

    @property
    def shown_sections(self) -> tuple[SectionName, ...]:
        return self.sections or (get_args(SectionName) if self.period in ("week", "month") else _SHORT_SECTIONS)
