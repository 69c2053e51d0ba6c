"""The repeat-buyer model: `[repeat]`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from daybreak.config.report import Cron
from daybreak.config.sources import LogSource

Column = Literal["merchant", "action", "item", "category", "brand", "amount", "quantity"]
Action = Literal["buy", "click", "cart", "favourite"]


class RepeatSettings(LogSource):
    window_days: int = Field(180, gt=0, le=3650, description="Predict a purchase within this many days.")
    new_days: int = Field(60, gt=0, le=3650, description="Score those whose first purchase was in this many days.")
    columns: dict[Column, str] = Field({}, description='The log\'s own names for columns: `{ merchant = "store_id" }`.')
    actions: dict[Action, tuple[str, ...]] = Field(
        {}, description='The log\'s own names for actions: `{ buy = ["checkout"] }`.'
    )
    users: LogSource | None = Field(
        None, description="A table of users: `table`, `sql` or `file`, with `user`, and the attributes as `by`."
    )
    model: Literal["logistic", "tree", "forest", "adaboost", "boosting", "blend"] | None = Field(
        None, description="The kind of model to use. The default is chosen by a test on the log's own history."
    )
    schedule: Cron = Field("0 3 * * 0", description="When `serve` retrains the model and scores buyers, in cron form.")

    @model_validator(mode="after")
    def _can_join_users(self) -> Self:
        if self.users and bool(self.users.file) != bool(self.file):
            raise ValueError("the log and users are joined, so make both files or put both in the warehouse")
        if self.users and not self.users.by:
            raise ValueError('name the attributes to use, such as users.by = ["age_band", "gender"]')
        return self
