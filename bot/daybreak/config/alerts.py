"""When Daybreak speaks up: `[alerts]`."""

from pydantic import Field

from daybreak.config.base import Section


class AlertSettings(Section):
    sensitivity: float = Field(
        6, gt=0, le=365, description="False incidents a year on quiet data, shared by all metrics and their segments."
    )
