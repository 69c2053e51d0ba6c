"""Forecast combination (Bates and Granger 1969), with weights from a series' own backtest.

`paths` are (origins, steps) forecasts made a week apart, each from the days before its origin. The last row is the
real forecast, and the others are its backtest, which reach `BACKTEST_LEADS` days and are NaN beyond. They all come from
one pass of the engine, so a backtest costs no refit. In a series, NaN marks a day not to learn from.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from daybreak.core.arrays import Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.growth import tuning
from daybreak.growth.triangle import WEEK, recency

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
"""The weights that a backtest tries."""


class Backtested(NamedTuple):
    paths: Floats
    ahead: Forecast
    """The last path, with its bands."""


def engine_paths(
    days: pd.DatetimeIndex, series: Floats, segment: Segment, steps: int, calendar: Calendar
) -> Backtested:
    """The default engine's paths. `steps` is at least `BACKTEST_LEADS`."""
    from daybreak.forecast.engine import replay

    run = replay(Panel(days, series[None], (segment,)), calendar, steps, leads=tuning.BACKTEST_LEADS)
    past = _at_origins(np.pad(run.paths[0], ((0, 1), (0, 0))))[:-1].astype(float)
    past = np.pad(past, ((0, 0), (0, steps - tuning.BACKTEST_LEADS)), constant_values=np.nan)
    return Backtested(np.vstack([past, run.ahead.expected]), run.ahead)


def actual_paths(series: Floats) -> Floats:
    """(origins, `BACKTEST_LEADS`): what followed each origin."""
    padded = np.append(series, np.full(tuning.BACKTEST_LEADS, np.nan))
    return _at_origins(sliding_window_view(padded, tuning.BACKTEST_LEADS))


def errors_of(paths: Floats, series: Floats) -> Floats:
    return paths[:, : tuning.BACKTEST_LEADS] - actual_paths(series)


def combined(first: Floats, second: Floats, series: Floats, prior: tuple[float, float]) -> Floats:
    """Two sets of paths for `series`, weighted by their backtest. `prior` is for the weight of the second."""
    gap = np.nan_to_num(second - first)
    return first + gap * backtested_share(lambda share: errors_of(first + share * gap, series), SHARES, prior)


def backtested_share(
    errors_at: Callable[[float], Floats], shares: Sequence[float], prior: tuple[float, float]
) -> float:
    """The posterior mean of a share, kept from 0 to 1. `errors_at` gives the (origins, leads) errors of each.

    The likelihood is that of Laplace errors of unknown size. `prior` is the mean and SD of a normal distribution.
    """
    errors = np.abs([errors_at(share) for share in shares])
    known = np.isfinite(errors).all(axis=0)
    losses = errors[:, known].sum(axis=1) + 1e-9
    observations = known.mean(axis=1).sum() * WEEK / tuning.BACKTEST_DAYS_PER_OBSERVATION
    belief = np.exp(-0.5 * ((np.array(shares) - prior[0]) / prior[1]) ** 2)
    return float(np.clip(np.average(shares, weights=belief * (losses.min() / losses) ** observations), 0, 1))


def level_paths(series: Floats, steps: int) -> Floats:
    """The long-run level, which is an exponentially weighted mean, with the weekly cycle."""
    profile = _weekly_profile(series)
    means = pd.DataFrame({"own": series, "usual": profile[:-WEEK] + 0 * series}).ewm(halflife=tuning.LEVEL_HALF_LIFE)
    levels = np.append(np.nan, divide(*means.mean().to_numpy().T))
    return np.outer(_at_origins(levels), np.resize(profile[-WEEK:], steps))


def trend_paths(series: Floats, steps: int) -> Floats:
    """A line through the logs of the last weeks' means, with the weekly cycle. It is NaN if no week is above zero.

    The slope is the median of those between all pairs of weeks (Theil 1950, Sen 1968), so a dip of a week or two does
    not move the line. It is shrunk by how far the pairs disagree on its sign (Kendall's tau), and fades with the lead.
    """
    profile, window = _weekly_profile(series), tuning.TREND_WEEKS
    before = np.full(WEEK * window + -len(series) % WEEK, np.nan)
    own, usual = (np.append(before, each).reshape(-1, WEEK) for each in (series, profile[:-WEEK] + 0 * series))
    means = divide(np.nansum(own, axis=1), np.nansum(usual, axis=1))
    weeks = sliding_window_view(np.log(np.where(means > 0, means, np.nan)), window)[-len(actual_paths(series)) :]
    earlier, later = np.triu_indices(window, 1)
    slopes = pd.DataFrame((weeks[:, later] - weeks[:, earlier]) / (later - earlier))
    agreement = np.sign(slopes.round(9)).mean(axis=1).abs() ** tuning.TREND_AGREEMENT_POWER
    is_long_enough = np.isfinite(weeks).sum(axis=1) >= tuning.LEAST_TREND_WEEKS
    slope = np.where(is_long_enough, _medians(slopes.to_numpy()) * agreement, 0)[:, None]
    level = _medians(weeks + slope * np.arange(window)[::-1])[:, None]
    # The last week's middle lies four days before the first lead.
    leads = 4 + tuning.TREND_DAYS * (1 - np.exp(-np.arange(steps) / tuning.TREND_DAYS))
    paths: Floats = np.exp(level + slope * leads / WEEK) * np.resize(profile[-WEEK:], steps)
    return paths


def _at_origins(rows: Floats) -> Floats:
    """Of a row for each day and one for the day after, those of the origins."""
    return rows[:0:-WEEK][: tuning.BACKTEST_WEEKS + 1][::-1]


def _medians(rows: Floats) -> Floats:
    """Each row's median without its NaNs, or NaN if it has nothing else."""
    counts = np.isfinite(rows).sum(axis=1, keepdims=True)
    medians: Floats = np.take_along_axis(np.sort(rows), np.hstack([counts - 1, counts]) // 2, axis=1).mean(axis=1)
    return medians


def _weekly_profile(series: Floats) -> Floats:
    """Each day's weekday factor, with a mean of 1, for the series' days and one week more."""
    weekday = np.arange(len(series) + WEEK) % WEEK
    around = pd.Series(series).rolling(WEEK, center=True).mean().to_numpy()
    weights = recency(len(series), tuning.WEEKDAY_HALF_LIFE) * np.isfinite(around)
    is_on = weekday[:-WEEK] == np.arange(WEEK)[:, None]
    own, usual = (is_on @ (np.nan_to_num(values) * weights) for values in (series, around))
    factors = np.nan_to_num(divide(own, usual), nan=1)
    profile: Floats = factors[weekday] / factors.mean()
    return profile
