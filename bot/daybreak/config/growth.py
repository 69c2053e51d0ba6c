"""Goals and aggregate cohorts: `[[targets]]` and `[cohorts]`."""

from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from daybreak.config.base import Name, ProjectPath, Section
from daybreak.config.sources import Loading, Source, Watching
from daybreak.core.calendar import Interval

COHORT_METRICS = ("dau", "new_users", "retention_d1", "retention_d7", "retention_d30")


class TargetSettings(Section):
    metric: Name = Field(description="The metric's name.")
    value: float | None = Field(None, description="The level to stand at, or the total to reach.")
    by: date | None = Field(None, description="The deadline. With `every`, no period ends after it.")
    since: date | None = Field(
        None, description="The first day of the period, which makes the target a total (for a rate or DAU, an average)."
    )
    segment: dict[str, str] = Field({}, description="Limits the target to one segment.")
    every: Interval | None = Field(None, description="Sets a target for each such period, from `since` if given.")
    file: ProjectPath | None = Field(
        None, description="With `every`, a plan in place of `value`: a file with a `date` for each period."
    )
    column: str | None = Field(None, description="The plan's column of values. The default is the metric's name.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How the plan means dates such as 01/02/2027.")
    decimal: Literal[".", ","] | None = Field(None, description="The plan's decimal mark, where 1,234 is ambiguous.")
    sheet: str | None = Field(None, description="The plan's sheet, in a workbook that has several.")

    @model_validator(mode="after")
    def _is_whole_and_in_order(self) -> Self:
        self.require_one_of("value", "file")
        if self.file and not self.every:
            raise ValueError('say what each row of the plan covers, such as every = "month"')
        if self.column and not self.file:
            raise ValueError("column names a column of the plan. Set file too, or remove it")
        if not self.by and not self.every:
            raise ValueError('set a deadline, such as by = 2027-03-31, or make it recur with every = "month"')
        if self.since and self.by and self.since > self.by:
            raise ValueError("since must not be later than by")
        return self


class CohortTable(Source):
    """One of the three aggregates."""

    table: str | None = Field(None, description="A table or view in the warehouse.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.require_one_of("table", "sql", "sql_file", "file")
        if self.by:
            raise ValueError("the three tables share their segments, so set by under [cohorts]")
        return self


class CohortSettings(Loading):
    """Aggregates that stand in for `[activity]`."""

    new_users: CohortTable = Field(description="Rows of `date` and `new_users`.")
    retention: CohortTable = Field(description="Rows of `cohort`, `age`, and `rate` or `count`.")
    old_users: CohortTable | None = Field(None, description="Rows of `date`, `rate` and `size` for all older users.")
    by: tuple[str, ...] = Field((), description="The columns to segment by, which each table must have.")
    metrics: dict[Name, Watching] = Field({}, description="Settings for the tables' metrics, by name.")
