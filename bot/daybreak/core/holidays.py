"""A country's public holidays, its days of rest and its moving feasts."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from daybreak.core.errors import InputError

if TYPE_CHECKING:
    from holidays import HolidayBase

Feast = Literal["Easter", "Lunar New Year", "Eid al-Fitr", "Diwali"]
_ENGLISH_NAMES: dict[Feast, str] = {
    "Lunar New Year": r"(^|; )(Chinese|Lunar|Korean) New Year(?!'s Eve)",
    "Eid al-Fitr": r"(^|; )(Eid.[au]l.Fitr|Id.ul.Fitr)(?!.*Eve)",
    "Diwali": r"Diwali|Deepavali",
}
_MAJOR = re.compile("Christmas|Thanksgiving Day|New Year|Easter|Eid al|Chuseok|Diwali|Yom Kippur")
_LONGEST_FEAST = timedelta(days=30)


class PublicHolidays(NamedTuple):
    names: dict[date, str]
    weekend: frozenset[int]
    working_weekends: frozenset[date] = frozenset()
    """Weekend days that are worked to make up for a day off, as in China."""

    def is_working_day(self, day: date) -> bool:
        return day in self.working_weekends or not (day.weekday() in self.weekend or day in self.names)


@lru_cache(maxsize=64)
def public_holidays(code: str | None, first_year: int, last_year: int) -> PublicHolidays:
    """With no country there are none, and the weekend is Saturday and Sunday."""
    if not code:
        return PublicHolidays({}, frozenset({5, 6}))
    listed = look_up_country(code, range(first_year, last_year + 1))
    # A day off in exchange for a working weekend has that day's date in its name, but is one kind of holiday.
    names = {day: re.sub(r" *[(（][^)）]*\d{4}[^)）]*[)）]", "", listed.get_list(day)[0]) for day in sorted(listed)}
    return PublicHolidays(names, frozenset(listed.weekend), frozenset(listed.weekend_workdays))


@lru_cache(maxsize=64)
def major_holidays(code: str | None, first_year: int, last_year: int) -> frozenset[date]:
    """Those for which nearly everything stops, such as Christmas."""
    if not code:
        return frozenset()
    names = look_up_country(code, range(first_year, last_year + 1), "en_US")
    return frozenset(day for day, name in names.items() if _MAJOR.search(name))


def fuller_region(code: str, year: int) -> str | None:
    """A region to name instead, where every region has at least two holidays more than its country's own list."""
    country = look_up_country(code, [year])
    if "-" in code or not country.subdivisions:
        return None
    regions = [f"{code}-{region}" for region in country.subdivisions]
    return regions[0] if all(len(look_up_country(each, [year])) >= len(country) + 2 for each in regions) else None


@lru_cache(maxsize=64)
def moving_feasts(code: str | None, first_year: int, last_year: int) -> list[tuple[Feast, date]]:
    """The first day of each feast that the country keeps, and that moves far enough to change its week or month."""
    if not code:
        return []
    years = range(first_year, last_year + 1)
    names = dict(sorted(look_up_country(code, years, "en_US").items()))
    feasts: list[tuple[Feast, date]] = [("Easter", day) for day in _easter_sundays(names, years)]
    for feast, pattern in _ENGLISH_NAMES.items():
        days = [day for day, name in names.items() if re.search(pattern, name)]
        befores = [date.min, *days]
        feasts += [(feast, day) for before, day in zip(befores, days, strict=False) if day - before > _LONGEST_FEAST]
    return feasts


def _easter_sundays(names: dict[date, str], years: range) -> Iterator[date]:
    """Few countries list the Sunday itself. One that lists only Christmas, like the US, keeps the Western Easter."""
    from dateutil.easter import EASTER_ORTHODOX, easter

    listed = {day for day, name in names.items() if re.search("Easter|Good Friday", name)}
    christmas = {day.year for day, name in names.items() if "Christmas" in name and day.month == 12}
    for year in years:
        sundays = easter(year), easter(year, EASTER_ORTHODOX)
        kept = [day for day in sundays if any(day + timedelta(days=offset) in listed for offset in (-2, 0, 1))]
        yield from kept[:1] or sundays[: year in christmas]


def look_up_country(code: str, years: Iterable[int] = (), language: str | None = None) -> "HolidayBase":
    """With no years it only checks the code, and works out no holiday."""
    import holidays

    country, _, region = code.upper().partition("-")
    try:
        return holidays.country_holidays(country, region or None, years, language=language)
    except NotImplementedError:
        raise InputError(f"No public holidays are known for '{code}'. Use an ISO code such as US or AU-VIC.") from None
