"""Retention as an age curve, a quality for each cohort and an effect for each calendar day.

    active[c, a] = size[c] · curve[a] · (1 + surge[c] · surge_effect[a]) · quality[c] · day_effect[c + a]

`surge` is the share of a cohort above the usual intake, which is mostly campaign users. The factors are fitted in
turn to the counts, each shrunk by how noisy the counts are, so a triangle with no noise is reproduced exactly.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, divide
from daybreak.core.cohorts import Cohorts
from daybreak.growth.curve import extend_curve, smooth_curve
from daybreak.growth.triangle import by_day, calendar_days, delayed, recency

_ROUNDS = 4
_NO_NOISE = 1e-12  # the first round shrinks nothing, and what it leaves unexplained is the noise
_HALF_LIFE = 90  # days, for the weight of a cell in the curve
_USUAL_DAYS = 120
_SURGE_SPREAD = 0.3  # prior standard deviations
_RUN_SPREAD = 0.07
_OWN_SPREAD = 0.1
_RUN_DAYS = 5.0
_REPEAT = 4.0  # one user returns many times, so sums over ages are this much noisier than their cells
_NEXT_HALF_LIFE = 60


@dataclass(frozen=True, eq=False)
class Retention:
    """A fit. Arrays by age start at age 1."""

    curve: Floats
    surge_effect: Floats
    surges: Floats
    qualities: Floats
    day_effects: Floats
    """(days,) NaN where no cohort could have returned."""
    usual_intake: float
    next_quality: float
    """The quality expected of cohorts still to come."""
    noise: float
    """A cell's variance over its mean."""

    def rates(self, surges: Floats, qualities: Floats, ages: int) -> Floats:
        """(cohorts, ages 1 to `ages`) retention on an ordinary day."""
        effect = self.surge_effect[np.minimum(np.arange(ages), len(self.curve) - 1)]
        rates: Floats = extend_curve(self.curve, ages) * (1 + np.outer(surges, effect)) * qualities[:, None]
        return rates

    def fitted_rates(self, ages: int) -> Floats:
        return self.rates(self.surges, self.qualities, ages)

    def next_rates(self, sizes: Floats, ages: int) -> Floats:
        """The rates of future cohorts of these sizes."""
        return self.rates(_surges(sizes, self.usual_intake), np.full(len(sizes), self.next_quality), ages)


def fit_retention(cohorts: Cohorts) -> Retention:
    days = len(cohorts.days)
    returns = np.nan_to_num(cohorts.active[:, 1:])
    day_of = calendar_days(cohorts.active)[:, 1:]
    users = cohorts.sizes[:, None] * (day_of < days)
    day_of = np.minimum(day_of, days - 1)
    weights = recency(days, _HALF_LIFE)[day_of]
    usual = _usual_intake(cohorts.sizes)
    surges = _surges(cohorts.sizes, usual)
    daily_returns = returns_by_day(returns)

    qualities, effects, mix, noise = np.ones(days), np.ones(days), np.ones_like(returns), _NO_NOISE
    for _ in range(_ROUNDS):
        exposure = users * effects[day_of]
        scaled = exposure * qualities[:, None]
        curve = smooth_curve((weights * returns).sum(axis=0), (weights * scaled * mix).sum(axis=0), noise)
        surge_effect = _surge_effect(returns, exposure * curve, surges, noise)
        mix = 1 + np.outer(surges, surge_effect)
        qualities = _qualities(returns.sum(axis=1), (exposure * curve * mix).sum(axis=1), noise)
        ordinary = users * curve * mix * qualities[:, None]
        day_effects = divide(daily_returns, returns_by_day(ordinary))
        effects = np.nan_to_num(day_effects)
        noise = _noise(returns, ordinary * effects[day_of])
    recent = cohorts.sizes * recency(days, _NEXT_HALF_LIFE)
    next_quality = float(np.average(qualities, weights=recent)) if recent.any() else 1.0
    return Retention(curve, surge_effect, surges, qualities, day_effects, float(usual[-1]), next_quality, noise)


def returns_by_day(returns: Floats) -> Floats:
    """Daily sums of (cohorts, ages from 1) cells."""
    return delayed(by_day(returns), 1)


def _usual_intake(sizes: Floats) -> Floats:
    weekly = pd.Series(sizes).rolling(7, min_periods=1).mean()
    usual: Floats = weekly.rolling(_USUAL_DAYS, min_periods=1).quantile(0.3).to_numpy()
    return usual


def _surges(sizes: Floats, usual: Floats | float) -> Floats:
    return np.nan_to_num(divide(np.maximum(sizes - usual, 0), sizes))


def _surge_effect(returns: Floats, expected: Floats, surges: Floats, noise: float) -> Floats:
    """How much better or worse surge users stay at each age: a straight line in log age, by ridge regression."""
    log_ages = np.log(np.arange(1, returns.shape[1] + 1))
    basis = np.stack([np.ones_like(log_ages), log_ages / 3])
    total = expected.sum(axis=0)
    # Each age's own level is left free, so only differences between cohorts count.
    contrast = surges[:, None] - np.nan_to_num(divide(surges @ expected, total))
    level = np.nan_to_num(divide(returns.sum(axis=0), total))
    information = (basis * (contrast**2 * expected).sum(axis=0)) @ basis.T
    score = basis @ (contrast * (returns - expected * level)).sum(axis=0)
    line = np.linalg.solve(information + np.eye(2) * _REPEAT * noise / _SURGE_SPREAD**2, score)
    effect: Floats = np.clip(line @ basis, -0.9, 1)
    return effect


def _qualities(returns: Floats, expected: Floats, noise: float) -> Floats:
    """Each cohort's returns over those expected, shrunk towards its neighbours', which are shrunk towards 1."""
    expected = expected * returns.sum() / max(expected.sum(), 1e-9)  # the overall level is the curve's to carry
    reach = int(4 * _RUN_DAYS)
    kernel = np.exp(-np.abs(np.arange(-reach, reach + 1)) / _RUN_DAYS)
    near_returns, near_expected = (np.convolve(part, kernel)[reach:-reach] for part in (returns, expected))
    run_prior, own_prior = _REPEAT * noise / _RUN_SPREAD**2, noise / _OWN_SPREAD**2
    runs = (near_returns + run_prior) / (near_expected + run_prior)
    qualities: Floats = runs * (returns + own_prior) / (runs * expected + own_prior)
    return qualities


def _noise(returns: Floats, expected: Floats) -> float:
    return max(float(((returns - expected) ** 2).sum() / max(expected.sum(), 1e-9)), _NO_NOISE)
