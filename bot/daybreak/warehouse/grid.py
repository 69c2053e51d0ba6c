"""Long rows into (segments, dates) arrays."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd

from daybreak.config.groups import GroupSettings
from daybreak.config.sources import Limits
from daybreak.core.arrays import Floats, Integers
from daybreak.core.errors import InputError
from daybreak.core.memory import release_memory
from daybreak.core.segment import OTHER, TOTAL, Segment

_SLICE_VALUES = 2_000_000  # long arrays are worked on a slice at a time, so that temporary copies stay small


def slices_of(length: int, width: int = 1) -> list[slice]:
    """Along an axis of `length`, each of whose places holds `width` values."""
    step = max(1, _SLICE_VALUES // width)
    return [slice(start, start + step) for start in range(0, length, step)]


def wall_clock(times: pd.Series) -> pd.Series:
    """The times without their zone. Those that have none are not copied."""
    return times.dt.tz_localize(None) if times.dt.tz else times


def stack(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Like `concat`, but categories stay categories, and only one column at a time is held twice."""
    pieces: dict[str, list[pd.Series]] = {}
    for part in parts:
        for name, column in part.items():
            pieces.setdefault(name, []).append(column)
    part = column = None
    return pd.DataFrame({name: _joined(pieces.pop(name)) for name in list(pieces)}, copy=False)


def _joined(pieces: list[pd.Series]) -> pd.Series:
    if len(pieces) > 1 and all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in pieces):
        return pd.Series(pd.api.types.union_categoricals(pieces, sort_categories=True))
    if len({piece.dtype for piece in pieces}) > 1 and all(piece.dtype.kind == "M" for piece in pieces):
        # A part whose times are all midnight has lost its zone, which was UTC.
        pieces = [pd.to_datetime(piece, utc=True) for piece in pieces]
    joined = pd.concat(pieces, ignore_index=True)
    if len(joined) > _SLICE_VALUES:
        pieces.clear()
        release_memory()
    return joined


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
    numbers, slices = np.zeros(len(rows), np.int64), slices_of(len(rows))
    for name in sorted(dimensions):
        size, codes = len(rows[name].cat.categories) + 1, rows[name].array.codes
        for part in slices:
            numbers[part] = numbers[part] * size + codes[part].astype(np.int64) % size  # null, which is -1, comes last
        present = pd.Index(np.unique(np.concatenate([numbers[:0], *(pd.unique(numbers[part]) for part in slices)])))
        for part in slices:
            numbers[part] = present.get_indexer(numbers[part])
    example = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    for part in slices:
        example[numbers[part]] = np.arange(*part.indices(len(rows)))
    return numbers, rows[sorted(dimensions)].iloc[example]


def segments_of(combinations: pd.DataFrame) -> tuple[Segment, ...]:
    if combinations.columns.empty:
        return (TOTAL,)
    columns = []
    for name, column in combinations.items():
        pairs = [*((name, value) for value in column.cat.categories), (name, None)]
        columns.append([pairs[code] for code in column.cat.codes.tolist()])
    return tuple(map(Segment, zip(*columns, strict=True)))


def repeated_rows(rows: pd.DataFrame, dimensions: Sequence[str]) -> pd.DataFrame:
    """Some of the rows whose `date` and categorical `dimensions` an earlier row has too, if there are any.

    Sorting a hash of each row finds the suspects in a third of the memory that `duplicated` takes for all.
    """
    hashes = rows["date"].astype(np.int64).to_numpy(copy=True)
    for name in dimensions:
        hashes *= 0x5851F42D4C957F2D  # any large odd number
        hashes += rows[name].array.codes
    in_order = np.sort(hashes)
    twice = in_order[np.flatnonzero(in_order[1:] == in_order[:-1])[:1000]]
    suspects = rows[pd.Series(hashes, copy=False).isin(twice).to_numpy()] if len(twice) else rows[:0]
    return suspects[suspects.duplicated(["date", *dimensions])]


def spread(rows: Integers, columns: Integers, values: Floats, shape: tuple[int, int]) -> Floats:
    """Add each value into its cell. A row of -1, and a column outside the shape, are left out."""
    sums = np.zeros(shape[0] * shape[1])
    for part in slices_of(len(rows)):
        inside = (rows[part] >= 0) & (columns[part] >= 0) & (columns[part] < shape[1])
        np.add.at(sums, (rows[part] * shape[1] + columns[part])[inside], values[part][inside])
    return sums.reshape(shape)


def add_rows(values: Floats, groups: Integers) -> Floats:
    """A row of sums for each group, numbered from 0. A sum with a missing part is missing."""
    sums: Floats = pd.DataFrame(values, copy=False).groupby(groups).sum(skipna=False).to_numpy()
    return sums


def check_size(name: str, series: int, dates: int, limits: Limits, copies: int = 1) -> None:
    """`copies` is how many times each cell counts."""
    if series > limits.max_series:
        raise InputError(
            f"{name} has {series:,} series, above limits.max_series ({limits.max_series:,}). "
            "Segment by fewer columns, or raise the limit."
        )
    if series * dates * copies > limits.max_cells:
        raise InputError(
            f"{name} has {series:,} series of {dates:,} dates, above limits.max_cells ({limits.max_cells:,})"
            f"{', in which a ratio or a level counts twice' * (copies > 1)}. "
            "Look for a stray date, segment by fewer columns, or raise the limit."
        )


def with_groups(rows: pd.DataFrame, groups: Mapping[str, GroupSettings]) -> pd.DataFrame:
    """With a column for each group, which holds the name that lists the row's value. Null stays null."""
    for name, settings in groups.items():
        values, name_of = as_text(rows[settings.of]), settings.name_of
        names = pd.Categorical(pd.array([name_of.get(value, OTHER) for value in values.categories], dtype=str))
        rows = rows.assign(**{name: names.take(values.codes, allow_fill=True)})
    return rows
