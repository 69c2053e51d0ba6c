"""Steps that users take in order: `[funnels.*]`."""

import re

from pydantic import Field, field_validator

from daybreak.config.sources import EventNames, Watching

_MOST_STEPS = 12


class FunnelSettings(Watching):
    steps: tuple[EventNames, ...] = Field(description="The events' names, in order. A step may be a list of names.")
    within_days: int = Field(0, ge=0, le=365, description="How many days after the day of entry the last step may be.")

    @field_validator("steps")
    @classmethod
    def _are_a_funnel(cls, steps: tuple[EventNames, ...]) -> tuple[EventNames, ...]:
        if not 2 <= len(steps) <= _MOST_STEPS:
            raise ValueError(f'name from 2 to {_MOST_STEPS} events, such as ["view_item", "purchase"]')
        return steps

    def step_metrics(self, funnel: str) -> tuple[str, ...]:
        """The names of the rates at which users reach each step after the first, such as `checkout_add_to_cart`."""
        words = ["_".join(re.findall(r"[a-z0-9]+", step[0].lower())) for step in self.steps[1:]]
        return tuple(
            f"{funnel}_{word}" if word and words.count(word) == 1 else f"{funnel}_step_{number}"
            for number, word in enumerate(words, 2)
        )
