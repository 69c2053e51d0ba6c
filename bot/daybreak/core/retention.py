"""Which retention a metric measures."""

import re
from dataclasses import dataclass
from typing import Self

from daybreak.core.period import Grain

_GRAINS: dict[str, Grain] = {"d": "day", "w": "week", "m": "month"}
_MOST_DAYS: dict[Grain, int] = {"day": 1, "week": 7, "month": 31}


@dataclass(frozen=True)
class Retention:
    """The share of a day's, calendar week's or calendar month's new users who are back `age` such periods later."""

    grain: Grain
    age: int

    @classmethod
    def parse(cls, code: str) -> Self:
        if not re.fullmatch(r"[dwm][1-9][0-9]{0,2}", code):
            raise ValueError(f"'{code}' is not a retention. Write d, w or m and a number from 1 to 999, such as w1")
        return cls(_GRAINS[code[0]], int(code[1:]))

    @property
    def name(self) -> str:
        return f"retention_{self.grain[0]}{self.age}"

    @property
    def label(self) -> str:
        return f"{self.grain.title()}-{self.age} retention"

    @property
    def most_days(self) -> int:
        """The longest that it can be from a cohort's first day to that of the period in which it is counted."""
        return self.age * _MOST_DAYS[self.grain]
