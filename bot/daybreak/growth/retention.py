"""How many users return on an ordinary day: the cohorts' retention, and then the old pool.

Retention is a multiplicative age-period-cohort model of counts (Holford 1983). For cohort c at age a:

    active[c, a] = size[c] · curve[a] · (1 + surge[c] · surge_effect[a]) · quality[c] · day_effect[c + a]

`surge` is the share of a cohort above the usual intake, which is mostly campaign users. The factors are fitted in
turn, as in iterative proportional fitting (Deming and Stephan 1940). Each is shrunk by a gamma-Poisson prior (Clayton
and Kaldor 1987) in proportion to the counts' dispersion, so a triangle with no noise is reproduced exactly.
NaN cells, which are still to come or masked, carry no weight.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, divide
from daybreak.core.cohorts import Cohorts
from daybreak.growth import tuning
from daybreak.growth.triangle import WEEK, calendar_days, known_sizes, recency, returns_by_day

_LEAST_DISPERSION = 1e-12


@dataclass(frozen=True, eq=False)
class RetentionFit:
    """Arrays by age start at age 1."""

    curve: Floats
    surge_effect: Floats
    surges: Floats
    qualities: Floats
    day_effects: Floats
    """(days,) NaN where no cohort could have returned."""
    usual_intake: float
    next_quality: float
    """The quality expected of cohorts still to come."""

    def rates(self, surges: Floats, qualities: Floats, ages: int) -> Floats:
        """(cohorts, ages 1 to `ages`) retention on an ordinary day."""
        effect = self.surge_effect[np.minimum(np.arange(ages), len(self.curve) - 1)]
        return np.asarray(extend_curve(self.curve, ages) * (1 + np.outer(surges, effect)) * qualities[:, None])

    def fitted_rates(self, ages: int) -> Floats:
        return self.rates(self.surges, self.qualities, ages)

    def next_rates(self, sizes: Floats, ages: int) -> Floats:
        """The rates of future cohorts of these sizes."""
        return self.rates(_surges(sizes, self.usual_intake), np.full(len(sizes), self.next_quality), ages)


def fit_retention(cohorts: Cohorts) -> RetentionFit:
    days = len(cohorts.days)
    returns = np.nan_to_num(cohorts.active[:, 1:])
    day_of = calendar_days(cohorts.active)[:, 1:].clip(max=days - 1)
    users = cohorts.sizes[:, None] * np.isfinite(cohorts.active[:, 1:])
    usual = _usual_intake(known_sizes(cohorts))
    surges = _surges(cohorts.sizes, usual)
    daily_returns = returns_by_day(returns)

    # The first round shrinks nothing. Its residuals give the dispersion for the next.
    qualities, effects, mix, dispersion = np.ones(days), np.ones(days), np.ones_like(returns), _LEAST_DISPERSION
    for _ in range(tuning.FIT_ROUNDS):
        exposure = users * effects[day_of]
        curve = smooth_curve(returns.sum(axis=0), qualities @ (exposure * mix), dispersion)
        surge_effect = _surge_effect(returns, exposure * curve, surges, dispersion)
        mix = 1 + np.outer(surges, surge_effect)
        qualities = _qualities(returns.sum(axis=1), (exposure * curve * mix).sum(axis=1), dispersion)
        qualities /= _drift(qualities, (exposure * curve).sum(axis=1))
        ordinary = users * curve * mix * qualities[:, None]
        day_effects = divide(daily_returns, returns_by_day(ordinary))
        effects = np.nan_to_num(day_effects)
        dispersion = _dispersion(returns, ordinary * effects[day_of])
    recent = cohorts.sizes * recency(days, tuning.NEXT_QUALITY_HALF_LIFE)
    next_quality = float(np.average(qualities, weights=recent)) if recent.any() else 1.0
    return RetentionFit(curve, surge_effect, surges, qualities, day_effects, float(usual[-1]), next_quality)


def _usual_intake(sizes: Floats) -> Floats:
    weekly = pd.Series(sizes).rolling(WEEK, min_periods=1).mean()
    usual = weekly.rolling(tuning.USUAL_INTAKE_DAYS, min_periods=1).quantile(tuning.USUAL_INTAKE_QUANTILE)
    return np.asarray(usual.ffill())


def _surges(sizes: Floats, usual: Floats | float) -> Floats:
    return np.nan_to_num(divide(np.maximum(sizes - usual, 0), sizes))


def _surge_effect(returns: Floats, expected: Floats, surges: Floats, dispersion: float) -> Floats:
    """Surge users' retention against the others', as a line in log age: ridge regression (Hoerl and Kennard 1970)."""
    log_ages = np.log(np.arange(1, returns.shape[1] + 1))
    basis = np.stack([np.ones_like(log_ages), log_ages / 3])
    total = expected.sum(axis=0)
    # Each age's own level is left free, so only differences between cohorts count.
    contrast = surges[:, None] - np.nan_to_num(divide(surges @ expected, total))
    level = np.nan_to_num(divide(returns.sum(axis=0), total))
    information = (basis * (contrast**2 * expected).sum(axis=0)) @ basis.T
    score = basis @ (contrast * (returns - expected * level)).sum(axis=0)
    penalty = tuning.DESIGN_EFFECT * dispersion / tuning.SURGE_PRIOR_SD**2
    line = np.linalg.solve(information + np.eye(2) * penalty, score)
    effect: Floats = np.clip(line @ basis, *tuning.SURGE_LIMITS)
    return effect


def _qualities(returns: Floats, expected: Floats, dispersion: float) -> Floats:
    """Each cohort's returns over those expected, shrunk towards 1."""
    expected = expected * returns.sum() / max(expected.sum(), 1e-9)  # so that qualities average 1
    prior = dispersion / tuning.COHORT_PRIOR_SD**2
    return np.asarray((returns + prior) / (expected + prior))


