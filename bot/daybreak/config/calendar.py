"""What is known of dates in advance: `[[events]]` and `[fiscal]`."""

from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from daybreak.config.base import Name, Section
from daybreak.core.calendar import FiscalYear, YearEnd


class EventSettings(Section):
    name: str = Field(description="Events with one name share one learnt effect.")
    start: date = Field(description="The first day.")
    end: date | None = Field(None, description="The last day. The default is the first.")
    metrics: tuple[Name, ...] = Field((), description="The metrics that it moves. The default is all.")
    closed: bool = Field(False, description="A closure: its days may have no rows, and are forecast as zero.")

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.end and self.end < self.start:
            raise ValueError("end must not be earlier than start")
        return self


class FiscalSettings(Section):
    """The months, quarters and years of reports and targets."""

    first_month: int = Field(1, ge=1, le=12, description="The month in which the year begins, from 1 to 12.")
    weeks: Literal["4-4-5", "4-5-4", "5-4-4"] | None = Field(
        None, description="Makes months whole weeks, this many in each month of a quarter."
    )
    year_end: YearEnd = Field(
        "nearest", description="With `weeks`: the week's end that is nearest to the year's end, or the last before it."
    )

    @property
    def year(self) -> FiscalYear:
        return FiscalYear(self.first_month, tuple(map(int, self.weeks.split("-"))) if self.weeks else (), self.year_end)
