import numpy as np
import pytest

from daybreak.growth.attribution import compare_cohorts, outlook_change, split_residual, weak_cohort
from daybreak.growth.model import outlook_by
from daybreak.growth.triangle import dau, first_days
from tests.support.cohorts import history_of, outlook_of, simulate_cohorts, true_curve

DAYS = np.arange(200)


def split_last_day(cohorts):
    expected = outlook_of(first_days(cohorts, 199), 1).dau.expected[0, 0]
    split = split_residual(outlook_of(cohorts), cohorts.days[-1].date(), expected)
    assert sum(part.gap for part in split.parts) == pytest.approx(dau(cohorts)[-1] - expected)
    assert sum(part.actual for part in split.parts) == pytest.approx(dau(cohorts)[-1])
    return {part.name: part for part in split.parts}


def test_a_miss_in_sign_ups_is_put_down_to_new_users():
    assert split_last_day(simulate_cohorts(sizes=np.where(DAYS == 199, 200, 3000)))["new"].share > 0.85


def test_an_outage_is_put_down_to_retained_and_old_users():
    parts = split_last_day(simulate_cohorts(day_effects=np.where(DAYS == 199, 0.5, 1)))
    assert abs(parts["new"].share) < 0.03
    assert [parts[name].actual / parts[name].expected for name in ("retained", "old")] == pytest.approx(
        [0.5] * 2, abs=0.04
    )


def test_a_day_with_too_little_before_it_has_no_split():
    cohorts = simulate_cohorts(20)
    assert split_residual(outlook_of(cohorts), cohorts.days[5].date(), 100) is None


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("new_users", {"sizes": np.where(DAYS >= 193, 1000, 500)}),
        ("old_users", {"day_effects": np.where(DAYS >= 193, 0.7, 1), "pool": 500_000}),
    ],
)
def test_a_moved_outlook_names_its_cause_and_the_causes_add_up(cause, change):
    cohorts = simulate_cohorts(**change)
    outlook = outlook_of(cohorts)
    moved = outlook_change(outlook)
    assert moved.before == pytest.approx(outlook_of(first_days(cohorts, 193)).dau.expected[0, -1])
    assert moved.after == pytest.approx(outlook.dau.table().loc[str(moved.day), "forecast"])
    assert moved.new_users + moved.retention + moved.old_users == pytest.approx(moved.change)
    assert getattr(moved, cause) / moved.change > 0.7


def test_under_a_named_model_the_outlook_is_set_against_that_models_own():
    cohorts = simulate_cohorts()
    moved = outlook_change(outlook_by("seasonal-naive", history_of(cohorts), 28))
    assert (moved.before, moved.after) == pytest.approx((dau(cohorts)[-8], dau(cohorts)[-1]))


def test_a_weak_week_is_priced_in_dau_30_days_on():
    cohorts = simulate_cohorts(sizes=2000, qualities=np.where(DAYS >= 192, 0.7, 1))
    cost = weak_cohort(outlook_of(cohorts))
    assert cost.retention_change == pytest.approx(-0.3, abs=0.04)
    assert cost.dau_change == pytest.approx(-0.3 * 2000 * true_curve(np.arange(31, 38)).sum(), rel=0.15)


def test_neither_chance_nor_an_outage_makes_a_weak_cohort():
    assert not any(weak_cohort(outlook_of(simulate_cohorts(120, sizes=30, seed=seed))) for seed in range(20))
    assert not weak_cohort(outlook_of(simulate_cohorts(day_effects=np.where(DAYS >= 197, 0.4, 1))))


def test_a_campaigns_cohorts_are_set_against_those_before_at_the_same_ages():
    campaign = (DAYS >= 170) & (DAYS < 180)
    cohorts = simulate_cohorts(sizes=np.where(campaign, 1500, 500), qualities=np.where(campaign, 0.75, 1))
    outlook, days = outlook_of(cohorts), cohorts.days.date
    stay = compare_cohorts(outlook, days[170], days[179])
    assert (stay.ages, stay.is_clear, stay.users) == ((1, 7), True, cohorts.sizes[campaign].sum())
    assert stay.change == pytest.approx(-0.25, abs=0.03)
    assert stay.rates[0] == cohorts.active[campaign, 1].sum() / stay.users
    assert not compare_cohorts(outlook, days[100], days[109]).is_clear
    assert compare_cohorts(outlook, days[199], days[199]) is None
