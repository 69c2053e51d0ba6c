import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from daybreak.core.calendar import Calendar
from daybreak.forecast.engine import forecast, replay
from daybreak.forecast.engine.filters import build_bank, run_filters
from daybreak.forecast.engine.robust import running_median
from daybreak.forecast.engine.timeline import lay_out
from tests.support.series import noisy, panel, usual


@pytest.mark.parametrize(("alpha", "beta", "phi"), [(0.3, 0.05, 0.9), (0.9, 0.2, 0.98), (0.1, 0.0, 0.8)])
def test_one_filter_without_robustness_agrees_with_statsmodels(alpha, beta, phi):
    values = np.random.default_rng(0).standard_t(2, 200).cumsum()
    timeline = lay_out(panel(values), 40, Calendar())
    bank = build_bank((), (), ((alpha, beta, phi, 0, 0),), 60)

    ours = run_filters(values, np.zeros(200), np.full(200, np.inf), 1, 3, bank, timeline.grid).forecasts[timeline.shown]

    start = {"initialization_method": "known", "initial_level": values[0], "initial_trend": 0}
    theirs = ETSModel(values[1:], trend="add", damped_trend=True, **start).smooth([alpha, beta, phi])
    assert_allclose(ours[1:], np.append(theirs.fittedvalues, theirs.forecast(40)), rtol=1e-9)


def test_running_median_agrees_with_pandas():
    values = np.random.default_rng(0).integers(0, 9, 200).astype(float)
    values[::7] = values[50:70] = np.nan
    theirs = panel(values).series().rolling(11, center=True, min_periods=1).median()
    assert_allclose(running_median(values, 11)[:-5], theirs[:-5])


@pytest.mark.parametrize("factor", [0, 0.1, 10, 1e6])
@pytest.mark.parametrize("days_ago", [1, 4])
def test_a_spike_does_not_bend_the_forecast(factor, days_ago):
    values = noisy(usual(200), rows=10)
    calm = forecast(panel(values), 14)
    values[:, -days_ago] *= factor
    assert_allclose(forecast(panel(values), 14).expected, calm.expected, rtol=0.025)


@pytest.mark.parametrize("factor", [0.6, 1.5])
def test_a_level_shift_is_adopted_within_days_and_kept(factor):
    truth = usual(232) * np.where(np.arange(232) >= 200, factor, 1)
    result = replay(panel(noisy(truth)[:204]), horizon=28)
    assert_allclose(result.past.expected[0, 203], truth[203], rtol=0.08)
    assert_allclose(result.ahead.expected[0], truth[204:], rtol=0.08)


def test_the_end_of_an_outage_is_believed_at_once():
    values = noisy(usual(220))
    values[200:207] *= 0.5
    assert_allclose(replay(panel(values)).past.expected[0, 208:], usual(220)[208:], rtol=0.06)


def test_steady_growth_is_carried_on():
    truth = usual(460) * np.exp(0.004 * np.arange(460))
    assert_allclose(forecast(panel(noisy(truth)[:400]), 60).expected[0], truth[400:], rtol=0.06)


def test_a_steep_launch_does_not_explode_over_two_years():
    values = noisy(10 * np.exp(0.1 * np.arange(60)))
    ahead = forecast(panel(values), 730)
    assert values[-1] < ahead.expected[0, 30] < ahead.expected.max() < 10 * values[-1]
    assert np.isfinite(ahead.hi_95).all()


def test_missing_days_are_skipped():
    values = noisy(usual(210))
    values[np.random.default_rng(1).random(210) < 0.3] = np.nan
    assert_allclose(forecast(panel(values), 14).expected[0], usual(14), rtol=0.04)


def test_masked_dates_teach_nothing_but_are_still_judged():
    values, mask = noisy(usual(210)), np.arange(210) >= 196
    halved = replay(panel(np.where(mask, values / 2, values)), horizon=7, mask=mask)
    assert_allclose(halved.ahead.arrays, forecast(panel(np.where(mask, np.nan, values)), 7).arrays)
    assert (halved.errors[0, mask] < -10).all()
