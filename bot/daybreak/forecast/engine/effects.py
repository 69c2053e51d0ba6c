"""Learns what each holiday and event does to one series."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.occasions import Occasions
from daybreak.forecast.engine.robust import absorb, clip, track_size
from daybreak.forecast.engine.timeline import Queries

# A plain term's prior is in units of the series' own swings: its noise and its season.
SIZE_NOISE, SIZE_SEASON = 2, 0.5
# An occasion's value is noisier than an ordinary date's, and its effect changes a little each time that it comes.
NOISIER, HUBER, DRIFT = 2, 2, 0.02
# "Stir" scales the priors of holidays not yet seen, until the surprises, in standard deviations, average STIR_AIM.
STIR_AIM, STIR_RATE, LEAST_STIR, MOST_STIR = 0.55, 0.3, 0.15, 1.5
# The baseline is Holt's smoothing, with a gain that adapts and a slope that only counts when the gain is high.
LEAST_GAIN, GAIN_STEP, SLOPE_GAIN, BASELINE_CLIP = 0.2, 0.015, 0.08, 2.5


class Beliefs(NamedTuple):
    mean: Floats
    covariance: Floats
    met: Flags
    """The terms that have been seen. The others' variance is still their prior's."""
    x: Floats
    """The regressors of the date in hand."""


@kernel
def occasion_effects(values: Floats, to_rest: Floats, swing: Floats, occasions: Occasions, queries: Queries) -> Floats:
    """A Kalman regression of deseasonalised `values`, less a running baseline, on the terms of each date.

    `to_rest` is, for each query, a day of rest's seasonal value less its target's. `swing` is the size of the season
    at each origin. Returns (2, queries): the effect, and the variance of its estimate.
    """
    terms = len(occasions.means)
    out, scratch = np.zeros((2, len(queries.targets))), np.empty(terms)
    beliefs = Beliefs(occasions.means.copy(), np.zeros((terms, terms)), np.zeros(terms, np.bool_), np.zeros(terms))
    level, slope, gain, noise, last_error, seen = 0.0, 0.0, 0.4, 0.0, 0.0, 0
    stir = 1.0
    for t in range(len(values) + 1 if terms else 0):
        size = max(np.hypot(SIZE_NOISE * noise, SIZE_SEASON * swing[t]), 1e-9)
        # Backwards, so that the regressors left in hand are those of date t itself.
        for q in range(queries.starts[t + 1] - 1, queries.starts[t] - 1, -1):
            if occasions.special[queries.targets[q]]:
                out[0, q], out[1, q] = _predict(beliefs, occasions, queries.targets[q], to_rest[q], size, stir)
        if t == len(values) or np.isnan(values[t]):
            continue
        level, seen = level + slope, seen + 1
        effect, doubt = out[0, queries.starts[t]], out[1, queries.starts[t]]
        error = values[t] - level - effect
        if occasions.special[t] and seen > 4:
            ordinary = (NOISIER * noise) ** 2 + 1e-20
            surprise = min(abs(error) / np.sqrt(doubt + ordinary), 3.0) - STIR_AIM
            stir = min(
                max(stir * np.exp(STIR_RATE * surprise * doubt / (doubt + ordinary) / occasions.per_day), LEAST_STIR),
                MOST_STIR,
            )
            error *= _learn(beliefs, occasions, t, error, doubt, ordinary, scratch) / 2
        elif seen > 1:
            noise = track_size(noise, error, max(seen - 7, min(seen - 1, 3)), 30)
            # Errors that keep their sign show a baseline that is too slow, as on a smooth count of monthly users.
            gain = min(max(gain + GAIN_STEP * np.sign(error * last_error), LEAST_GAIN), 1.0)
            last_error = error
        error = clip(error, BASELINE_CLIP * noise) if seen > 7 else error
        level += max(gain, 1 / seen) * error
        slope += SLOPE_GAIN * gain**6 * error * (seen > 7) - slope / 50
    return out


@helper
def _predict(
    beliefs: Beliefs, occasions: Occasions, d: int, to_rest: float, size: float, stir: float
) -> tuple[float, float]:
    effect, variance, first, end = 0.0, 0.0, occasions.starts[d], occasions.starts[d + 1]
    for i in range(first, end):
        term = occasions.terms[i]
        beliefs.x[term] = occasions.shares[i] * (to_rest if occasions.towards_rest[term] else 1.0)
        if not beliefs.met[term]:
            unit = (1.0 if occasions.towards_rest[term] else size) * (1.0 if occasions.is_event[term] else stir)
            beliefs.covariance[term, term] = (occasions.spreads[term] * unit) ** 2
    for i in range(first, end):
        term = occasions.terms[i]
        effect += beliefs.x[term] * beliefs.mean[term]
        for j in range(first, end):
            variance += beliefs.x[term] * beliefs.x[occasions.terms[j]] * beliefs.covariance[term, occasions.terms[j]]
    return effect, max(variance, 0.0)


@helper
def _learn(
    beliefs: Beliefs, occasions: Occasions, d: int, error: float, doubt: float, ordinary: float, scratch: Floats
) -> float:
    """Learn from date d, and return the share of its error that is left. `ordinary` is the variance of its noise."""
    for term in range(len(scratch)):
        scratch[term], beliefs.x[term] = beliefs.x[term], 0.0
    terms = occasions.terms[occasions.starts[d] : occasions.starts[d + 1]]
    ordinary *= occasions.per_day
    if abs(error) > HUBER * np.sqrt(doubt + ordinary):
        # A surprise belongs to this very occasion, not to all holidays. At first sight it is most likely the true
        # effect. Later it is more likely an incident.
        own = occasions.own[d]
        effect_share, noise_share = (0.1, 0.25) if beliefs.met[own] else (1.0, 0.1)
        effect_share /= occasions.per_day
        beliefs.covariance[own, own] += effect_share * (error / scratch[own]) ** 2
        doubt, ordinary = doubt + effect_share * error**2, ordinary + noise_share * error**2
    for term in terms:
        beliefs.x[term], beliefs.met[term] = scratch[term], True
    absorb(beliefs.mean, beliefs.covariance, beliefs.x, error, ordinary, scratch)
    for term in terms:
        beliefs.covariance[term, term] *= 1 + DRIFT / occasions.per_day
    return float(ordinary / (doubt + ordinary))
