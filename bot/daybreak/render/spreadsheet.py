"""CSV that is safe to open in a spreadsheet."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daybreak.core.arrays import Floats

# A spreadsheet runs a cell that starts with one of these, unless the whole cell is a number.
_FORMULA = re.compile(r"[\t\r\n]|\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@＝＋－＠]")
# Semicolons and tabs too, because a spreadsheet in another locale splits cells at them.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_DIGITS = 12


def to_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    """Text that would run as a formula gets a leading apostrophe. Numbers, negative ones too, stay numbers."""
    columns = [_cells(column).fill_null("") for _, column in frame.items()]
    lines = [",".join(map(_cell, frame.columns))] * header + pc.binary_join_element_wise(*columns, ",").to_pylist()
    return "\n".join([*lines, ""])


def _cells(column: pd.Series) -> pa.Array:
    """Arrow writes the numbers, much faster than pandas. Anything else is written once per distinct value."""
    if column.dtype.kind in "iuf":
        numbers = _rounded(column.to_numpy(float, na_value=np.nan)) if column.dtype.kind == "f" else column
        return pa.array(numbers, from_pandas=True).cast(pa.string())
    codes, values = pd.factorize(column)
    texts = values.astype(str) if column.dtype.kind == "M" else values
    return pa.array(map(_cell, texts), pa.string()).take(pa.array(codes, mask=codes < 0))


def _rounded(numbers: Floats) -> Floats:
    """Drop the last digits, which hold only rounding error: 0.30000000000000004 is 0.3."""
    scale = 10.0 ** (_DIGITS - np.ceil(np.log10(np.abs(numbers).clip(1e-10, 10.0**_DIGITS))))
    rounded: Floats = (numbers * scale).round() / scale + 0.0
    return rounded


def _cell(value: object) -> str:
    if pd.api.types.is_bool(value):
        return str(value).lower()
    text = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
