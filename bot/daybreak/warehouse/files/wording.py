"""Rewrites dates that were written for people into spellings that pandas reads. The languages come from Babel."""

import re
from functools import cache

import pandas as pd

from daybreak.warehouse.files.cells import refuse

_LANGUAGES = (
    "bg ca cs da de el en es et fi fr he hr hu id it lt lv ms nb nl pl pt ro ru sk sl sr sv tr uk ar fa".split()  # noqa: SIM905
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WORD = re.compile(r"[^\W\d_]+")
_OF_A_TIME = {"t", "z", "am", "pm", "utc", "gmt", "q", "w"}
_EAST_ASIAN = r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월](?: ?(\d\d?) ?[日일号])? ?(?:\(\w+\)|星期\w|周\w|\w曜日|\w요일)?(.*)"
_RANGE = r"^(.+?)(?: - | to | ?[–—~] ?|(?<=^\d{8})-|(?<=^\d{4}-\d\d-\d\d)/)(?!\d\d?:)(.+)$"
_MONTH_AND_YEAR = r"^([A-Za-z]{3,9})\.?[ /-]'?(\d\d)$"


def split_ranges(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The start of each cell such as `Jan 4 - 10, 2026`, and its end if it has one. Each borrows what it lacks."""
    ends = text.str.extract(_RANGE).dropna()
    if ends.empty:
        return text, ends[1]
    whole = pd.DataFrame([_completed(*pair) for pair in ends.to_numpy()], ends.index, dtype=str)
    return text.mask(text.index.isin(ends.index), whole[0]), whole[1]


def _completed(start: str, end: str) -> tuple[str, str]:
    if start.rstrip(".").isdecimal() and len(start) <= 3:
        return re.sub(r"^\d+\.?", start, end), end
    if not _WORD.search(end) and re.match(r"\d\d?,", end) and (month := _WORD.match(start)):
        end = f"{month[0]} {end}"
    if not re.search(r"\d{4}", start) and (year := re.search(r"\d{4}", end)):
        start = f"{start} {year[0]}"
    return start, end


def in_english(cells: pd.Series, text: pd.Series) -> pd.Series:
    """With English month names, if a language has all of the column's words. Other words of that language go."""
    if (parts := text.str.extract(_EAST_ASIAN))[0].notna().any():
        iso = parts[0] + "-" + parts[1].str.zfill(2) + "-" + parts[2].fillna("1").str.zfill(2) + " " + parts[3]
        text = iso.str.replace(r"\s+", " ", regex=True).str.strip().fillna(text)
    found = text.dropna().str.casefold().str.findall(_WORD).map(lambda words: set(words) - _OF_A_TIME)
    words = set().union(*found)
    if not words or words <= _vocabulary("en").keys():
        return text
    # The languages that know most of the cells, so that one stray word is the cell that gets refused.
    known = {code: found.map(set(_vocabulary(code)).issuperset).sum() for code in _LANGUAGES}
    likeliest = [code for code in known if known[code] == max(known.values())]
    if "en" in likeliest:
        return text
    readings = [text.map(lambda cell, code=code: _translated(cell, code), na_action="ignore") for code in likeliest]
    for other in readings[1:]:
        problem = "names another month in another language. Write dates as 2027-01-31."
        refuse(cells, text.notna() & (other != readings[0]), problem)
    return readings[0].astype(str)


def _translated(cell: str, language: str) -> str:
    """Where a weekday is spelt like a month, as Spanish `mar` is, the month comes later."""
    vocabulary = _vocabulary(language)
    words = [word for word in _WORD.findall(cell.casefold()) if word not in _OF_A_TIME]
    months = [month for word in words if (month := vocabulary.get(word))]
    if not vocabulary.keys() >= set(words):
        return cell
    numbers = re.findall(r"\d+(?::\d\d)*", cell)
    years = [number for number in numbers if re.fullmatch(r"\d{4}", number)]
    others = [number for number in numbers if number not in years]
    if not months:
        return " ".join(re.findall(r"\d\S*", cell))
    day, rest = (others[:1], others[1:]) if years or len(others) > 1 else ([], others)
    return " ".join([*day, months[-1], *years, *rest])


@cache
def _vocabulary(language: str) -> dict[str, str]:
    """Each word that may stand in a date, with the English month that it names, or else an empty text."""
    from babel import Locale

    locale = Locale.parse(language)
    filler = [pattern for form in locale.date_formats.values() for pattern in re.findall("'(.+?)'", form.pattern)]
    words: dict[str, str] = {}
    for names, meanings in ((locale.days, ("",) * 7), (locale.months, ("", *_MONTHS))):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in names[context][width].items():
                    *before, last = _WORD.findall(name.casefold()) or [""]
                    words |= dict.fromkeys(before, "") | {last: meanings[number]}
    # Excel and many exports cut each month's name to three letters.
    short = [(word[:3], month) for word, month in words.items() if month]
    cut = {word: month for word, month in short if len({each for other, each in short if other == word}) == 1}
    return dict.fromkeys(_WORD.findall(" ".join(filler).casefold()), "") | cut | words


def with_whole_years(text: pd.Series) -> pd.Series:
    """`Jan-23` is January 2023 if the month changes from cell to cell. If the number does, it is a day with no year."""
    parts = text.str.extract(_MONTH_AND_YEAR).dropna()
    months, numbers = ((parts[place] != parts[place].shift()).sum() for place in parts)
    if months <= numbers:
        return text
    return (parts[0] + " " + whole_years(parts[1])).reindex(text.index).fillna(text)


def whole_years(years: pd.Series) -> pd.Series:
    is_short = years.str.len() == 2
    return years.mask(is_short, (years >= "69").map({True: "19", False: "20"}).astype(str) + years)
