import numpy as np
import pytest
from numpy.testing import assert_allclose

from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.forecast.engine import forecast, replay
from daybreak.forecast.estimate import Estimate
from daybreak.forecast.reconcile import reconcile
from tests.support.series import coverage, dates, noisy, panel, segments, usual


def simulate(kind, rows=120, days=428):
    random = np.random.default_rng(0)
    match kind:
        case "steady":
            return noisy(usual(days), 0.05, rows)
        case "skewed":
            return noisy(usual(days), 0.6, rows)
        case "wandering":
            return usual(days) * np.exp(random.normal(0, 0.02, (rows, days)).cumsum(axis=1))
        case "heavy-tailed":
            return usual(days) + 20 * random.standard_t(3, (rows, days))
    return random.poisson(usual(days, 40), (rows, days))


@pytest.mark.parametrize("kind", ["steady", "skewed", "wandering", "heavy-tailed", "counts"])
def test_bands_hold_what_they_promise(kind):
    values = simulate(kind)
    result = replay(panel(values[:, :400]), horizon=28)
    for bands, actual, since in ((result.past, values[:, :400], 60), (result.ahead, values[:, 400:], 0)):
        assert coverage(bands, actual, 80, since) == pytest.approx(0.8, abs=0.05)
        assert coverage(bands, actual, 95, since) == pytest.approx(0.95, abs=0.03)


def test_errors_are_standardised_on_the_replay_s_own_scale():
    values = simulate("steady", rows=20)
    result = replay(panel(values))
    assert result.errors[:, 60:].std() == pytest.approx(1, abs=0.06)
    assert (np.sign(result.errors) == np.sign(values - result.past.expected))[:, 60:].all()


def test_bands_widen_with_the_lead_only_where_errors_do():
    def growth(kind):
        ahead = forecast(panel(simulate(kind, rows=20)), 29)
        return np.median(np.log(ahead.hi_80 / ahead.lo_80)[:, 28] / np.log(ahead.hi_80 / ahead.lo_80)[:, 0])

    assert growth("steady") < 1.3
    assert growth("wandering") > 4


def test_bands_follow_a_change_in_volatility():
    values = noisy(usual(520), np.where(np.arange(520) < 400, 0.02, 0.08), rows=40)
    result = replay(panel(values))
    assert result.scales[:, 420].mean() > 2 * result.scales[:, 400].mean()
    assert coverage(result.past, values, 80, since=460) > 0.73


def test_a_series_that_ended_early_has_wider_bands():
    values = simulate("wandering", rows=1).repeat(2, axis=0)
    values[1, -30:] = np.nan
    ahead = forecast(panel(values), 1)
    fresh, stale = np.log(ahead.hi_80 / ahead.lo_80)[:, 0]
    assert stale > 3 * fresh


def test_a_rate_of_few_cases_has_a_wider_band():
    random = np.random.default_rng(0)
    cases = random.choice([30, 3000], (20, 300))
    rates = Panel.ratio(dates(300), random.binomial(cases, 0.3) * 1.0, cases * 1.0, segments(20))
    result = replay(rates)
    width, few = (result.past.hi_95 - result.past.lo_95)[:, 60:], cases[:, 60:] == 30
    assert np.median(width[few]) > 3 * np.median(width[~few])
    assert (np.abs(result.errors[:, 60:][few]) < 2).mean() > 0.9


@pytest.mark.parametrize("kind", ["steady", "skewed", "wandering"])
def test_a_total_has_an_honest_band_of_its_own(kind):
    values = simulate(kind, rows=160)
    result, chances = replay(panel(values[:, :400]), horizon=28), np.empty(160)
    for row, expected in enumerate(result.ahead.expected.sum(axis=1)):
        total = Estimate(*(expected + result.total_deviations(row, np.ones(28))))
        chances[row] = total.chance_above(values[row, 400:].sum())
    assert (np.abs(chances - 0.5) < 0.4).mean() == pytest.approx(0.8, abs=0.12)
    assert chances.mean() == pytest.approx(0.5, abs=0.1)


def test_a_total_from_too_little_history_is_blank():
    assert np.isnan(replay(panel(usual(5))).total_deviations(0, np.ones(26))).all()


def test_the_chance_of_a_value_matches_the_bands():
    estimate = Estimate(100, 90, 120, 80, 150)
    assert_allclose([estimate.chance_above(value) for value in (80, 90, 100, 120, 150)], [0.975, 0.9, 0.5, 0.1, 0.025])
    assert estimate.chance_above(225) == pytest.approx(0.025 / 4)  # 2.5 times as far, as from 120 to 150
    assert [Estimate(5, 5, 5, 5, 5).chance_above(value) for value in (4, 5, 6)] == [1, 1, 0]


def banded(*expected):
    values = np.array(expected, float)[:, None]
    bands = (values + offset for offset in (0, -1, 1, -2, 2))
    return Forecast(dates(1), segments(len(values)), *bands, ("default",) * len(values))


@pytest.mark.parametrize(
    ("parts", "total", "moved"),
    [((30, 10), 60, (45, 15)), ((30, -10), 24, (33, -9)), ((0, 0), 4, (2, 2)), ((30, np.nan), 60, (60, np.nan))],
)
def test_reconciled_parts_add_up_to_their_total(parts, total, moved):
    result = reconcile(banded(*parts), banded(total))
    assert_allclose(result.expected[:, 0], moved)
    assert result.lo_95[0] < result.lo_80[0] < result.expected[0] < result.hi_80[0] < result.hi_95[0]
