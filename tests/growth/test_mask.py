from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.core.errors import TooLittleHistory
from daybreak.growth.attribution import outlook_change, split_residual, weak_cohort
from daybreak.growth.metrics import WINDOWS, RollingActives, retention_forecasts
from daybreak.growth.model import forecast_cohorts, outlook_by
from daybreak.growth.scenario import Scenario, what_if
from daybreak.growth.triangle import calendar_days, dau
from daybreak.growth.views import dau_by_cohort
from tests.support.cohorts import history_of, simulate_cohorts

WHOLE = history_of(simulate_cohorts(140, sizes=2000))
LAST_DAYS = np.arange(140) >= 135


def with_outage(history, days, left=0.3):
    """Only the share `left` of each day's returning users came."""
    cohorts, shares = history.cohorts, np.where(days, left, 1)
    active = cohorts.active * shares[calendar_days(cohorts.active).clip(max=len(days) - 1)]
    active[:, 0] = cohorts.sizes
    cohorts = replace(cohorts, active=active, old_active=cohorts.old_active * shares)
    return replace(history, cohorts=cohorts, dau=dau(cohorts))


def figures(history, model="cohort"):
    outlook = outlook_by(model, history, 14)
    case = what_if(outlook, Scenario())
    # Distinct users are a steady share of the window's visits.
    past = {name: pd.Series(history.dau).rolling(n, 1).sum().to_numpy() * n**-0.3 for name, n in WINDOWS.items()}
    rolling = RollingActives(outlook, past).forecasts(case)
    return {"dau": outlook.dau, "new_users": outlook.new_users} | rolling | retention_forecasts(outlook, case)


def assert_close(found, expected):
    for name, forecast in expected.items():
        assert found[name].expected == pytest.approx(forecast.expected, rel=0.05), name
        # The last known day is further back, so the band may be a little wider.
        assert found[name].lo_80 == pytest.approx(forecast.lo_80, rel=0.1), name


@pytest.mark.parametrize("model", ["cohort", "seasonal-naive"])
def test_a_masked_outage_leaves_the_outlook_as_it_would_have_been(model):
    outage, whole = with_outage(WHOLE, LAST_DAYS), figures(WHOLE, model)
    assert figures(outage, model)["dau"].expected.sum() < 0.9 * whole["dau"].expected.sum()
    assert_close(figures(replace(outage, mask=LAST_DAYS), model), whole)


def test_the_textbook_method_learns_nothing_from_masked_days():
    whole, days = WHOLE.first(30), np.arange(30) >= 27
    masked = outlook_by("cohort-ets", replace(with_outage(whole, days), mask=days), 7)
    assert masked.dau.expected == pytest.approx(outlook_by("cohort-ets", whole, 7).dau.expected, rel=0.05)


def test_lost_days_count_as_masked():
    lost = replace(with_outage(WHOLE, LAST_DAYS, left=0), dau=np.where(LAST_DAYS, np.nan, WHOLE.dau))
    assert_close(figures(lost), figures(WHOLE))
    outlook = forecast_cohorts(lost, 28)
    assert np.isfinite([layer.values for layer in dau_by_cohort(outlook).layers]).all()
    assert split_residual(outlook, lost.cohorts.days[-1].date(), 1000) is None
    assert weak_cohort(outlook) is None
    assert abs(outlook_change(outlook).relative_change) < 0.05


def test_a_masked_days_new_users_are_not_expected_again_but_still_return():
    spike = history_of(simulate_cohorts(140, sizes=np.where(LAST_DAYS, 10_000, 2000)))
    masked, usual = forecast_cohorts(replace(spike, mask=LAST_DAYS), 7), forecast_cohorts(WHOLE, 7)
    assert masked.new_users.expected == pytest.approx(2000, rel=0.03)
    returns_of_the_extra_users = 8000 * 0.4 * (np.arange(1, 6) ** -0.5).sum()
    assert masked.dau.expected[0, 0] - usual.dau.expected[0, 0] == pytest.approx(returns_of_the_extra_users, rel=0.2)


def test_masked_days_do_not_count_as_history():
    with pytest.raises(TooLittleHistory, match="there are 13"):
        forecast_cohorts(replace(WHOLE, mask=np.arange(140) >= 13), 7)


@given(days=st.integers(45, 140), start=st.integers(0, 139), length=st.integers(1, 31), pool=st.sampled_from([0, 900]))
def test_any_mask_gives_finite_forecasts(days, start, length, pool):
    mask = (np.arange(days) - start) % days < length
    history = replace(history_of(simulate_cohorts(days, sizes=40, pool=pool)), mask=mask)
    for name, forecast in figures(history).items():
        assert np.isfinite(forecast.arrays).all(), name
