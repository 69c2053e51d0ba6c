"""What each holiday, feast, month end and event does to one series: a regression, updated by the Kalman filter.

The response is the deseasonalised value less a baseline, which is simple exponential smoothing.
"""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.holiday_terms import SpecialDays
from daybreak.forecast.engine.robust import RESOLUTION, clip, fill, kalman_update, residual, update_mad
from daybreak.forecast.engine.timeline import ForecastGrid


class _Posterior(NamedTuple):
    mean: Floats
    covariance: Floats
    seen: Flags
    """The terms that have been observed. The others' variance is still their prior's."""
    x: Floats
    """The regressors of the date last predicted."""
    awake: Flags
    """The dormant terms that the series has reacted to."""


class _Reactions(NamedTuple):
    """Per dormant term, the residuals of its runs of dates, such as one Easter week, each signed like its share."""

    before: Floats
    """The mean residual of the run before, in MADs."""
    total: Floats
    dates: Floats
    last_date: Floats


@kernel
def holiday_effects(
    values: Floats, to_rest: Floats, amplitude: Floats, days: SpecialDays, grid: ForecastGrid
) -> Floats:
    """(3, pairs): the effect on each target, the variance of that estimate, and 1 where a dormant term has woken.

    `to_rest` (pairs,) is a day of rest's seasonal index less the target's. `amplitude` (origins,) is the season's size.
    """
    terms, start = len(days.prior_means), tuning.BASELINE_START
    out, scratch = np.zeros((3, len(grid.targets))), np.zeros(terms)
    unseen, asleep = np.zeros(terms, np.bool_), np.zeros(terms, np.bool_)
    fit = _Posterior(days.prior_means.copy(), np.zeros((terms, terms)), unseen, np.zeros(terms), asleep)
    reactions = _Reactions(np.zeros(terms), np.zeros(terms), np.zeros(terms), np.zeros(terms))
    level, mad, seen, prior_scale = 0.0, 0.0, 0, 1.0
    for t in range(len(values) + 1 if terms else 0):
        variation = max(np.hypot(tuning.VARIATION_MADS * mad, tuning.VARIATION_SEASONS * amplitude[t]), RESOLUTION)
        for p in range(grid.starts[t], grid.starts[t + 1]):
            d = grid.targets[p]
            if days.starts[d] < days.starts[d + 1]:
                out[0, p], out[1, p], out[2, p] = _predict(fit, days, d, to_rest[p], variation, prior_scale)
        if t == len(values) or np.isnan(values[t]):
            continue
        seen += 1
        error = residual(values[t], level + out[0, grid.starts[t]])
        if days.special[t] and seen > tuning.MAD_START:
            fill(fit.x, 0.0)
            _wake(fit, reactions, days, t, error, mad)
            _, variance, _ = _predict(fit, days, t, to_rest[grid.starts[t]], variation, prior_scale)
            noise = max(tuning.SPECIAL_NOISE * mad, RESOLUTION) ** 2
            # A series that has ignored holidays so far gets narrower priors for those still to come.
            excess = min(abs(error) / np.sqrt(variance + noise), tuning.Z_CLIP) - tuning.PRIOR_SCALE_AIM
            prior_scale *= np.exp(tuning.PRIOR_SCALE_RATE * excess * variance / (variance + noise) / days.per_day)
            prior_scale = min(max(prior_scale, tuning.PRIOR_SCALE_RANGE[0]), tuning.PRIOR_SCALE_RANGE[1])
            error *= _learn(fit, days, t, error, variance, noise * days.per_day, scratch) / 2
        elif seen > 1:
            mad = update_mad(mad, error, max(seen - start, min(seen - 1, tuning.MAD_START - 1)), tuning.MAD_MEMORY)
            if days.starts[t] < days.starts[t + 1] and seen > start and mad > 0:
                fill(fit.x, 0.0)
                _wake(fit, reactions, days, t, error, mad)
                _, variance, _ = _predict(fit, days, t, to_rest[grid.starts[t]], variation, prior_scale)
                # An incident on such a date must teach little, so a large residual counts as noisy.
                noise = max((tuning.SPECIAL_NOISE * mad) ** 2, error**2 - tuning.SURPRISE**2 * variance) * days.per_day
                _update(fit, days, t, error, noise, scratch)
                error *= noise / (variance + noise)
        if seen > start:
            error = clip(error, tuning.BASELINE_CLIP * mad)
        level += max(tuning.BASELINE_GAIN, 1 / seen) * error
    return out


