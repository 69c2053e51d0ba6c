"""Reads a period as people say it: `last week`, `feb 14`, `q4`, `since monday`."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal, Self, cast

from dateutil.parser import parse, parserinfo
from dateutil.relativedelta import relativedelta

from daybreak.core.calendar import Calendar, Interval
from daybreak.core.errors import InputError
from daybreak.core.period import Grain, Period, midnight

Lean = Literal["past", "future", "nearest"]
"""Which one is meant by a name that comes round again, such as `friday` or `april`."""

_DAY = timedelta(days=1)
_NAMES = parserinfo()
_MONTH = "(?:" + "|".join(name.lower() for names in _NAMES.MONTHS for name in names) + ")"
_WEEKDAY = "(?:tues|thurs?|" + "|".join(name.lower() for names in _NAMES.WEEKDAYS for name in names) + ")"
_NTH = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?: (?:of )?(20\d\d|last year|this year|next year))?"
_UNIT = "(week|month|quarter|year)"
_COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
COUNT = rf"(\d{{1,5}}|an?|couple(?: of)?|{'|'.join(_COUNTS)})"
_STEPS = {"this": 0, "current": 0, "last": -1, "previous": -1, "prior": -1, "prev": -1, "next": 1, "coming": 1}
_WHICH = f"({'|'.join(_STEPS)})"
_UNITS = {unit[0]: unit for unit in ("day", "week", "month", "quarter", "year")}
_NEAR_DAYS = {"today": 0, "yesterday": -1, "yday": -1, "last night": -1, "day before yesterday": -2, "tomorrow": 1}
_ORDINALS = {"first": "q1", "second": "q2", "third": "q3", "fourth": "q4"}
_FEASTS = {"christmas": "dec 25", "christmas eve": "dec 24", "valentine day": "feb 14", "valentines day": "feb 14"}
WORDS = (
    *("yesterday", "tomorrow", "week", "month", "quarter"),
    *(names[-1].lower() for names in (*_NAMES.MONTHS, *_NAMES.WEEKDAYS)),
)
"""Those in which a typo is worth correcting."""


@dataclass(frozen=True)
class Days:
    first: date
    last: date

    @classmethod
    def of(cls, period: Period) -> Self:
        return cls(period.first_day, period.last_day)

    def __str__(self) -> str:
        """As it can be typed."""
        return f"{self.first}" if self.first == self.last else f"{self.first}..{self.last}"


def count_of(word: str) -> int:
    return int(word) if word.isdigit() else _COUNTS.index(word) + 1 if word in _COUNTS else 1 + ("couple" in word)


def length_of(count: int, unit: str) -> relativedelta:
    """Only the unit's first letter matters."""
    days, months = {"d": (1, 0), "w": (7, 0), "m": (0, 1), "q": (0, 3), "y": (0, 12)}[unit[0]]
    return relativedelta(days=count * days, months=count * months)


