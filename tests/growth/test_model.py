from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.segment import TOTAL
from daybreak.growth.metrics import retention_forecasts
from daybreak.growth.model import forecast_cohorts, forecast_rows, outlook_by
from daybreak.growth.outlook import banded, deviations_of, row_of
from daybreak.growth.retention import extend_curve, fit_retention
from daybreak.growth.scenario import Scenario, what_if
from daybreak.growth.textbook import forecast_textbook
from daybreak.growth.triangle import dau, first_days, from_day, left_censored_days
from daybreak.growth.views import dau_by_cohort, retention_curves, retention_heat_map
from tests.support.cohorts import history_of, outlook_of, simulate_cohorts, true_curve

DAYS = np.arange(200)


def test_the_fit_recovers_the_age_curve():
    fitted = fit_retention(simulate_cohorts()).fitted_rates(91).mean(axis=0)
    assert fitted == pytest.approx(true_curve(np.arange(1, 92)), rel=0.06)


def test_an_outage_is_a_day_effect_and_not_a_weak_cohort():
    fit = fit_retention(simulate_cohorts(day_effects=np.where(DAYS == 196, 0.3, 1)))
    assert fit.day_effects[196] / fit.day_effects[189] == pytest.approx(0.3, abs=0.03)
    assert fit.qualities[195] == pytest.approx(1, abs=0.1)


def test_campaign_users_who_churn_faster_are_expected_to_again():
    campaign = DAYS % 60 >= 50
    fit = fit_retention(simulate_cohorts(sizes=np.where(campaign, 1500, 500), qualities=np.where(campaign, 0.6, 1)))
    usual, surge = fit.next_rates(np.array([500.0, 1500.0]), 30).sum(axis=1)
    assert surge / usual == pytest.approx(0.6, abs=0.08)


def test_small_cohorts_are_pooled():
    cohorts = simulate_cohorts(sizes=3)
    fitted = fit_retention(cohorts).fitted_rates(7)[:, 6]
    assert np.nanstd(cohorts.active[:, 7] / np.maximum(cohorts.sizes, 1)) > 0.15
    assert fitted == pytest.approx(true_curve(7), rel=0.35)


def test_the_curve_goes_on_past_the_oldest_age_seen():
    assert extend_curve(true_curve(np.arange(1, 21)), 200) == pytest.approx(true_curve(np.arange(1, 201)), rel=0.01)
    young = outlook_of(simulate_cohorts(30, sizes=5000))
    assert retention_heat_map(young).rows[1].rates[-1] == pytest.approx(true_curve(90), rel=0.2)


def test_dau_falls_as_a_finished_campaigns_users_leave():
    days = np.arange(228)
    cohorts = simulate_cohorts(228, sizes=np.where((days >= 170) & (days < 190), 3000, 500))
    outlook, actual = outlook_of(first_days(cohorts, 200)), dau(cohorts)[200:]
    assert actual[-7:].mean() < 0.95 * actual[:7].mean()
    planned = what_if(outlook, Scenario(dict(zip(outlook.dates.date, cohorts.sizes[200:], strict=True))))
    assert planned.dau.expected[0] == pytest.approx(actual, rel=0.05)


@pytest.mark.parametrize(
    "shape",
    [
        {"sizes": 0, "pool": 10**8, "day_effects": np.exp(-np.arange(1100) / 120)},
        {"sizes": 500 * (fading := np.exp(-0.01 * (np.arange(1100) - 770).clip(min=0))), "day_effects": fading},
    ],
    ids=["to a ten-thousandth of its launch", "after two steady years"],
)
def test_a_shrinking_product_is_forecast_to_go_on_shrinking(shape):
    history = history_of(simulate_cohorts(1100, **shape))
    forecast = forecast_cohorts(history.first(1100 - 28), 28).dau
    assert forecast.expected.sum() == pytest.approx(history.dau[-28:].sum(), rel=0.05)


def test_a_dip_that_has_ended_is_not_carried_on():
    whole = outlook_of(simulate_cohorts(sizes=2000)).dau.expected
    dip = np.where((DAYS >= 188) & (DAYS < 196), 0.6, 1)
    assert outlook_of(simulate_cohorts(sizes=2000, day_effects=dip)).dau.expected == pytest.approx(whole, rel=0.02)


