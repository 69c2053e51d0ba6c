"""A named model's bands, from its own variance or from its errors on dates that it did not see."""

import numpy as np
from scipy.optimize import nnls

from daybreak.core.arrays import Floats, Integers
from daybreak.core.errors import TooLittleHistory
from daybreak.forecast.estimate import Z_80, Z_95

_SCORES = np.array([0, -Z_80, Z_80, -Z_95, Z_95])
"""The standard normal score of each of a forecast's columns."""


def normal_bands(expected: Floats, deviation: Floats) -> Floats:
    return np.array([expected + score * deviation for score in _SCORES])


def bands_from_errors(expected: Floats, errors: Floats) -> Floats:
    """Bands from out-of-sample `errors`, shaped (origins, leads) with NaN where unknown.

    Their variance is smoothed to a + b × lead, which also reaches leads that were never tested.
    """
    known = np.isfinite(errors)
    if not known.any():
        raise TooLittleHistory("There are no errors to make a band from.")
    terms = np.c_[np.ones(len(expected)), np.arange(len(expected))]
    leads = np.nonzero(known)[1]
    deviation = np.sqrt(terms @ nnls(terms[leads], errors[known] ** 2)[0])
    sizes = np.abs(errors[known]) / np.maximum(deviation[leads], np.finfo(float).tiny)
    inner, outer = np.quantile(sizes, [0.8, 0.95])
    return np.asarray(expected + np.array([0, -inner, inner, -outer, outer])[:, None] * deviation)


def following(values: Floats, origins: Integers, leads: int) -> Floats:
    """(origins, leads): the values from each origin on, NaN past the end."""
    return np.take(np.append(values, np.full(leads, np.nan)), origins[:, None] + np.arange(leads))
