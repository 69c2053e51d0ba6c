"""How a column tells the time, as found from a few of its values."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, Self

import pandas as pd

from daybreak.core.errors import InputError
from daybreak.warehouse.dialects import Dialect
from daybreak.warehouse.times import DAY_DIGITS, ISO_DATE, digits_format, ticks_per_second
from daybreak.warehouse.zones import DAY, Zones, day_number

_ISO = re.compile(ISO_DATE + r"([ T]\d\d:\d\d[\d:.]* ?(?P<zone>Z|[+-]\d\d:\d\d)?)?")


@dataclass(frozen=True)
class Clock:
    kind: Literal["date", "wall", "zoned", "epoch", "digits"]
    """`wall` is a timestamp with no zone. `digits` is a date such as 20270131."""
    is_text: bool = False
    ticks: int = 1
    """An epoch column's units in a second."""

    @classmethod
    def of(cls, sample: pd.Series, where: str) -> Self:
        value = sample.iloc[0]
        if isinstance(value, datetime):
            return cls("zoned" if value.tzinfo else "wall")
        if isinstance(value, date):
            return cls("date")
        if digits_format(pd.to_numeric(sample, errors="coerce")) == DAY_DIGITS:
            return cls("digits", isinstance(value, str))
        if pd.api.types.is_numeric_dtype(sample) and (ticks := ticks_per_second(sample)):
            return cls("epoch", ticks=ticks)
        if found := _ISO.fullmatch(str(value)):
            return cls("zoned" if found["zone"] else "wall", is_text=True)
        raise InputError(f"{where} holds '{str(value)[:40]}', which is not a time. Cast it to a timestamp in `sql`.")

    def literal(self, day: date, dialect: Dialect) -> str:
        """A value to compare the column with as it is, so that indexes and partitions can be used."""
        if self.kind == "epoch":
            return str(day_number(day) * DAY * self.ticks)
        written = day.strftime(DAY_DIGITS) if self.kind == "digits" else day.isoformat()
        if self.is_text:
            return f"'{written}'"
        return written if self.kind == "digits" else dialect.date(day)

    def seconds(self, column: str, dialect: Dialect) -> str:
        """Seconds since 1970, before any shift to local time."""
        if not dialect.wall_seconds:
            raise InputError(f"Daybreak cannot count a log in {dialect.name}. Write [metrics.*] queries for it.")
        if self.kind == "digits" or (self.is_text and not dialect.times_are_text):
            raise InputError(f"The column {column} does not hold dates or timestamps. Cast it in `sql`.")
        if self.kind == "epoch":
            return dialect.divide(dialect.whole.format(column), self.ticks)
        return (dialect.utc_seconds if self.kind == "zoned" else dialect.wall_seconds).format(column)

    def moment(self, column: str, dialect: Dialect) -> str:
        """A value that puts events in order, to the fraction of a second and through a change of the clocks."""
        if not self.is_text:
            return column
        return f"{self.seconds(column, dialect)} * 1000000 + {dialect.text_microseconds.format(column)}"

    def zones(self, configured: Zones) -> Zones:
        """Plain dates never shift, and only a timestamp with no zone is in the source's."""
        if self.kind == "date":
            return Zones(configured.local, configured.local)
        return configured if self.kind == "wall" else Zones(configured.local)


def shifted(seconds: str, shifts: list[tuple[int, int]]) -> str:
    """The newest come first, since most rows are recent."""
    (_, oldest), *later = shifts
    if not later:
        return f"{seconds} + {oldest}" if oldest else seconds
    branches = " ".join(f"WHEN {seconds} >= {since} THEN {shift}" for since, shift in reversed(later))
    return f"{seconds} + CASE {branches} ELSE {oldest} END"
