"""How often `explain` names exactly the planted cause, on simulated daily product metrics.

Each metric has 144 leaves, a weekly pattern that differs by platform and channel, segments that grow and shrink, and
daily noise in each segment as well as counting noise. The expected total is given with a 1% error, as a forecast's is.
A second table shows what each rule of the search is worth, by turning it off.
"""

from datetime import timedelta
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd

from daybreak.anomalies import tuning
from daybreak.anomalies.explain import explain
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.rollup import added_up
from daybreak.core.segment import Segment

SIZES = {"channel": 4, "country": 12, "platform": 3}
CODES = np.array(list(product(*map(range, SIZES.values()))))
LEAVES = tuple(Segment.of(dict(zip(SIZES, map(str, row), strict=True))) for row in CODES)
DAYS = 60
KINDS = ("count", "revenue", "conversion")
PLANTED = {"even": (), "1 dimension": (1,), "2 dimensions": (2,), "3 dimensions": (3,), "two causes": (1, 2)}
TURNED_OFF = {
    "Weekly pattern of each segment": {"PATTERN_PRIOR": 1e12},
    "Winsorized baselines": {"WINSOR_LIMIT": 1e9},
    "Least share for a cause": {"CAUSE_SHARE": 1e-9},
    "Contrast with the rest": {"CONTRAST": 1},
    "Significance": {"SIGNIFICANCE": 0},
}


def by_leaf(draw):
    """The product of one draw for each of a leaf's values."""
    return np.prod([draw(size)[CODES[:, place]] for place, size in enumerate(SIZES.values())], axis=0)


def plant(rng, depths, weights):
    """Segments holding 3% to 40% of the metric, neither inside the other, that each lose 40% to 90% or gain as much."""
    effect, causes, sign = np.ones(len(LEAVES)), [], rng.choice([-1, -1, 1])
    while len(causes) < len(depths):
        leaf = LEAVES[rng.choice(len(LEAVES), p=weights)]
        cause = Segment(leaf[place] for place in sorted(rng.choice(3, depths[len(causes)], replace=False)))
        members = np.array([each.is_within(cause) for each in LEAVES])
        alone = weights[members & (effect == 1)].sum()
        if alone > 0.03 and weights[members].sum() < 0.4 and alone > weights[effect != 1].sum() / 2:
            effect[members] *= 1 + sign * rng.uniform(0.4, 0.9)
            causes.append(cause)
        elif rng.random() < 0.02:
            effect, causes = np.ones(len(LEAVES)), []
    return (effect if depths else effect * (1 + sign * rng.uniform(0.1, 0.4))), set(causes)


def simulate(seed, kind, depths):
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2026-01-01", periods=DAYS) + timedelta(days=seed % 7)
    weights = by_leaf(lambda size: rng.permutation(1 / np.arange(1, size + 1) ** 1.3))
    weights /= weights.sum()
    weekend = by_leaf(lambda size: rng.lognormal(0, 0.3 if size < 5 else 0.05, size))
    trend = by_leaf(lambda size: rng.lognormal(0, 0.002, size))
    usual = 10 ** rng.uniform(3.7, 6) * weights[:, None] * weekend[:, None] ** (dates.day_of_week.to_numpy() >= 5)
    usual *= trend[:, None] ** np.arange(DAYS)

    def noisy(means):
        return means * by_leaf(lambda size: rng.lognormal(0, 0.015, (size, DAYS))) * rng.lognormal(0, 0.03, means.shape)

    rates = 0.1 * by_leaf(lambda size: rng.lognormal(0, 0.3, size))[:, None]
    means = usual * rates if kind == "conversion" else usual
    effect, causes = plant(rng, depths, means[:, -1] / means[:, -1].sum())
    change = np.ones(usual.shape)
    change[:, -1] = effect
    if kind == "conversion":
        visits = rng.poisson(noisy(usual))
        orders = rng.binomial(visits, np.minimum(noisy(rates * change), 1))
        leaves = Panel.ratio(dates, orders * 1.0, visits * 1.0, LEAVES)
        expected = means[:, -1].sum() / usual[:, -1].sum()
    else:
        counts = rng.poisson(noisy(usual * change)) * 1.0
        leaves = Panel(dates, rng.gamma(counts, 40) if kind == "revenue" else counts, LEAVES)
        expected = usual[:, -1].sum() * (40 if kind == "revenue" else 1)
    metric = Metric("m", kind="ratio" if kind == "conversion" else "sum", dimensions=tuple(SIZES))
    return Observed(metric, added_up(leaves), leaves, leaves), expected * rng.lognormal(0, 0.01), causes


def is_right(observed, expected, causes):
    day = observed.total.dates[-1].to_pydatetime()
    found = explain({"m": observed}, "m", day, day + timedelta(days=1), Calendar(), expected=expected)
    return {cause.segment for cause in found.causes} == causes


def main():
    seeds = range(1000, 1200)
    right = {k: {n: [is_right(*simulate(s, k, d)) for s in seeds] for n, d in PLANTED.items()} for k in KINDS}
    print("Share of 200 simulated cases answered exactly", pd.DataFrame(right).map(np.mean).round(2), sep="\n")
    cases = [simulate(seed, kind, depths) for seed in seeds[:40] for kind in KINDS for depths in PLANTED.values()]
    print(f"\nRight answers of {len(cases)} with every rule: {sum(is_right(*case) for case in cases)}. Without:")
    for rule, values in TURNED_OFF.items():
        with patch.multiple(tuning, **values):
            print(f"{rule:32}{sum(is_right(*case) for case in cases)}", flush=True)


if __name__ == "__main__":
    main()
