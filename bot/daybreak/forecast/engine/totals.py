"""Bands for a sum over dates, from the series' own past errors in such sums.

Adding up the dates' 80% bands would be right if their errors all moved together. The *scale* is the share of that width
which has held 80% of past sums. A history has few separate long sums, so their scale leans on that of sums a third as
long, and so on down to single dates.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from daybreak.core.arrays import Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.panel import Panel
from daybreak.forecast import tuning
from daybreak.forecast.engine.robust import RESOLUTION
from daybreak.forecast.engine.series import SeriesInput, run_series
from daybreak.forecast.engine.timeline import lay_out


def total_deviations(panel: Panel, series: SeriesInput, calendar: Calendar, weights: Floats) -> Floats:
    """(5,) how far a weighted sum of the dates after the panel, and its bands' edges, lie from their medians' sum."""
    known, first, end = len(series.values), np.flatnonzero(weights)[0], np.flatnonzero(weights)[-1] + 1
    timeline = lay_out(panel, end, calendar, leads=_spans(first, end)[-1][1])
    paths = timeline.paths[-tuning.TOTAL_ORIGINS - timeline.paths.shape[1] :]
    bands = run_series(series, timeline, np.append(paths, timeline.shown[known:])).bands
    past = PastTotals(series.values[-len(paths) :], bands[:, : paths.size].reshape(-1, *paths.shape))
    return past.deviations(len(paths), bands[:, paths.size :], weights[:end])


class PastTotals:
    """`bands` is (5, origins, leads): the path from each of the dates of `values`."""

    def __init__(self, values: Floats, bands: Floats) -> None:
        leads = bands.shape[2]
        errors = sliding_window_view(np.append(values, np.full(leads - 1, np.nan)), leads) - bands[0]
        terms = np.where(np.isfinite(errors), [errors, _widths(bands).mean(axis=0), np.ones_like(errors)], 0)
        self._sums = np.pad(terms.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))

    def deviations(self, origin: int, ahead: Floats, weights: Floats) -> Floats:
        """As `total_deviations`, from the dates before `origin` only. `ahead` is its (5, leads) path."""
        counted = np.flatnonzero(weights)
        below, above = _widths(ahead[:, counted]) @ weights[counted]
        bias = self._bias(origin)
        scale = tuning.TOTAL_WIDENING * self._scale(origin, counted[0], counted[-1] + 1, bias)
        # Errors that cancel also lose their skew, which moves the sum's median towards the sum of the means.
        shift = max(1 - scale**2, 0) * bias * (below + above) / 2
        skew = min(scale, 1) * (above - below) / 2
        edges = scale * (np.array([-1, 1]) * (below + above) / 2 + skew)
        return np.asarray(shift + np.concatenate([[0], edges, tuning.TOTAL_TAIL * edges]))

    def _bias(self, origin: int) -> float:
        """How far a date's mean is above its median, in band widths, less what chance would explain."""
        shares = self._shares(origin, 0, 1).clip(-tuning.TOTAL_CLIP, tuning.TOTAL_CLIP)
        if len(shares) < 2 or (mean := shares.mean()) < RESOLUTION:
            return 0.0
        return float(max(mean - tuning.TOTAL_BIAS_ERRORS**2 * shares.var() / len(shares) / mean, 0))

    def _scale(self, origin: int, first: int, end: int, bias: float) -> float:
        """For the sum of the leads from `first` up to `end`. It falls as a power of the sum's length."""
        scale, length, power = 1.0, 1, tuning.TOTAL_POWER
        for start, stop in _spans(first, end):
            growth = (stop - start) / length
            prior = scale * growth**-power
            shares = np.sort(np.abs(self._shares(origin, start, stop) - max(1 - prior**2, 0) * bias))
            own = max(shares[int(0.8 * len(shares))], tuning.TOTAL_LEAST_SCALE) if len(shares) else prior
            found = prior * (own / prior) ** (len(shares) / (len(shares) + tuning.TOTAL_PRIOR * stop))
            if growth > 1:
                own_power = np.log(scale / found) / np.log(growth)
                power = tuning.TOTAL_POWER + tuning.TOTAL_POWER_CARRY * (own_power - tuning.TOTAL_POWER)
            scale, length = found, stop - start
        return float(scale * ((end - first) / length) ** -power)

    def _shares(self, origin: int, start: int, stop: int) -> Floats:
        """The errors of the sums that had ended by `origin`, as shares of their dates' added widths."""
        last = max(origin - stop + 1, 0)
        sums = self._sums[:, max(last - tuning.TOTAL_ORIGINS, 0) : last]
        errors, widths, counts = sums[..., stop] - sums[..., start]
        shares = divide(errors, widths)
        return np.asarray(shares[np.isfinite(shares) & (2 * counts >= stop - start)])


def _spans(first: int, end: int) -> list[tuple[int, int]]:
    """The leads from `first` up to `end` and their smaller copies, from the first lead alone, up to `TOTAL_LEADS`."""
    spans = [(first, end)]
    while end > 1:
        end = (end + 2) // 3
        first = min(first // 3, end - 1)
        spans.append((first, end))
    return [span for span in spans[::-1] if span[1] <= tuning.TOTAL_LEADS]


def _widths(bands: Floats) -> Floats:
    """How far the 80% band reaches below and above. For a small count it may be 0, so the 95% band counts."""
    expected, lo_80, hi_80, lo_95, hi_95 = bands
    widths: Floats = np.maximum(
        [expected - lo_80, hi_80 - expected], np.array([expected - lo_95, hi_95 - expected]) / 3
    )
    return widths
