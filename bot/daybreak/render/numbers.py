"""The one formatter: every number, date and segment that a reader sees is written here."""

import math
from collections.abc import Iterable
from copy import copy
from datetime import date, datetime
from typing import TypeGuard

from babel import Locale
from babel.dates import format_interval, format_skeleton, format_time
from babel.numbers import format_compact_currency, format_compact_decimal, format_scientific, get_currency_precision

from daybreak.core.metric import Metric
from daybreak.core.period import Period
from daybreak.core.segment import OTHER, Segment
from daybreak.render.typography import one_line, shorten

UNKNOWN = "–"
NUMBER = Metric("number")
PERCENT = Metric("share", unit="percent")

_IN_FULL_BELOW = 1e7
_SCIENTIFIC_BELOW, _SCIENTIFIC_FROM = 1e-7, 1e15
_LONGEST_VALUE = 60
_PLACES = {"country", "region", "state", "city", "market", "continent"}
_SELF_EXPLAINING = {*_PLACES, "platform", "os", "browser"}
_PLACES_WITH_THE = ("US", "USA", "UK", "EU", "UAE", "United States", "United Kingdom", "Netherlands", "Philippines")


def _known(x: float | None) -> TypeGuard[float]:
    return x is not None and abs(x) < 1e300  # beyond that, a percentage overflows


def _decimals(x: float, digits: int) -> int:
    """How many decimal places show `digits` significant digits. Negative for tens, hundreds and so on."""
    return digits - 1 - math.floor(math.log10(abs(x))) if x else 0


def _percent_decimals(share: float) -> int:
    """31.2%, 4.52% and 0.30%."""
    return max(_decimals(share * 100, 3 if abs(share) >= 0.01 else 2), 0)


def _signed(text: str, x: float, plus: str = "") -> str:
    """A figure that was rounded to nothing carries no sign."""
    return ("−" if x < 0 else plus) + text if any(digit in text for digit in "123456789") else text


