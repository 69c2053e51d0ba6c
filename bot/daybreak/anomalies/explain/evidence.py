"""How well each leaf's value fits the claim that it moved by some multiplier."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daybreak.anomalies.explain.baseline import Baseline
from daybreak.core.arrays import Floats

UNEVENNESS = 0.5
"""How much the leaves of one cause differ in their effect, relative to the effect."""
STRAYS = 0.01
"""The share of leaves that move for reasons of their own."""
_STEPS = 2.0 ** np.arange(-8, 0)
_MULTIPLIERS = np.concatenate([[0.002, 0.03, 0.1, 0.25], 1 - _STEPS, [1], 1 + _STEPS, 1 + 2.0 ** np.arange(10), [1e4]])


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays are (leaves,)."""

    actual: Floats
    expected: Floats
    contributions: Floats
    """What each leaf's move adds to the metric's gap."""
    baseline: Baseline

    @cached_property
    def spread(self) -> Floats:
        return self.baseline.spread + self.baseline.doubt

    @cached_property
    def log_likelihoods(self) -> Floats:
        """(leaves, multipliers) negative binomial, so that thin leaves and huge ones each get their due weight."""
        from scipy.special import gammaln

        # Measuring from the size of the expected value lets negative values, such as losses, be treated as counts.
        size = np.abs(self.expected)
        events = np.maximum(size + self.actual - self.expected, 0)[:, None] / self.baseline.unit
        means = np.maximum(size / self.baseline.unit, 1e-9)[:, None] * _MULTIPLIERS
        uneven = UNEVENNESS * np.abs(_MULTIPLIERS - 1) / np.maximum(_MULTIPLIERS, 1)
        shape = 1 / (self.spread[:, None] + uneven**2)
        logs = gammaln(events + shape) - gammaln(shape) - shape * np.log1p(means / shape)
        logs -= events * np.log1p(shape / means)
        relative = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(np.log((1 - STRAYS) * relative + STRAYS * relative.mean(axis=1, keepdims=True)))
