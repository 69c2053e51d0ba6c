"""The repeat-buyer model: `[repeat]`."""

from pydantic import Field

from daybreak.config.sources import LogSource


class RepeatSettings(LogSource):
    window_days: int = Field(180, gt=0, description="Predict a purchase within this many days.")
    schedule: str = Field("0 3 * * 0", description="When `serve` retrains the model and scores buyers, in cron form.")
