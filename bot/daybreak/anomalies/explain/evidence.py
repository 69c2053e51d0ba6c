"""How well each leaf's value fits the claim that it moved by some multiplier."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daybreak.anomalies.explain.baseline import Baseline
from daybreak.anomalies.explain.splits import share_of
from daybreak.core.arrays import Flags, Floats

STRAYS = 0.001
"""The share of leaves that move for reasons of their own. It bounds what any one leaf can prove."""
_STEPS = 2.0 ** np.arange(-8, 10)
MULTIPLIERS = np.sort(np.concatenate([[0.002, 0.03, 0.1, 0.25, 1, 1e4], 1 - _STEPS[_STEPS < 1], 1 + _STEPS]))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays are (leaves,)."""

    actual: Floats
    expected: Floats
    contributions: Floats
    """What each leaf's move adds to the metric's gap."""
    baseline: Baseline

    @cached_property
    def sizes(self) -> Floats:
        return np.abs(self.expected)

    @cached_property
    def gaps(self) -> Floats:
        return self.actual - self.expected

    @cached_property
    def spread(self) -> Floats:
        return self.baseline.spread + self.baseline.doubt

    def move(self, members: Flags) -> float:
        """How far some leaves moved together: -0.2 is a fifth less than expected."""
        return share_of(float(self.gaps @ members), float(self.sizes @ members)) or 0.0

    @cached_property
    def log_likelihoods(self) -> Floats:
        """(leaves, multipliers) negative binomial, so that thin leaves and huge ones each get their due weight.

        A real cause hits its leaves unevenly, so they may differ from each other by as much as the move itself.
        """
        from scipy.special import gammaln

        # Measuring from the size of the expected value lets negative values, such as losses, be treated as counts.
        events = np.maximum(self.sizes + self.gaps, 0)[:, None] / self.baseline.unit
        means = np.maximum(self.sizes / self.baseline.unit, 1e-9)[:, None] * MULTIPLIERS
        unevenness = (MULTIPLIERS - 1) / np.maximum(MULTIPLIERS, 1)
        shape = 1 / (self.spread[:, None] + unevenness**2)
        logs = gammaln(events + shape) - gammaln(shape) - shape * np.log1p(means / shape)
        logs -= events * np.log1p(shape / means)
        relative = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(np.log(relative + STRAYS * relative.mean(axis=1, keepdims=True)))
