"""A country's public holidays and its days of rest."""

from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from daybreak.core.errors import InputError

if TYPE_CHECKING:
    from holidays import HolidayBase


class PublicHolidays(NamedTuple):
    names: dict[date, str]
    weekend: frozenset[int]


@lru_cache(maxsize=64)
def public_holidays(code: str | None, first_year: int, last_year: int) -> PublicHolidays:
    """With no country there are none, and the weekend is Saturday and Sunday."""
    if not code:
        return PublicHolidays({}, frozenset({5, 6}))
    listed = look_up_country(code, range(first_year, last_year + 1))
    return PublicHolidays({day: listed.get_list(day)[0] for day in sorted(listed)}, frozenset(listed.weekend))


def look_up_country(code: str, years: Iterable[int] = ()) -> "HolidayBase":
    """With no years it only checks the code, and works out no holiday."""
    import holidays

    country, _, region = code.upper().partition("-")
    try:
        return holidays.country_holidays(country, region or None, years)
    except NotImplementedError:
        raise InputError(f"No public holidays are known for '{code}'. Use an ISO code such as US or AU-VIC.") from None
