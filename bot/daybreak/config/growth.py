"""Goals and aggregate cohorts: `[[targets]]` and `[cohorts]`."""

from datetime import date
from typing import Self

from pydantic import Field, model_validator

from daybreak.config.base import Name, Section
from daybreak.config.sources import Loading, Source, Watching
from daybreak.core.segment import Segment
from daybreak.core.target import Target

COHORT_METRICS = ("dau", "new_users", "retention_d1", "retention_d7", "retention_d30")


class TargetSettings(Section):
    metric: Name = Field(description="The metric's name.")
    value: float = Field(description="The level to stand at, or the total to reach.")
    by: date = Field(description="The deadline.")
    since: date | None = Field(
        None, description="The first day of the period, which makes the target a total (for a rate or DAU, an average)."
    )
    segment: dict[str, str] = Field({}, description="Limits the target to one segment.")

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.since and self.since > self.by:
            raise ValueError("since must not be later than by")
        return self

    @property
    def target(self) -> Target:
        return Target(self.metric, self.value, self.by, self.since, Segment.of(self.segment))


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
