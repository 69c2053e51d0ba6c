"""Names for the array types used throughout, and what missing means in them."""

from math import isfinite

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def divide(numerators: Floats, denominators: Floats) -> Floats:
    """Element-wise division that gives NaN, meaning missing, where the denominator is zero."""
    quotients: Floats = numerators / np.where(denominators == 0, np.nan, denominators)
    return quotients


def known(value: float | None) -> float | None:
    """A plain float, or None for one that is missing or infinite."""
    return float(value) if value is not None and isfinite(value) else None
