"""Where an hourly series' day will end, with a band from how the same forecast did at that hour on earlier days."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast import tuning
from daybreak.forecast.estimate import Z_80, Z_95, Estimate

LEADS = 48
"""The length of the paths: up to a day of an incident, and then up to a day ahead."""


def rest_of_day(
    values: Floats, paths: Floats, now: int, hours_left: int, hours_moved: int = 0, gap: float | None = None
) -> Estimate:
    """The sum of the `hours_left` hours from column `now` on. Only earlier `values` are used.

    `paths[t, h]` is the expected value for hour t + h, from the hours before t. With `hours_moved`, the forecast is
    the one from that long ago, scaled by how the series has run against it since: an incident is taken to go on.
    Its `gap` over those hours, where that is known, says so with less noise than the whole series does.

    The band is a conformal one: a quantile of the earlier days' absolute errors, each relative to its forecast.
    """
    origins = np.arange(now, hours_moved, -24)[: tuning.DAY_END_DAYS + 1] - hours_moved
    if not len(origins) or not np.isfinite(values[:now]).any():
        return Estimate(*[np.nan] * 5)
    padded = np.append(values[:now], np.full(hours_left, np.nan))
    actual = padded[origins[:, None] + np.arange(hours_moved + hours_left)]
    expected = paths[origins, : hours_moved + hours_left].astype(float)
    floor = tuning.DAY_END_FLOOR * np.nanmean(np.abs(values[:now])) + np.finfo(float).tiny
    is_signed, known = bool((values[:now] < 0).any()), np.isfinite(actual + expected)[:, :hours_moved]
    came, was_due = (np.sum(each[:, :hours_moved], axis=1, where=known) for each in (actual, expected))
    came[0] = came[0] if gap is None else was_due[0] + gap
    rest = expected[:, hours_moved:].sum(axis=1) * np.clip((came + floor) / (np.abs(was_due) + floor), 0, None)
    errors = np.abs(actual[:, hours_moved:].sum(axis=1) - rest) / (np.abs(rest) + floor)
    errors = errors[np.isfinite(errors)]
    if len(errors) < tuning.DAY_END_FEWEST_DAYS:
        return Estimate(*[np.nan] * 5)
    near, far = np.quantile(errors, [0.8, 0.95], method="weibull") * (abs(rest[0]) + floor)
    far = max(far, near * Z_95 / Z_80)
    edges = rest[0] + np.array([0, -near, near, -far, far])
    return Estimate(*(edges if is_signed else edges.clip(min=0)).tolist())