@dataclass(frozen=True)
class Periods:
    today: date
    calendar: Calendar
    lean: Lean = "past"
    after: date | None = None
    """For the end of a range, its first day."""

    def read(self, phrase: str) -> list[Days]:
        """All that a lower-case phrase can mean: nothing, one period, or two for such as `3/4`."""
        found: list[Days] = []
        with suppress(ValueError, OverflowError):  # such as February 30
            found = self._numeric(phrase) or list(filter(None, [self._one(phrase) or self._range(phrase)]))
        for days in found:
            if not (days.first.year > 1900 and days.last.year < 2200):
                raise InputError(f"Check the year in {days}.")
            if days.first > days.last:
                raise InputError("Put the earlier day first.")
        return found

    def around(self, day: date, unit: str, steps: int = 0) -> Days:
        """The week, month, fiscal quarter or fiscal year that holds a day, or the one before or after it."""
        if unit in ("quarter", "year"):
            start, end = self.calendar.bounds(midnight(day), cast(Interval, unit))
            days = Days(start.date(), end.date() - _DAY)
        else:
            days = Days.of(Period.containing(midnight(day), cast(Grain, unit), self.calendar.week_start))
        return self.around(days.last + _DAY if steps > 0 else days.first - _DAY, unit) if steps else days

    def _numeric(self, phrase: str) -> list[Days]:
        if not (m := re.fullmatch(r"(\d\d?)/(\d\d?)(?:/(?:20)?(\d\d))?", phrase)):
            return []
        orders = dict.fromkeys([(int(m[1]), int(m[2])), (int(m[2]), int(m[1]))])
        year = f" 20{m[3]}" if m[3] else ""
        names = [f"{_NAMES.MONTHS[month - 1][0].lower()} {day}{year}" for month, day in orders if 1 <= month <= 12]
        return [days for name in names for days in self.read(name)]

    def _range(self, phrase: str) -> Days | None:
        if (m := re.fullmatch("since (.+)", phrase)) and (start := replace(self, lean="past")._one(m[1])):
            return Days(start.first, max(start.first, self.today - _DAY))
        if (m := re.fullmatch("(?:until|till|through|thru) (.+)", phrase)) and self.lean == "future":
            end = self._one(m[1])
            return end and Days(self.today, end.last)
        if m := re.fullmatch(rf"({_MONTH}) ({_NTH}) ?(?:-|to) ?({_NTH})( 20\d\d)?", phrase):
            phrase = f"{m[1]} {m[2]}{m[4] or ''}..{m[1]} {m[3]}{m[4] or ''}"
        m = re.fullmatch(r"between (.+) and (.+)", phrase)
        m = m or re.fullmatch(r"(.+?)(?: ?\.\. ?| (?:to|through|thru|until|till|-) |(?<!\d{4})-(?=[a-z]))(.+)", phrase)
        if m and (start := self._one(m[1])) and (end := replace(self, after=start.first)._one(m[2])):
            return Days(start.first, end.last)
        return None

    def _one(self, phrase: str) -> Days | None:
        if re.fullmatch(r"(?:the )?\d\d?(?:st|nd|rd|th)", phrase):
            months = [self.today + length_of(step, "month") for step in (-1, 0, 1)]
            number = int(re.sub(r"\D", "", phrase))
            days = [each.replace(day=number) for each in months if number <= self.around(each, "month").last.day]
            return self._pick([Days(day, day) for day in days], None) if days else None
        phrase = re.sub(r"\bthe |\bmonth of |\bcalendar ", "", phrase)
        phrase = re.sub(r"\b(wk|mo|mth|qtr|yr)(?=s?\b)", lambda m: _UNITS[m[1][0]], phrase)
        phrase = re.sub(r"(?<=\b(?:last|this|next) )(week|month|quarter|year)s$", r"\1", phrase)  # last week's
        phrase = _FEASTS.get(phrase, phrase)
        if re.fullmatch(r"\d{4}-?[\dw-]{4,6}", phrase):
            day = date.fromisoformat(phrase.upper())
            return Days(day, day)
        return self._relative(phrase) or self._named(phrase)

    def _relative(self, phrase: str) -> Days | None:
        today = self.today
        if phrase in _NEAR_DAYS:
            return self.around(today + _NEAR_DAYS[phrase] * _DAY, "day")
        if m := re.fullmatch(f"{_WHICH} {_UNIT}", phrase):
            return self.around(today, m[2], _STEPS[m[1]])
        if m := re.fullmatch("same (day|week|month|quarter) last year", phrase):
            back = length_of(52, "week") if m[1] in ("day", "week") else length_of(1, "year")
            return self.around(today - _DAY - back, m[1])
        if m := re.fullmatch(f"in {COUNT} (day|week|month)s?", phrase):
            return self.around(today + length_of(count_of(m[1]), m[2]), "day")
        if m := re.fullmatch(r"h([12])( 20\d\d)?", phrase):
            return self._range(f"q{2 * int(m[1]) - 1}{m[2] or ''}..q{2 * int(m[1])}{m[2] or ''}")
        if m := re.fullmatch(f"{_UNIT} before last", phrase):
            return self.around(self.around(today, m[1], -1).first, m[1], -1)
        if m := re.fullmatch(f"([wmqy])td|eo([wmqy])|{_UNIT}[ -](?:to[ -]date|end)|end of (?:this )?{_UNIT}", phrase):
            return self.around(today, _UNITS[next(filter(None, m.groups()))[0]])
        if m := re.fullmatch(f"(?:rest|remainder) of (?:this )?{_UNIT}", phrase):
            return Days(today, self.around(today, m[1]).last)
        if m := re.fullmatch(
            rf"(?:last|past|previous|trailing) (?:{COUNT} ?)?(d|w|day|week|month|quarter|year)s?", phrase
        ):
            return Days(today - length_of(count_of(m[1] or "1"), m[2]), today - _DAY)
        if m := re.fullmatch(f"{COUNT} (day|week|month|quarter|year)s? ago", phrase):
            return self.around(today - length_of(count_of(m[1]), m[2]), m[2])
        if (m := re.fullmatch("week of (.+)", phrase)) and (within := self._one(m[1])):
            return self.around(within.first, "week")
        return None

    def _named(self, phrase: str) -> Days | None:
        phrase = re.sub(f"({'|'.join(_ORDINALS)}) quarter", lambda m: _ORDINALS[m[1]], phrase)
        if m := re.fullmatch(rf"(?:{_WHICH} )?({_WEEKDAY}|weekend)", phrase):
            weekday, more = (5, _DAY) if m[2] == "weekend" else (_NAMES.weekday(m[2][:3]) or 0, timedelta())
            near = [self.today + (weekday - self.today.weekday() + shift) * _DAY for shift in (-14, -7, 0, 7)]
            return self._pick([Days(day, day + more) for day in near if day != self.today or self.after], m[1])
        if m := re.fullmatch(r"(?:(?:in|for|of|during) )?(20\d\d)", phrase):
            is_amount = phrase.isdigit() and self.lean != "past"  # as in `whatif new_users 2000`
            return None if is_amount else self.around(date(int(m[1]), 7, 1), "year")
        day = rf"(?:{_WEEKDAY} )?(?:{_MONTH} ?{_NTH}|{_NTH} ?(?:of )?{_MONTH})"
        if not (m := re.fullmatch(rf"(?:{_WHICH} )?(?:({day})|({_MONTH})|q([1-4])){_YEAR}", phrase)):
            return None
        years = [self.today.year + step for step in (-1, 0, 1)]
        if m[5]:
            years = [int(m[5]) if m[5].isdigit() else self.today.year + _STEPS[m[5].split()[0]]]
        options = []
        for year in years:
            if m[4]:
                days = self.around(self.around(date(year, 7, 1), "year").first, "quarter")
                for _ in range(int(m[4]) - 1):
                    days = self.around(days.first, "quarter", 1)
                options.append(days)
                continue
            with suppress(ValueError):  # February 29
                text = re.sub(f"^{_WEEKDAY} ", "", m[2] or m[3])
                named = parse(f"{text} {year}", default=midnight(date(year, 1, 15)), dayfirst=True).date()
                options.append(self.around(named, "day" if m[2] else "month"))
        return self._pick(options, m[1]) if options else None

    def _pick(self, options: list[Days], which: str | None) -> Days:
        """`options` are in order of time."""
        today, step = self.today, _STEPS.get(which or "")
        if step == -1:
            return next((days for days in reversed(options) if days.last < today), options[0])
        if step == 1:
            return next((days for days in options if days.first > today), options[-1])
        if step == 0 or (self.lean == "nearest" and not self.after):
            return min(options, key=lambda days: abs(days.first - today))
        if self.after or self.lean == "future":
            return next((days for days in options if days.last >= (self.after or today)), options[-1])
        return next((days for days in reversed(options) if days.first <= today), options[0])
