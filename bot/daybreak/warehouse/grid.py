"""Long rows into (segments, dates) arrays."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.arrays import Floats, Integers
from daybreak.core.errors import InputError
from daybreak.core.segment import TOTAL, Segment


def watched_groupings(dimensions: Iterable[str]) -> list[tuple[str, ...]]:
    """Each dimension, then each pair."""
    names = sorted(dimensions)
    return [*combinations(names, 1), *combinations(names, 2)]


def as_text(column: pd.Series) -> pd.Categorical:
    """Values as segments name them, in sorted order. Null stays null."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        known = column.cat.categories
        if isinstance(known.dtype, pd.StringDtype) and known.is_monotonic_increasing:
            return column.array
    codes, values = pd.factorize(column)
    names = values.array if isinstance(values.dtype, pd.StringDtype) else [_text(value) for value in values]
    return pd.Categorical(pd.array(names, dtype=str)).take(codes, allow_fill=True)


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | Decimal) and float(value).is_integer():
        return str(int(value))
    return str(value)


def group(rows: pd.DataFrame, dimensions: Sequence[str]) -> tuple[Integers, pd.DataFrame]:
    """Number the combinations of categorical `dimensions`. Returns each row's number, and a row per combination."""
    numbers = np.zeros(len(rows), np.int64)
    for name in sorted(dimensions):
        size = len(rows[name].cat.categories) + 1
        codes = rows[name].cat.codes.to_numpy(np.int64) % size  # null, which is -1, comes last
        numbers = pd.factorize(numbers * size + codes, sort=True)[0]
    example = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    example[numbers] = np.arange(len(rows))
    return numbers, rows[sorted(dimensions)].iloc[example]


def segments_of(combinations: pd.DataFrame) -> tuple[Segment, ...]:
    if combinations.columns.empty:
        return (TOTAL,)
    columns = []
    for name, column in combinations.items():
        pairs = [*((name, value) for value in column.cat.categories), (name, None)]
        columns.append([pairs[code] for code in column.cat.codes.tolist()])
    return tuple(map(Segment, zip(*columns, strict=True)))


def spread(rows: Integers, columns: Integers, values: Floats, shape: tuple[int, int]) -> Floats:
    """Add each value into its cell. Columns outside the shape are left out."""
    inside = (columns >= 0) & (columns < shape[1])
    cells = (rows * shape[1] + columns)[inside]
    return np.bincount(cells, values[inside], shape[0] * shape[1]).astype(np.float64, copy=False).reshape(shape)


def add_rows(values: Floats, groups: Integers) -> Floats:
    """A row of sums for each group, numbered from 0. A sum with a missing part is missing."""
    sums: Floats = pd.DataFrame(values, copy=False).groupby(groups).sum(skipna=False).to_numpy()
    return sums


def check_size(name: str, series: int, dates: int, limits: Limits) -> None:
    if series > limits.max_series:
        raise InputError(
            f"{name} has {series:,} series, above limits.max_series ({limits.max_series:,}). "
            "Segment by fewer columns, or raise the limit."
        )
    if series * dates > limits.max_cells:
        raise InputError(
            f"{name} has {series:,} series of {dates:,} dates, above limits.max_cells ({limits.max_cells:,}). "
            "Look for a stray date, segment by fewer columns, or raise the limit."
        )