@helper
def _predict(
    fit: _Posterior, days: SpecialDays, d: int, to_rest: float, variation: float, prior_scale: float
) -> tuple[float, float, bool]:
    effect, variance, awake, first, end = 0.0, 0.0, False, days.starts[d], days.starts[d + 1]
    for i in range(first, end):
        term = days.terms[i]
        fit.x[term], awake = days.shares[i] * (to_rest if days.towards_rest[term] else 1.0), awake or fit.awake[term]
        if not fit.seen[term]:
            unit = (1.0 if days.towards_rest[term] else variation) * (1.0 if days.is_event[term] else prior_scale)
            fit.covariance[term, term] = (days.prior_deviations[term] * unit) ** 2
    for i in range(first, end):
        term = days.terms[i]
        effect += fit.x[term] * fit.mean[term]
        for j in range(first, end):
            variance += fit.x[term] * fit.x[days.terms[j]] * fit.covariance[term, days.terms[j]]
    return effect, max(variance, 0.0), awake


@helper
def _wake(fit: _Posterior, reactions: _Reactions, days: SpecialDays, d: int, error: float, mad: float) -> None:
    """Widen the prior of each dormant term of date d whose residuals were large last time, and are so again.

    One outage on the last day of a month wakes nothing. Two peaks wake every term that both dates had, and later dates
    tell those apart.
    """
    for i in range(days.starts[d], days.starts[d + 1] if mad > 0 else 0):
        term = days.terms[i]
        if not days.dormant[term]:
            continue
        if d > reactions.last_date[term] + 1 and reactions.dates[term]:
            reactions.before[term] = reactions.total[term] / reactions.dates[term]
            reactions.total[term], reactions.dates[term] = 0.0, 0.0
        reactions.total[term] += error / mad * np.sign(days.shares[i])
        reactions.dates[term], reactions.last_date[term] = reactions.dates[term] + 1, d
        before, now = reactions.before[term], reactions.total[term] / reactions.dates[term]
        if before * now > 0 and min(abs(before), abs(now)) > tuning.WAKING:
            size = min(abs(now), tuning.Z_CLIP * abs(before)) * mad / max(abs(days.shares[i]), tuning.LEAST_DAY_SHARE)
            fit.covariance[term, term] += tuning.WOKEN_REST**2 if days.towards_rest[term] else size**2
            fit.awake[term], reactions.before[term] = True, 0.0


@helper
def _learn(
    fit: _Posterior, days: SpecialDays, d: int, error: float, variance: float, noise: float, scratch: Floats
) -> float:
    """Learn from date d, given the variances of its effect and its noise. Returns the share of `error` left over."""
    if abs(error) > tuning.SURPRISE * np.sqrt(variance + noise):
        # At first sight a surprise is most likely this holiday's true effect. Later it is more likely an incident.
        own = days.terms[days.starts[d + 1] - 1]  # the most specific term
        effect_share, noise_share = tuning.LATER_SURPRISE if fit.seen[own] else tuning.FIRST_SURPRISE
        added = effect_share / days.per_day * (error / max(abs(fit.x[own]), tuning.LEAST_DAY_SHARE)) ** 2
        fit.covariance[own, own] += added
        variance, noise = variance + added * fit.x[own] ** 2, noise + noise_share * error**2
    _update(fit, days, d, error, noise, scratch)
    return float(noise / (variance + noise))


@helper
def _update(fit: _Posterior, days: SpecialDays, d: int, error: float, noise: float, scratch: Floats) -> None:
    kalman_update(fit.mean, fit.covariance, fit.x, error, noise, scratch)
    for i in range(days.starts[d], days.starts[d + 1]):
        fit.seen[days.terms[i]] = True
