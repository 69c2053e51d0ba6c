from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.core.errors import InputError
from daybreak.growth.outlook import banded, deviations_of
from daybreak.growth.scenario import Scenario, what_if
from tests.support.cohorts import outlook_of, simulate_cohorts


@pytest.fixture(scope="module")
def outlook():
    """New users and returns rise and fall together, which tempts a model to let a plan move earlier cohorts."""
    shocks = np.random.default_rng(1).lognormal(0, 0.15, 200)
    return outlook_of(simulate_cohorts(sizes=500 * shocks, day_effects=shocks))


def difference(outlook, scenario):
    return what_if(outlook, scenario).dau.expected[0] - outlook.dau.expected[0]


def test_no_change_is_the_baseline(outlook):
    assert np.array(what_if(outlook, Scenario()).dau.arrays) == pytest.approx(np.array(outlook.dau.arrays))


@given(day=st.integers(0, 27), users=st.integers(0, 10**6))
def test_a_plan_never_changes_earlier_cohorts(outlook, day, users):
    sizes = outlook.new_users.expected[0]
    case = what_if(outlook, Scenario({outlook.dates[day].date(): users}))
    own = [outlook.projection.future_cells(intake)[day, : 28 - day] for intake in (case.new_users.expected[0], sizes)]
    assert case.dau.expected[0] - outlook.dau.expected[0] == pytest.approx([0] * day + [*own[0] - own[1]], abs=1e-6)
    assert case.parts.old == pytest.approx(outlook.parts.old)


def test_the_difference_is_the_same_whatever_the_baseline_is_blended_with(outlook):
    other = replace(
        outlook, dau=banded(outlook.dau, outlook.dau.expected[0] * 1.3, deviations_of(outlook.dau), "other")
    )
    scenario = Scenario(acquisition=0.2, retention=0.1)
    assert difference(other, scenario) == pytest.approx(difference(outlook, scenario))


def test_a_retention_lift_scales_the_whole_curve_of_the_cohorts_named(outlook):
    start = outlook.dates[10].date()
    cells = outlook.projection.future_cells(outlook.new_users.expected[0])
    returns = [sum(cells[cohort, day - cohort] for cohort in range(10, day)) for day in range(28)]
    assert difference(outlook, Scenario(retention=0.1, start=start)) == pytest.approx(0.1 * np.array(returns), abs=1e-6)
    assert "whole retention curve" in what_if(outlook, Scenario(retention=0.1, start=start)).notes[0]


def test_no_lift_brings_back_more_users_than_a_cohort_has(outlook):
    sizes = outlook.new_users.expected[0]
    assert difference(outlook, Scenario(retention=1000))[1] < sizes[0]


def test_planned_users_are_certain_so_the_band_narrows(outlook):
    case = what_if(outlook, Scenario(dict(zip(outlook.dates.date, outlook.new_users.expected[0], strict=True))))
    assert (case.new_users.hi_95 == case.new_users.lo_95).all()
    assert (case.dau.hi_80 - case.dau.lo_80 < outlook.dau.hi_80 - outlook.dau.lo_80).all()


def test_past_days_of_a_plan_are_ignored_with_a_note(outlook):
    first = outlook.dates[0].date()
    case = what_if(outlook, Scenario({first - timedelta(days=3): 10**6, first: 700}))
    assert (case.dau.expected == what_if(outlook, Scenario({first: 700})).dau.expected).all()
    assert "never changes earlier cohorts" in case.notes[-1]


def test_changes_that_cannot_apply_are_refused(outlook):
    later = outlook.dates[-1].date() + timedelta(days=1)
    with pytest.raises(InputError, match="from -100%"):
        Scenario(acquisition=-1.5)
    with pytest.raises(InputError, match="longer horizon"):
        what_if(outlook, Scenario(acquisition=0.1, start=later))
    with pytest.raises(InputError, match="no day within the forecast"):
        what_if(outlook, Scenario({later: 5}))