class Formatter:
    def __init__(self, locale: str = "en_US") -> None:
        self.locale = Locale.parse(locale)

    def value(self, x: float | None, metric: Metric = NUMBER) -> str:
        """41,230 or 31.2% or $18,412: about three significant digits, and every whole one below ten million."""
        if not _known(x):
            return UNKNOWN
        if abs(x) >= _IN_FULL_BELOW:
            return self.short(x, metric, digits=4)
        places = _percent_decimals(x) if metric.unit == "percent" else max(_decimals(x, 3), 0)
        if metric.unit == "currency" and 0.1 <= abs(x) < 100:
            places = get_currency_precision(metric.currency)
        return _signed(self._fixed(abs(x), metric, places, trim=metric.unit == "number"), x)

    def short(self, x: float | None, metric: Metric = NUMBER, digits: int = 3) -> str:
        """18.4K, for axes and tight spaces."""
        if not _known(x):
            return UNKNOWN
        size = round(abs(x), _decimals(x, digits))
        if size < 1000 or size >= _SCIENTIFIC_FROM or metric.unit == "percent":
            places = _decimals(size * 100 if metric.unit == "percent" else size, digits)
            return _signed(self._fixed(size, metric, max(places, 0), trim=True), x)
        if metric.unit == "currency":
            return _signed(
                format_compact_currency(size, metric.currency, locale=self.locale, fraction_digits=digits), x
            )
        return _signed(format_compact_decimal(size, locale=self.locale, fraction_digits=digits), x)

    def number(self, x: float | None, digits: int = 3) -> str:
        if not _known(x):
            return UNKNOWN
        return _signed(self._fixed(abs(x), NUMBER, max(_decimals(x, digits), 0), trim=True), x)

    def about(self, x: float | None, metric: Metric = NUMBER) -> str:
        """An estimate: three significant digits, or two for a small count."""
        if not _known(x):
            return UNKNOWN
        return self.value(round(x, _decimals(x, 2 if metric.unit == "number" and abs(x) < 100 else 3)), metric)

    def ends(self, low: float, high: float, metric: Metric = NUMBER, actual: float | None = None) -> tuple[str, str]:
        """A band's ends, rounded to suit its width, unless that would move `actual` into it or out of it."""
        places = _decimals(high - low, 2) if high > low else 15
        start, end = round(low, places), round(high, places)
        if actual is not None and (start <= actual <= end) != (low <= actual <= high):
            start, end = low, high
        elif metric.unit == "percent" and high > low:
            return self.percent(start, max(places - 2, 0)), self.percent(end, max(places - 2, 0))
        return self.value(start, metric), self.value(end, metric)

    def amount(self, x: float | None, metric: Metric = NUMBER, like: float | None = None) -> str:
        """The size of a difference: 410, or 1.2 pts for a percentage. It has no more decimals than `like`."""
        if not _known(x):
            return UNKNOWN
        if metric.unit == "percent" and abs(x) * 100 >= _IN_FULL_BELOW:
            return f"{self.value(abs(x) * 100)}\u00a0pts"
        if metric.unit == "percent":
            places = _percent_decimals(max(abs(like), abs(x))) if like else _decimals(x * 100, 2)
            return f"{self._fixed(abs(x) * 100, NUMBER, max(places, 0), trim=False)}\u00a0pts"
        if like and metric.unit == "number":
            x = round(x, max(_decimals(like, 3), _decimals(x, 1), 0))
        return self.value(abs(x), metric)

    def difference(self, x: float | None, metric: Metric = NUMBER, like: float | None = None) -> str:
        return _signed(self.amount(x, metric, like), x, "+") if _known(x) else UNKNOWN

    def share(self, x: float | None) -> str:
        """84%, or 1.8% below ten."""
        return self.percent(x, places=1 if x and abs(x) < 0.0995 else 0)

    def percent(self, x: float | None, places: int) -> str:
        return _signed(self._fixed(abs(x), PERCENT, places, trim=False), x) if _known(x) else UNKNOWN

    def change(self, x: float | None) -> str:
        return _signed(self.share(abs(x)), x, "+") if _known(x) else UNKNOWN

    def chance(self, x: float | None) -> str:
        """A forecast is never certain, so it never says 0% or 100%."""
        if not _known(x):
            return UNKNOWN
        return ("<" if x < 0.01 else ">" if x > 0.99 else "") + self.percent(min(max(x, 0.01), 0.99), 0)

    def day(self, day: date) -> str:
        return self.pattern(day, "MMMd")

    def weekday_day(self, day: date) -> str:
        return self.pattern(day, "MMMEd")

    def time(self, moment: datetime) -> str:
        return format_time(moment.time(), "short", locale=self.locale)

    def moment(self, moment: datetime) -> str:
        return f"{self.day(moment)}, {self.time(moment)}"

    def days(self, first: date, last: date, skeleton: str = "MMMd") -> str:
        if first == last:
            return self.pattern(first, skeleton)
        return format_interval(first, last, skeleton, locale=self.locale)

    def period(self, period: Period, year: bool = False) -> str:
        match period.grain:
            case "hour":
                return f"{self.weekday_day(period.start)}, {self.time(period.start)}"
            case "day":
                return self.pattern(period.start, "yMMMEd" if year else "MMMEd")
            case "week":
                return self.days(period.first_day, period.last_day, "yMMMd" if year else "MMMd")
            case "month" | "quarter" if not period.is_calendar_months:
                return self.days(period.first_day, period.last_day, "yMMMd")
            case "month":
                return self.pattern(period.start, "yMMMM")
            case "quarter":  # by its months, since a company's quarters need not be the calendar's
                return self.days(period.first_day, period.last_day, "yMMM")

    def pattern(self, day: date, skeleton: str) -> str:
        """The fields that a CLDR skeleton names, in the locale's own order."""
        return format_skeleton(skeleton, day, locale=self.locale)

    def date(self, day: date) -> str:
        return self.pattern(day, "yMMMd")

    def segment(self, segment: Segment) -> str:
        """As a person would say it: "Android in the US", or "store 367" where the value alone says too little."""
        things: list[str] = []
        places: list[str] = []
        for dimension, value in segment:
            name, text = dimension.replace("_", " "), shorten(one_line(value or ""), _LONGEST_VALUE)
            if value is None or not text:
                things.append(f"{'unknown' if value is None else 'blank'} {name}")
            elif value == OTHER:
                things.append(f"any other {name}")
            elif dimension not in _SELF_EXPLAINING or not text[0].isalpha():
                things.append(f"{name} {text}" if text.isdigit() else f"{name} “{text}”")
            else:
                (places if dimension in _PLACES else things).append(text)
        if things and places:
            return f"{', '.join(things)} in {'the ' * (places[0] in _PLACES_WITH_THE)}{', '.join(places)}"
        return ", ".join(things + places) or "total"

    def where(self, segment: Segment) -> str:
        """“on Android in the US”, “in DE” or “for channel “paid””."""
        text, dimensions = self.segment(segment), set(segment.dimensions)
        if dimensions <= _PLACES:
            return f"in {'the ' * (text in _PLACES_WITH_THE)}{text}"
        return f"{'on' if dimensions <= {*_SELF_EXPLAINING, 'device'} else 'for'} {text}"

    @staticmethod
    def listing(items: Iterable[str]) -> str:
        *others, last = [*items] or [""]
        return f"{', '.join(others)} and {last}" if others else last

    def _fixed(self, size: float, metric: Metric, places: int, trim: bool) -> str:
        if metric.unit == "percent" and size * 100 >= _SCIENTIFIC_FROM:
            return f"{self._fixed(size * 100, NUMBER, places, trim)}%"
        if size and not _SCIENTIFIC_BELOW <= size < _SCIENTIFIC_FROM and (places > 1 or size > 1):
            return format_scientific(size, "0.##E0", locale=self.locale)
        pattern = copy(
            {
                "number": self.locale.decimal_formats[None],
                "percent": self.locale.percent_formats[None],
                "currency": self.locale.currency_formats["standard"],
            }[metric.unit]
        )
        pattern.frac_prec = (0 if trim else places, places)
        currency = metric.currency if metric.unit == "currency" else None
        return str(pattern.apply(size, self.locale, currency=currency, currency_digits=False))
