"""What a number or an ISO text says as a time. Files, query results and logs all go by these rules."""

import pandas as pd

ISO_DATE = r"\d{4}-\d\d-\d\d"
ZONE = r" ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
DAY_DIGITS = "%Y%m%d"
_DIGITS = {6: "%Y%m", 8: DAY_DIGITS, 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_UNITS = {1: "s", 10**3: "ms", 10**6: "us", 10**9: "ns"}
_YEAR_1973 = 10**8  # in seconds; a hundred times as much is the year 2286
_SAMPLE = 1000


def digits_format(numbers: pd.Series) -> str | None:
    """The format of numbers that spell a time, such as 2027013123. As epochs, under 1 in 100 would also do so."""
    sample = numbers.dropna().drop_duplicates().head(_SAMPLE).astype(float)
    spelling = None if sample.empty else _DIGITS.get(len(f"{sample.median():.0f}"))
    return spelling if spelling and _spelt(sample, spelling).dt.year.between(1900, 2099).mean() > 0.5 else None


def ticks_per_second(numbers: pd.Series) -> int | None:
    """For epoch times, whether they are seconds, milliseconds, microseconds or nanoseconds, which their size tells."""
    typical = numbers.astype(float).median()
    ticks = next((ticks for ticks in _UNITS if _YEAR_1973 <= typical / ticks < 100 * _YEAR_1973), None)
    return None if digits_format(numbers) else ticks


def from_numbers(numbers: pd.Series) -> pd.Series:
    """Times from digits, from epochs, which are in UTC, or from a spreadsheet's count of days. NaT for the rest."""
    if spelling := digits_format(numbers):
        return _spelt(numbers, spelling)
    if ticks := ticks_per_second(numbers):
        return pd.to_datetime(numbers, unit=_UNITS[ticks], utc=True, errors="coerce").dt.round("us")
    serials = numbers.where(numbers.between(20_000, 80_000))
    return pd.to_datetime(serials, unit="D", origin="1899-12-30").dt.round("s")


def _spelt(numbers: pd.Series, spelling: str) -> pd.Series:
    digits = numbers.astype(float).map("{:.0f}".format).astype(str)
    has_all_digits = digits.str.len().map(_DIGITS) == spelling
    return pd.to_datetime(digits.where(has_all_digits), format=spelling, errors="coerce")
