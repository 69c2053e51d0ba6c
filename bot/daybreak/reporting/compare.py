"""Turns arrays, where NaN is missing, into the Brief's figures, where it is None."""

from collections.abc import Iterable

import pandas as pd

from daybreak.brief.figures import Band, Gap, Point
from daybreak.core.arrays import known
from daybreak.core.forecast import COLUMNS

_BAND_FIELDS = tuple(Band.model_fields)


def gap(actual: float | None, reference: float | None) -> Gap | None:
    actual, reference = known(actual), known(reference)
    if actual is None or reference is None:
        return None
    difference = actual - reference
    return Gap(reference=reference, difference=difference, change=difference / reference if reference > 0 else None)


def band(values: Iterable[float | None]) -> Band | None:
    """From an expected value and its bounds, in the order of `COLUMNS`."""
    numbers = [known(value) for value in values]
    return None if None in numbers else Band.model_validate(dict(zip(_BAND_FIELDS, numbers, strict=True)))


def points(actuals: pd.Series, forecast: pd.DataFrame) -> tuple[Point, ...]:
    """A point for each date that either has."""
    values = dict(zip(actuals.index.to_pydatetime(), actuals.tolist(), strict=True))
    bounds = zip(*(forecast[name].tolist() for name in COLUMNS), strict=True)
    bands = dict(zip(forecast.index.to_pydatetime(), map(band, bounds), strict=True))
    return tuple(Point(at=at, value=known(values.get(at)), band=bands.get(at)) for at in sorted({*values, *bands}))
