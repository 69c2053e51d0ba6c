"""How the company divides its year: `[fiscal]`."""

from typing import Literal

from pydantic import Field

from daybreak.config.base import Section
from daybreak.core.calendar import FiscalYear, YearEnd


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
