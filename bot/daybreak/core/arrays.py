"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def divide(numerators: Floats, denominators: Floats) -> Floats:
    """Element-wise division that gives NaN, meaning missing, where the denominator is zero."""
    quotients: Floats = numerators / np.where(denominators == 0, np.nan, denominators)
    return quotients