def _drift(qualities: Floats, weights: Floats) -> Floats:
    """The qualities' exponential trend, times the share of their variance that it explains. Its mean is about 1.

    A steady rise can be put down to cohorts or to days equally well. It is left to the day effects, whose forecast
    carries it on, whereas future cohorts are only given the recent quality.
    """
    if not weights.any():
        return np.ones(len(weights))
    days, gaps = (each - np.average(each, weights=weights) for each in (np.arange(len(weights)), qualities))
    slope = weights @ (days * gaps) / (weights @ days**2 + 1e-9)
    explained = slope**2 * (weights @ days**2) / (weights @ gaps**2 + 1e-9)
    return np.asarray(np.exp(tuning.DRIFT_SHARE * explained * slope * days))


def _dispersion(returns: Floats, expected: Floats) -> float:
    """A cell's variance over its mean, which is 1 for Poisson counts."""
    return max(float(((returns - expected) ** 2).sum() / max(expected.sum(), 1e-9)), _LEAST_DISPERSION)


def smooth_curve(returns: Floats, exposure: Floats, dispersion: float) -> Floats:
    """Rates for ages 1 and up, from each age's returns and the users who could have returned.

    An age with many returns keeps its own rate. One with few is shrunk towards a kernel average of the ages around it,
    taken along a power law. Ages that no cohort has reached extend the curve.
    """
    if not returns.any():
        return np.zeros(len(returns))
    seen = np.flatnonzero(exposure)[-1] + 1
    counts, users, log_ages = returns[:seen], exposure[:seen], np.log(np.arange(1, seen + 1))
    trend = np.exp(_slope(counts, users, log_ages) * log_ages)
    kernel = np.exp(-0.5 * (np.subtract.outer(log_ages, log_ages) / tuning.CURVE_BANDWIDTH) ** 2)
    pooled = trend * (kernel @ counts) / (kernel @ (users * trend))
    prior = dispersion / tuning.AGE_PRIOR_SD**2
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
    """The Poisson maximum-likelihood exponent of a falling power law, which matches the counts' mean log age."""
    if not counts.any():
        return 0.0
    slopes = np.linspace(-tuning.STEEPEST_DECAY, 0, 81)
    expected = users * np.exp(np.outer(slopes, log_ages))
    return float(np.interp(counts @ log_ages / counts.sum(), expected @ log_ages / expected.sum(axis=1), slopes))


def project_pool(cohorts: Cohorts, inflow: Floats) -> Floats:
    """The pool's active users on an ordinary day, for the cohorts' days and the later days of `inflow`.

    The pool is a stock. `inflow` is the daily active users who join it as their cohort passes the last age. They then
    decay at a constant rate or by a power law. Each candidate decay is weighted by its likelihood on the past, as in
    Bayesian model averaging (Hoeting and others 1999).
    """
    active, (days, ages), steps = np.nan_to_num(cohorts.old_active), cohorts.active.shape, np.arange(len(inflow))
    churn_rates, powers = np.geomspace(*tuning.POOL_CHURN_RANGE, 16), np.linspace(0, tuning.POOL_STEEPEST_DECAY, 31)
    left = np.vstack([(1 - churn_rates[:, None]) ** steps, (1 + steps / ages) ** -powers[:, None]])
    recent = recency(days, tuning.POOL_HALF_LIFE) * np.isfinite(cohorts.old_active)
    # Residuals are relative to the level, or the busy past of a product that has shrunk would outweigh its present.
    around = pd.Series(cohorts.old_active).rolling(tuning.POOL_LEVEL_DAYS, min_periods=1, center=True)
    level = around.mean().ffill().to_numpy()
    weights = recent / (np.fmax(level, level[-1]) + 1) ** 2
    stocks = np.array([np.convolve(inflow, shares)[: len(inflow)] for shares in left])
    if active[:ages].any():
        # No cohort is old yet, so these users predate the log, or else keep arriving from other segments.
        others = left if cohorts.old_sizes[0] > 0 else np.cumsum(left, axis=1)
        seen = others[:, :days]
        amounts = (seen * (active - stocks[:, :days])) @ weights / (seen**2 @ weights)
        stocks += amounts.clip(min=0)[:, None] * others
    errors = (stocks[:, :days] - active) ** 2 @ weights + 1e-12
    likelihoods = (errors.min() / errors) ** (recent.sum() / tuning.POOL_DAYS_PER_OBSERVATION)
    pool: Floats = np.average(stocks, axis=0, weights=likelihoods)
    return pool
