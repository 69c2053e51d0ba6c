"""Segment forecasts that add up to their total."""

import numpy as np

from daybreak.core.forecast import Forecast


def reconcile(parts: Forecast, total: Forecast) -> Forecast:
    """Move `parts`, bands too, so that on each date they add up to the first row of `total`.

    Each part takes a share of the gap in proportion to its size, which for positive parts is one common factor.
    A part with too little history stays blank and counts as zero. Where the total is blank, nothing moves.
    """
    gap = np.nan_to_num(total.expected[0] - np.nansum(parts.expected, axis=0))
    size = np.nansum(np.abs(parts.expected), axis=0)
    stretch = 1 + np.sign(parts.expected) * np.divide(gap, size, out=np.zeros_like(gap), where=size > 0)
    # Parts that are all zero have no proportions, so they share the gap equally.
    equal_share = np.where(size == 0, gap, 0) / np.isfinite(parts.expected).sum(axis=0).clip(min=1)
    moved = parts.expected * stretch + equal_share
    expected, lo_80, hi_80, lo_95, hi_95 = (moved + (band - parts.expected) * np.abs(stretch) for band in parts.arrays)
    return Forecast(parts.dates, parts.segments, expected, lo_80, hi_80, lo_95, hi_95, parts.models, parts.failed)
