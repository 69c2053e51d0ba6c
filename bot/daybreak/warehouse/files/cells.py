"""Turns a column of cells into numbers or labels."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from daybreak.core.errors import InputError

_BLANKS = ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
_WITH_POINT = r"[+-]?(\d+\.?\d*|\.\d+|[1-9]\d{0,2}(,\d\d)*(,\d{3})+(\.\d*)?)([eE][+-]?\d+)?"
_WITH_COMMA = r"[+-]?(\d+,?\d*|,\d+|[1-9]\d{0,2}(\.\d{3})+(,\d*)?)([eE][+-]?\d+)?"
_SAMPLE = 1000
_PLAIN = r"-?\d+(\.\d+)?"


@dataclass(frozen=True)
class Spelling:
    """What the user says about a file that could be read in two ways."""

    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    encoding: str | None = None
    ignore_offsets: bool = False
    """Read `09:00 -0700` as 09:00, with no zone."""


class CellError(InputError):
    """A cell that cannot be read. Whoever knows the file adds its name, the row at `position` and the `column`."""

    def __init__(self, cells: pd.Series, wrong: pd.Series, problem: str) -> None:
        first = int(np.argmax(wrong))
        self.position, self.column = cells.index[first], cells.name
        shown = "an empty cell" if pd.isna(cells.iloc[first]) else repr(str(cells.iloc[first])[:60])
        super().__init__(f"{shown} {problem}")


def refuse(cells: pd.Series, wrong: pd.Series, problem: str) -> None:
    if wrong.any():
        raise CellError(cells, wrong, problem)


def tidy_text(cells: pd.Series) -> pd.Series:
    """Text with no padding and no full-width digits, missing where it is one of the usual words for nothing."""
    text = cells.astype(str)
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC")
    text = text.str.strip()
    return text.mask(text.str.lower().isin(_BLANKS))


def look_like_numbers(cells: pd.Series) -> pd.Series:
    return tidy_text(cells).str.fullmatch(r"[\d\W]*\d[\d\W]*([eE][+-]?\d+)?")


def are_percentages(cells: pd.Series) -> bool:
    is_text = cells.dtype == object or isinstance(cells.dtype, pd.StringDtype)
    return is_text and bool(tidy_text(cells.head(_SAMPLE)).dropna().str.endswith("%").mean() > 0.5)


def to_labels(cells: pd.Series) -> pd.Series:
    """Categories of text. Only an empty cell is missing, because NA is Namibia, and 5.0 is the label 5."""
    coded = cells.astype("category").cat
    labels = pd.Series([_label(value) for value in coded.categories], dtype=str).str.normalize("NFC")
    labels = labels.str.replace("\N{NO-BREAK SPACE}", " ").str.strip()
    if are_float_ids(labels):
        labels = labels.str.removesuffix(".0")
    merged = pd.Categorical(labels.mask(labels == ""))
    codes = np.append(merged.codes, np.array(-1, merged.codes.dtype))[coded.codes]
    return pd.Series(pd.Categorical.from_codes(codes, dtype=merged.dtype), cells.index, name=cells.name)


def are_float_ids(labels: pd.Series) -> bool:
    """Ids that an export wrote as 1154.0 must still match 1154. Versions such as 2.0 are short, and stay."""
    return bool(labels.str.fullmatch(r"(\d+(\.0)?)?").all() and labels.str.fullmatch(r"\d{3,}\.0").any())


def _label(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def to_numbers(cells: pd.Series, decimal: str | None, *, localised: bool = False) -> pd.Series:
    """Floats, NaN where blank. `localised` text was written for people, to whom 1.234 may be over a thousand."""
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
    elif cells.dtype == object:
        typed = cells.map(lambda cell: isinstance(cell, Real | Decimal)).astype(bool)
        numbers = _read_numbers(cells.mask(typed), decimal, localised).mask(typed, cells.where(typed).astype(float))
    else:
        numbers = _read_numbers(cells, decimal, localised)
    refuse(cells, np.isinf(numbers), "is not a finite number. Correct it, or leave it empty.")
    return numbers


def _read_numbers(cells: pd.Series, decimal: str | None, localised: bool) -> pd.Series:
    text = tidy_text(cells)
    # `<1` is somewhere between 0 and 1, so it is read as the middle.
    divisor = np.where(text.str.endswith("%"), 100, 1) * np.where(text.str.startswith("<"), 2, 1)
    if not _fits(text, _PLAIN).all():
        text = _undecorated(text)
    if (decimal or _decimal_mark(cells, text, localised)) == ",":
        pattern, bare = _WITH_COMMA, text.str.replace(".", "").str.replace(",", ".")
    else:
        pattern, bare = _WITH_POINT, text.str.replace(",", "")
    refuse(cells, ~_fits(text, pattern), "is not a number like the others. Correct it, or leave it empty.")
    return bare.astype("float64[pyarrow]").astype(float) / divisor


def _undecorated(text: pd.Series) -> pd.Series:
    """Drop currency and percent signs and spaces between thousands, and move every kind of minus to the front."""
    text = text.str.replace("−", "-").str.replace(r"^<\s*|\s*[$€£¥₹₩₽]\s*|\s*%$", "", regex=True)
    grouped = text.str.fullmatch(r"[(+-]?\d{1,3}([ '’]\d{3})+([.,]\d*)?[)-]?")
    text = text.mask(grouped, text.str.replace(r"[ '’]", "", regex=True))
    return text.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"^(.+)-$", r"-\1", regex=True)


def _fits(text: pd.Series, pattern: str) -> pd.Series:
    return text.isna() | text.str.fullmatch(pattern)


def _decimal_mark(cells: pd.Series, text: pd.Series, localised: bool) -> str:
    """The mark that more of the column agrees with. A tie is refused if it leaves any value in doubt."""
    point, comma = _fits(text, _WITH_POINT), _fits(text, _WITH_COMMA)
    if point.sum() != comma.sum() or not point.all():
        return "," if comma.sum() > point.sum() else "."
    # Programs write 1.234 and 987.000. A column of 1.234 and 987 may well come from a German spreadsheet.
    points_may_group = localised or text.str.fullmatch(r"-?[1-9]\d{0,2}").any()
    refuse(
        cells,
        text.str.contains("[.,]" if points_may_group else ","),
        "could have a decimal mark or a thousands mark. "
        "Name the file's decimal mark with --decimal . or --decimal , (in config, `decimal`).",
    )
    return "."
