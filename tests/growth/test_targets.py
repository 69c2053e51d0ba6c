from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.observed import Snapshot
from daybreak.core.segment import TOTAL, Segment
from daybreak.core.target import Target
from daybreak.dataset.model import Dataset
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from daybreak.dataset.targets import judge_targets
from daybreak.warehouse.tidy import observe
from tests.support.cohorts import simulate_log
from tests.support.projects import write_project

DAYS = pd.date_range("2024-01-01", "2024-06-10")
VALUES = np.random.default_rng(0).normal(1000, 50, len(DAYS))
JUNE = {"first_day": date(2024, 6, 1), "last_day": date(2024, 6, 30)}


def judge(target, values=VALUES, dates=DAYS, columns=None, **meaning):
    observed = observe(pd.DataFrame({"date": dates, "value": values} | (columns or {})), Metric("sales", **meaning))
    snapshot = Snapshot(datetime(2024, 6, 11), datetime(2024, 6, 11), {"sales": observed}, {"broken": "broken failed"})
    return judge_targets(Dataset.of(snapshot, Calendar(), "UTC", is_whole=True), [target])[0]


def test_a_total_counts_the_days_so_far_and_forecasts_the_rest():
    status, so_far = judge(Target("sales", 36_000, **JUNE)), VALUES[-10:].sum()
    assert (status.current, status.pace, status.needed_pace) == pytest.approx(
        (so_far, so_far / 10, (36_000 - so_far) / 20)
    )
    assert status.expected == pytest.approx(so_far + 20_000, rel=0.02)
    assert status.chance < 0.01
    assert judge(Target("sales", status.expected, **JUNE)).chance == pytest.approx(0.5)


def test_a_total_that_is_already_passed_is_certain():
    assert judge(Target("sales", 5_000, **JUNE)).chance > 0.999


def test_a_period_still_to_begin_is_all_forecast():
    status = judge(Target("sales", 31_000, date(2024, 7, 31), date(2024, 7, 1)))
    assert (status.current, status.pace, status.needed_pace) == (0, None, 1000)
    assert 0.1 < status.chance < 0.9


def test_a_level_has_the_pace_of_the_last_four_weeks():
    status = judge(Target("sales", 3000, date(2024, 7, 10)), values=1000 + 5.0 * np.arange(len(DAYS)), kind="level")
    assert (status.current, status.pace) == (1805, 5)
    assert status.needed_pace == pytest.approx((3000 - 1805) / 30, rel=0.02)


def test_where_down_is_good_the_target_is_a_ceiling():
    target = Target("sales", 1200, date(2024, 6, 20))
    assert judge(target, good="down").chance == pytest.approx(1 - judge(target).chance)
    assert judge(target, good="down").chance > 0.95


def test_a_rate_over_a_period_is_weighted_by_its_denominators():
    visits = np.where(DAYS.day_of_week < 5, 9000, 1000)
    orders = np.random.default_rng(0).binomial(visits, np.where(DAYS.day_of_week < 5, 0.1, 0.5))
    status = judge(Target("sales", 0.2, **JUNE), orders, columns={"per": visits}, kind="ratio")
    assert status.current == pytest.approx(orders[-10:].sum() / visits[-10:].sum())
    assert status.expected == pytest.approx((20 * 900 + 10 * 500) / (20 * 9000 + 10 * 1000), rel=0.02)


def test_an_hourly_metric_is_judged_by_its_days():
    hours = pd.date_range("2024-04-01", "2024-06-10 23:00", freq="h")
    assert judge(Target("sales", 1, **JUNE), 10.0, hours, grain="hour").expected == pytest.approx(30 * 240)


def test_a_passed_deadline_is_met_or_missed_on_the_facts():
    may = Target("sales", VALUES[DAYS.month == 5].sum() - 1, date(2024, 5, 31), date(2024, 5, 1))
    assert [judge(target).state for target in (may, replace(may, value=may.value + 2))] == ["met", "missed"]
    assert judge(Target("sales", VALUES[-2], date(2024, 6, 9))).state == "met"


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (Target("broken", 1, date(2024, 7, 1)), "broken failed"),
        (Target("sales", 1, date(2040, 1, 1)), "too far"),
        (Target("sales", 1, date(2024, 7, 1), date(2023, 1, 1)), "data begins on 2024-01-01"),
        (Target("sales", 1, date(2024, 7, 1), segment=Segment.of({"shop": "none"})), "shop"),
    ],
)
def test_a_target_that_cannot_be_judged_says_why(target, reason):
    status = judge(target, columns={"shop": "main"}, dimensions=("shop",))
    assert (status.state, status.chance) == ("unknown", None)
    assert reason in status.note


@pytest.fixture(scope="module")
def half_loaded(tmp_path_factory):
    """A log whose last day stops at 06:00."""
    folder, log = tmp_path_factory.mktemp("targets"), simulate_log(days=70)
    log["ts"] += pd.to_timedelta(log["user_id"] % 24 - 12, unit="h")
    log[log["ts"] < "2024-03-10 06:00"].to_parquet(folder / "log.parquet")
    project = write_project(folder, '[activity]\nfile = "log.parquet"')
    return project_dataset(project, read_snapshot(project, datetime(2024, 3, 11)))


def test_no_outlook_learns_from_a_day_that_stopped_loading(half_loaded):
    assert half_loaded.outlook(TOTAL, 1).dates[0] == pd.Timestamp("2024-03-10")


def test_dau_has_levers_only_where_they_are_needed_and_can_work(half_loaded):
    easy, hard, tomorrow = judge_targets(
        half_loaded,
        [
            Target("dau", 10, date(2024, 4, 1)),
            Target("dau", 10**5, date(2024, 4, 1)),
            Target("dau", 1000, date(2024, 3, 10)),
        ],
    )
    assert (easy.extra_new_users, easy.retention_lift) == (None, None)
    assert (hard.extra_new_users > 0, hard.retention_lift) == (True, None)
    assert (tomorrow.extra_new_users, tomorrow.retention_lift) == (pytest.approx(1000 - tomorrow.expected), None)


def test_closed_weekdays_and_past_gaps_add_nothing_to_a_total():
    is_open = (DAYS.day_of_week != 5) & (DAYS != "2024-06-04")
    status = judge(Target("sales", 28_000, **JUNE), VALUES[is_open], DAYS[is_open])
    so_far = VALUES[is_open & (DAYS.month == 6)].sum()
    assert status.expected == pytest.approx(so_far + 17 * 1000, rel=0.02)  # 20 days are left, 3 of them Saturdays
    assert status.chance < 0.01
