"""CSV that is safe to open in a spreadsheet."""

import re

import pandas as pd

# A spreadsheet runs a cell that starts with one of these, unless the whole cell is a number.
_FORMULA = re.compile(r"[\t\r\n]|\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@＝＋－＠]")


def to_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    """Text that would run as a formula gets a leading apostrophe. Numbers, negative ones too, stay numbers."""
    safe = pd.DataFrame({place: _cells(column) for place, (_, column) in enumerate(frame.items())})
    names = [_cell(name) for name in frame.columns]
    text: str = safe.to_csv(index=False, header=header and names, float_format="%.12g", lineterminator="\n")
    return text


def _cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iufM":
        return column
    return column.map({value: _cell(value) for value in column.dropna().unique()})


def _cell(value: object) -> str:
    if pd.api.types.is_bool(value):
        return str(value).lower()
    text = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)
    return text.replace("\r", "\n")  # the writer quotes only the line end that it uses itself
