"""What each holiday and event does to one series: a Bayesian regression, updated by the Kalman filter.

The response is the deseasonalised value less a baseline, which is simple exponential smoothing.
"""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.holiday_terms import SpecialDays
from daybreak.forecast.engine.robust import RESOLUTION, clip, kalman_update, residual, update_mad
from daybreak.forecast.engine.timeline import ForecastGrid


class _Posterior(NamedTuple):
    mean: Floats
    covariance: Floats
    seen: Flags
    """The terms that have been observed. The others' variance is still their prior's."""
    x: Floats
    """The regressors of the date last predicted."""


@kernel
def holiday_effects(
    values: Floats, to_rest: Floats, amplitude: Floats, days: SpecialDays, grid: ForecastGrid
) -> Floats:
    """(2, pairs): the effect on each target, and the variance of that estimate.

    `to_rest` (pairs,) is a day of rest's seasonal index less the target's. `amplitude` (origins,) is the season's size.
    """
    terms, start = len(days.prior_means), tuning.BASELINE_START
    out, scratch = np.zeros((2, len(grid.targets))), np.empty(terms)
    fit = _Posterior(days.prior_means.copy(), np.zeros((terms, terms)), np.zeros(terms, np.bool_), np.zeros(terms))
    level, mad, seen, prior_scale = 0.0, 0.0, 0, 1.0
    for t in range(len(values) + 1 if terms else 0):
        variation = max(np.hypot(tuning.VARIATION_MADS * mad, tuning.VARIATION_SEASONS * amplitude[t]), RESOLUTION)
        for p in range(grid.starts[t], grid.starts[t + 1]):
            if days.special[grid.targets[p]]:
                out[0, p], out[1, p] = _predict(fit, days, grid.targets[p], to_rest[p], variation, prior_scale)
        if t == len(values) or np.isnan(values[t]):
            continue
        seen += 1
        error = residual(values[t], level + out[0, grid.starts[t]])
        if days.special[t] and seen > tuning.MAD_START:
            fit.x[:] = 0.0
            _, variance = _predict(fit, days, t, to_rest[grid.starts[t]], variation, prior_scale)
            noise = max(tuning.SPECIAL_NOISE * mad, RESOLUTION) ** 2
            # A series that has ignored holidays so far gets narrower priors for those still to come.
            excess = min(abs(error) / np.sqrt(variance + noise), tuning.Z_CLIP) - tuning.PRIOR_SCALE_AIM
            prior_scale *= np.exp(tuning.PRIOR_SCALE_RATE * excess * variance / (variance + noise) / days.per_day)
            prior_scale = min(max(prior_scale, tuning.PRIOR_SCALE_RANGE[0]), tuning.PRIOR_SCALE_RANGE[1])
            error *= _learn(fit, days, t, error, variance, noise * days.per_day, scratch) / 2
        elif seen > 1:
            mad = update_mad(mad, error, max(seen - start, min(seen - 1, tuning.MAD_START - 1)), tuning.MAD_MEMORY)
        if seen > start:
            error = clip(error, tuning.BASELINE_CLIP * mad)
        level += max(tuning.BASELINE_GAIN, 1 / seen) * error
    return out


@helper
def _predict(
    fit: _Posterior, days: SpecialDays, d: int, to_rest: float, variation: float, prior_scale: float
) -> tuple[float, float]:
    effect, variance, first, end = 0.0, 0.0, days.starts[d], days.starts[d + 1]
    for i in range(first, end):
        term = days.terms[i]
        fit.x[term] = days.shares[i] * (to_rest if days.towards_rest[term] else 1.0)
        if not fit.seen[term]:
            unit = (1.0 if days.towards_rest[term] else variation) * (1.0 if days.is_event[term] else prior_scale)
            fit.covariance[term, term] = (days.prior_deviations[term] * unit) ** 2
    for i in range(first, end):
        term = days.terms[i]
        effect += fit.x[term] * fit.mean[term]
        for j in range(first, end):
            variance += fit.x[term] * fit.x[days.terms[j]] * fit.covariance[term, days.terms[j]]
    return effect, max(variance, 0.0)


@helper
def _learn(
    fit: _Posterior, days: SpecialDays, d: int, error: float, variance: float, noise: float, scratch: Floats
) -> float:
    """Learn from date d, given the variances of its effect and its noise. Returns the share of `error` left over."""
    terms = days.terms[days.starts[d] : days.starts[d + 1]]
    if abs(error) > tuning.SURPRISE * np.sqrt(variance + noise):
        # At first sight a surprise is most likely this holiday's true effect. Later it is more likely an incident.
        own = terms[-1]  # the most specific term, whose regressor is a share of the date and so never zero
        effect_share, noise_share = tuning.LATER_SURPRISE if fit.seen[own] else tuning.FIRST_SURPRISE
        added = effect_share / days.per_day * error**2
        fit.covariance[own, own] += added / fit.x[own] ** 2
        variance, noise = variance + added, noise + noise_share * error**2
    kalman_update(fit.mean, fit.covariance, fit.x, error, noise, scratch)
    for term in terms:
        fit.seen[term] = True
    return float(noise / (variance + noise))