def test_steady_growth_in_both_new_and_returning_users_goes_on():
    rising = np.exp(0.004 * (np.arange(228) - 228))
    shocks = np.random.default_rng(0).lognormal(0, 0.03, 228)
    history = history_of(simulate_cohorts(228, sizes=2000 * rising * shocks, day_effects=rising * shocks))
    last_week = forecast_cohorts(history.first(200), 28).dau.expected[0, -7:]
    assert history.dau[-7:].sum() > 1.15 * history.dau[193:200].sum()
    assert last_week.sum() == pytest.approx(history.dau[-7:].sum(), rel=0.05)


def test_the_direct_forecast_takes_over_where_cohorts_mislead():
    """The reported DAU is steady, whatever the waves of new users do."""
    waves = simulate_cohorts(400, sizes=np.where(np.arange(400) % 90 >= 25, 900, 100), pool=0)
    wander = np.exp(np.random.default_rng(0).normal(0, 0.08, 400).cumsum())
    steady = np.random.default_rng(1).normal(20_000, 100, 400).round()
    history = replace(history_of(replace(waves, old_active=waves.old_active * wander)), dau=steady)
    assert forecast_cohorts(history, 28).dau.expected == pytest.approx(20_000, rel=0.01)


def test_a_forecast_does_not_depend_on_the_horizon():
    cohorts = simulate_cohorts(day_effects=np.random.default_rng(0).lognormal(0, 0.1, 200))
    assert outlook_of(cohorts, 3).dau.expected == pytest.approx(outlook_of(cohorts, 90).dau.expected[:, :3])


def test_a_breakdown_of_the_engine_is_passed_on_under_the_segments_name():
    ahead = forecast_rows(simulate_cohorts(30).days, [np.ones(30), np.ones(30)], 5, Calendar())
    ahead.expected[1] = np.nan
    ahead = replace(ahead, failed=frozenset(ahead.segments[1:]))
    sound, broken = (row_of(ahead, row, TOTAL, 3) for row in (0, 1))
    assert (sound.failed, broken.failed) == (frozenset(), {TOTAL})
    assert banded(broken, broken.expected[0], deviations_of(broken), "cohort").failed == {TOTAL}


def test_the_bands_hold_about_as_often_as_they_say():
    inside = []
    for seed in range(12):
        shocks = np.random.default_rng(seed).lognormal(0, 0.03, 228)
        cohorts = simulate_cohorts(228, day_effects=shocks, seed=seed)
        ahead, actual = outlook_of(first_days(cohorts, 200)).dau, dau(cohorts)[200:]
        inside.append((ahead.lo_80[0] <= actual) & (actual <= ahead.hi_80[0]))
    assert 0.72 < np.mean(inside) < 0.93


def test_a_closed_weekday_is_forecast_as_closed():
    is_open = DAYS % 7 != 5
    outlook = outlook_of(simulate_cohorts(sizes=500 * is_open, day_effects=is_open * 1.0))
    saturday = outlook.dates.day_of_week == 5
    assert outlook.dau.expected[0, saturday].max() < 0.01 * outlook.dau.expected[0, ~saturday].min()


@pytest.mark.parametrize("model", ["cohort", "seasonal-naive"])
def test_a_closed_day_ahead_has_no_users_in_any_part_or_what_if(model):
    history = history_of(simulate_cohorts())
    closing = replace(history, closures=lambda days: days == history.cohorts.days[-1] + pd.Timedelta(days=4))
    usual, outlook = outlook_by(model, history, 10), outlook_by(model, closing, 10)
    case = what_if(outlook, Scenario({outlook.dates[3].date(): 900}, extra_new_users=50, retention=0.2))
    for closed in (outlook.parts, outlook.dau.arrays, case.parts, case.dau.arrays, case.new_users.arrays):
        assert not np.array(closed)[..., 3].any()
    assert "on 1 closed day" in " ".join(case.notes)
    assert np.array(what_if(outlook, Scenario()).dau.arrays) == pytest.approx(np.array(outlook.dau.arrays))
    assert outlook.parts.total == pytest.approx(outlook.dau.expected[0])
    # The day after lacks the returns of the 500 who would have joined, and nobody returns to a closed day.
    assert (usual.dau.expected - outlook.dau.expected)[0, [2, 4]] == pytest.approx([0, 500 * 0.4], rel=0.2)
    day_1 = retention_forecasts(outlook, case)["retention_d1"].expected[0]
    assert (day_1[2], np.isnan(day_1[3])) == (0, True)


