import holidays
import numpy as np
import pytest
from numpy.testing import assert_allclose

from daybreak.core.calendar import Calendar
from daybreak.forecast.engine import MIN_HISTORY, forecast, replay
from tests.support.series import dates, noisy, panel, usual


@pytest.mark.parametrize("grain", MIN_HISTORY)
def test_a_series_one_value_too_short_is_blank_and_the_next_is_not(grain):
    values = noisy(np.full(MIN_HISTORY[grain], 100), rows=2)
    values[0, 0] = np.nan
    bands = np.array(forecast(panel(values, grain), 3).arrays)
    assert np.isnan(bands[:, 0]).all()
    assert_allclose(bands[0, 1], 100, rtol=0.1)


@pytest.mark.parametrize("value", [0, 7, 0.25, -3.5, 1e15])
def test_a_constant_stays_constant(value):
    result = replay(panel(np.full(400, value)), horizon=30)
    assert_allclose(result.ahead.expected, value)
    assert_allclose(result.errors[0, 7:], 0, atol=1e-6)


def test_a_spike_does_not_bend_a_constant():
    values = np.full(100, 50.0)
    values[-2] = 5000
    assert_allclose(forecast(panel(values), 14).expected, 50, rtol=0.01)


def test_counts_stay_at_zero_or_above():
    values = np.random.default_rng(0).poisson(np.linspace(40, 1, 150), (10, 150))
    assert forecast(panel(values), 90).lo_95.min() == 0


def test_rates_stay_within_zero_and_one():
    ahead = forecast(panel(noisy(np.linspace(0.7, 0.99, 150), rows=10).clip(max=1)), 90)
    assert ahead.hi_95.max() == 1


def test_a_metric_may_be_negative():
    truth = usual(224, 100) - 105
    values = truth + np.random.default_rng(0).normal(0, 1, 224)
    assert_allclose(forecast(panel(values[:210]), 14).expected[0], truth[210:], atol=1.5)


def test_a_metric_that_turns_negative_is_followed():
    values = np.append(noisy(np.full(100, 50)), noisy(np.full(10, -20)))
    assert_allclose(forecast(panel(values), 7).expected, -20, atol=8)


@pytest.mark.parametrize("lump", [1, 49.5])
def test_a_sparse_series_is_forecast_by_its_mean(lump):
    ahead = forecast(panel(lump * np.random.default_rng(0).poisson(0.2, (30, 300))), 14)
    assert ahead.expected.mean() == pytest.approx(0.2 * lump, rel=0.15)
    assert (ahead.lo_80 == 0).all()


def test_closed_sundays_and_holidays_are_exactly_zero():
    days = dates(740)
    closed = (days.day_of_week == 6) | np.isin(days.date, list(holidays.DE(years=[2021, 2022, 2023])))
    truth = np.where(closed, 0, usual(740))
    ahead = forecast(panel(noisy(truth)[:712]), 28, Calendar("DE"))
    assert_allclose(ahead.expected[0], truth[712:], rtol=0.05)
    assert not ahead.hi_95[0, closed[712:]].any()


def test_two_zero_mondays_do_not_close_mondays():
    values = noisy(usual(210))
    values[[189, 196]] = 0
    assert_allclose(forecast(panel(values), 7).expected[0], usual(7), rtol=0.04)


def test_a_series_that_stops_is_zero_until_it_returns():
    values = noisy(usual(140))
    values[100:120] = 0
    expected = replay(panel(values)).past.expected[0]
    assert not expected[103:121].any()
    assert_allclose(expected[121:], usual(140)[121:], rtol=0.05)


@pytest.mark.parametrize("before", [0, np.nan])
def test_a_late_start_is_not_held_back_by_the_time_before(before):
    values = np.where(np.arange(140) < 112, before, noisy(usual(140)))
    assert_allclose(forecast(panel(values), 7).expected[0], usual(7), rtol=0.05)


def test_infinite_values_count_as_missing():
    values = noisy(usual(70))
    values[60] = np.inf
    assert_allclose(forecast(panel(values), 7).expected[0], usual(7), rtol=0.05)


def test_a_first_residual_of_exactly_zero_does_not_decide_the_weights():
    """When the eighth day repeats the first, the filters' first residuals are nothing but rounding error."""
    values = np.random.default_rng(0).poisson(20, (200, 60)).astype(float)
    values[:, 7] = values[:, 0]
    nudged = values * (1 + 1e-7 * (np.arange(60) == 7))
    assert_allclose(forecast(panel(values), 7).expected, forecast(panel(nudged), 7).expected, rtol=0.01)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_failure_is_told_apart_from_too_little_history():
    values = noisy(usual(60), rows=3)
    values[1, :-3] = np.nan
    values[2] = np.where(np.arange(60) < 20, -values[2], 1e300 * values[2])
    result = replay(panel(values), horizon=7)
    for bands in (forecast(panel(values), 7), result.past, result.ahead):
        assert np.isnan(bands.expected[:, -1]).tolist() == [False, True, True]
        assert bands.failed == {bands.segments[2]}
