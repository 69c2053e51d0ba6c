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


_NEIGHBOURHOOD = 0.35  # in log age, so old ages, where few return, pool more neighbours
_ROUGHNESS = 0.1  # how far one age's true rate strays from its neighbours', as on day 7
_STEEPEST = 2.0


def smooth_curve(returns: Floats, exposure: Floats, noise: float) -> Floats:
    """Rates for ages 1 and up, from each age's returns and the users who could have returned.

    An age keeps its own rate as far as its returns outweigh the `noise` (variance over mean), and otherwise takes
    its neighbours'. Ages that no cohort has reached extend the curve.
    """
    if not returns.any():
        return np.zeros(len(returns))
    seen = np.flatnonzero(exposure)[-1] + 1
    counts, users, log_ages = returns[:seen], exposure[:seen], np.log(np.arange(1, seen + 1))
    trend = np.exp(_slope(counts, users, log_ages) * log_ages)
    kernel = np.exp(-0.5 * (np.subtract.outer(log_ages, log_ages) / _NEIGHBOURHOOD) ** 2)
    pooled = trend * (kernel @ counts) / (kernel @ (users * trend))
    prior = noise / _ROUGHNESS**2
    return extend_curve(pooled * (counts + prior) / np.maximum(users * pooled + prior, 1e-300), len(returns))


def extend_curve(rates: Floats, ages: int) -> Floats:
    """Rates for ages 1 to `ages`. Past the oldest age given, they follow the power law of the older half."""
    seen = len(rates)
    if ages <= seen:
        return rates[:ages]
    older = slice(max(seen // 2 - 1, 0), seen)
    log_ages = np.log(np.arange(1, ages + 1))
    trend = np.exp(_slope(rates[older], np.ones(seen)[older], log_ages[older]) * log_ages)
    last = slice(seen - min(7, max(seen // 4, 1)), seen)
    return np.concatenate([rates, trend[seen:] * rates[last].sum() / trend[last].sum()])


def _slope(counts: Floats, users: Floats, log_ages: Floats) -> float:
    """The exponent of the likeliest power law that does not rise: the one with the counts' mean log age."""
    if not counts.any():
        return 0.0
    slopes = np.linspace(-_STEEPEST, 0, 81)
    expected = users * np.exp(np.outer(slopes, log_ages))
    return float(np.interp(counts @ log_ages / counts.sum(), expected @ log_ages / expected.sum(axis=1), slopes))


_CHURN_RATES = np.geomspace(1e-4, 0.05, 16)[:, None]
_POWERS = np.linspace(0, 3, 31)[:, None]
_POOL_HALF_LIFE = 90
_LEVEL_DAYS = 56
_DAYS_PER_OBSERVATION = 10  # a good or bad spell lasts, so neighbouring days are not separate evidence


def project_pool(cohorts: Cohorts, inflow: Floats) -> Floats:
    """The pool's active users on an ordinary day, for the cohorts' days and the later days of `inflow`.

    `inflow` is the daily active users that each day's arrivals bring. They leave at a steady rate, or ever more slowly
    as younger users do. Each such decay is weighted by how well it fits the past, with recent days counting most.
    """
    active, (days, ages), steps = cohorts.old_active, cohorts.active.shape, np.arange(len(inflow))
    left = np.vstack([(1 - _CHURN_RATES) ** steps, (1 + steps / ages) ** -_POWERS])
    recent = recency(days, _POOL_HALF_LIFE)
    # Misses count as shares of the level, or a busy past would outweigh the present of a product that has shrunk.
    level = pd.Series(active).rolling(_LEVEL_DAYS, min_periods=1, center=True).mean().to_numpy()
    weights = recent / (np.maximum(level, level[-1]) + 1) ** 2
    stocks = np.array([np.convolve(inflow, shares)[: len(inflow)] for shares in left])
    if active[:ages].any():
        # They were there at the start, or they keep coming, as a segment's visitors from other segments do.
        others = left if cohorts.old_sizes[0] > 0 else np.cumsum(left, axis=1)
        seen = others[:, :days]
        amounts = (seen * (active - stocks[:, :days])) @ weights / (seen**2 @ weights)
        stocks += amounts.clip(min=0)[:, None] * others
    errors = (stocks[:, :days] - active) ** 2 @ weights + 1e-12
    likelihoods = (errors.min() / errors) ** (recent.sum() / _DAYS_PER_OBSERVATION)
    pool: Floats = np.average(stocks, axis=0, weights=likelihoods)
    return pool