def test_long_standing_users_in_the_first_weeks_do_not_inflate_retention():
    early = np.arange(90) < 14
    cohorts = simulate_cohorts(90, sizes=np.where(early, 4000, 300), qualities=np.where(early, 2.2, 1), pool=0)
    outlook = outlook_of(cohorts)
    day_1 = retention_forecasts(outlook, what_if(outlook, Scenario()))["retention_d1"]
    assert left_censored_days(cohorts) == 28
    assert day_1.expected.mean() == pytest.approx(0.4, rel=0.08)


def test_a_launch_or_a_known_old_pool_leaves_no_doubt_about_who_is_new():
    assert left_censored_days(simulate_cohorts(90, pool=0)) == 0
    assert left_censored_days(simulate_cohorts(90, qualities=np.where(np.arange(90) < 14, 2, 1))) == 0


@given(
    days=st.integers(14, 130),
    sizes=st.sampled_from([0, 0.05, 2, 400]),
    quality=st.sampled_from([0, 0.1, 2]),
    pool=st.sampled_from([0, 5, 9000]),
    horizon=st.sampled_from([1, 28, 120]),
    seed=st.integers(0, 99),
)
def test_any_history_gives_finite_ordered_bands_and_parts_that_add_up(days, sizes, quality, pool, horizon, seed):
    outlook = outlook_of(simulate_cohorts(days, sizes=sizes, qualities=quality, pool=pool, seed=seed), horizon)
    case = what_if(outlook, Scenario(extra_new_users=3, retention=0.5))
    for ahead in (outlook.dau, outlook.new_users, case.dau, *retention_forecasts(outlook, case).values()):
        ordered = np.vstack([np.zeros(horizon), ahead.lo_95, ahead.lo_80, ahead.expected, ahead.hi_80, ahead.hi_95])
        assert np.isfinite(ordered).all()
        assert (np.diff(ordered, axis=0) >= -1e-9).all()
    assert np.min(outlook.parts) >= -1e-9
    assert outlook.parts.total == pytest.approx(outlook.dau.expected[0])
    stack = np.array([layer.values for layer in dau_by_cohort(outlook).layers])
    assert stack.min() >= -1e-9
    assert stack.sum(axis=0) == pytest.approx([*outlook.history.dau, *outlook.dau.expected[0]][-stack.shape[1] :])


def test_under_two_weeks_is_too_little_history():
    with pytest.raises(TooLittleHistory, match="needs 14 days of history, and there are 13"):
        outlook_of(simulate_cohorts(13))


@given(start=st.integers(0, 120))
def test_moving_early_cohorts_to_the_old_pool_loses_nobody(start):
    cohorts = simulate_cohorts(130)
    later = from_day(cohorts, start)
    assert (dau(later) == dau(cohorts)[start:]).all()
    assert later.old_sizes[0] == cohorts.old_sizes[0] + cohorts.sizes[:start].sum()


def test_the_heat_map_pools_by_size_and_marks_what_is_forecast():
    cohorts = simulate_cohorts(140, sizes=np.resize([100, 900], 140))
    grid = retention_heat_map(outlook_of(cohorts), rows=6)
    oldest, newest, week = grid.rows[0], grid.rows[-1], slice(-42, -35)
    assert (oldest.size, oldest.first_day) == (cohorts.sizes[week].sum(), cohorts.days[-42].date())
    assert oldest.rates[grid.ages.index(7)] == pytest.approx(cohorts.active[week, 7].sum() / oldest.size)
    assert (grid.ages[oldest.observed - 1], newest.observed) == (30, 0)
    assert retention_curves(outlook_of(cohorts)).rows[-1].rates == pytest.approx(true_curve(np.arange(1, 91)), rel=0.12)


def test_a_cohorts_layer_does_not_drop_when_it_joins_the_old_pool():
    stack = dau_by_cohort(outlook_of(simulate_cohorts(), 120))
    weekly = np.array(stack.layers[-2].values[-119:]).reshape(-1, 7).sum(axis=1)
    assert (weekly[1:] / weekly[:-1])[4:] == pytest.approx(0.95, abs=0.05)


def test_the_textbook_method_follows_steady_cohorts():
    cohorts = simulate_cohorts(47, sizes=2000)
    outlook = forecast_textbook(history_of(first_days(cohorts, 40)), 7)
    assert outlook.dau.models == ("cohort-ets",)
    assert outlook.dau.expected[0] == pytest.approx(dau(cohorts)[40:], rel=0.08)
