"""Goals: `[[targets]]`."""

from datetime import date
from typing import Self

from pydantic import Field, model_validator

from daybreak.config.base import Name, Section
from daybreak.core.segment import Segment
from daybreak.core.target import Target


class TargetSettings(Section):
    metric: Name = Field(description="The metric's name.")
    value: float = Field(description="The level to stand at, or the total to reach.")
    by: date = Field(description="The deadline.")
    since: date | None = Field(None, description="The first day of the period, which makes the target a total.")
    segment: dict[str, str] = Field({}, description="Limits the target to one segment.")

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.since and self.since > self.by:
            raise ValueError("since must not be later than by")
        return self

    @property
    def target(self) -> Target:
        return Target(self.metric, self.value, self.by, self.since, Segment.of(self.segment))
