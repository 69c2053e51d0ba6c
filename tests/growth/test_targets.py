from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from daybreak.anomalies.incident import Incident
from daybreak.config.style import StyleSettings
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.observed import Snapshot
from daybreak.core.segment import TOTAL, Segment
from daybreak.core.target import Target
from daybreak.dataset.model import Dataset, Exclusion
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from daybreak.dataset.targets import judge_targets
from daybreak.growth.targets import has_weekly_rhythm
from daybreak.render.templating import Words
from daybreak.warehouse.tidy import observe
from tests.support.cohorts import simulate_log
from tests.support.projects import write_project

DAYS = pd.date_range("2024-01-01", "2024-06-10")
VALUES = np.random.default_rng(0).normal(1000, 50, len(DAYS))
JUNE = {"first_day": date(2024, 6, 1), "last_day": date(2024, 6, 30)}


def judge(target, values=VALUES, dates=DAYS, columns=None, incidents=(), exclusions=(), **meaning):
    observed = observe(pd.DataFrame({"date": dates, "value": values} | (columns or {})), Metric("sales", **meaning))
    snapshot = Snapshot(datetime(2024, 6, 11), datetime(2024, 6, 11), {"sales": observed}, {"broken": "broken failed"})
    dataset = Dataset.of(snapshot, Calendar(), "UTC", is_whole=True)
    return judge_targets(replace(dataset, open_incidents=incidents, exclusions=exclusions), [target])[0]


def words(status):
    return Words(StyleSettings(), {"sales": Metric("sales")}).target_detail(status)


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
    days = 7 if tomorrow.is_weekly_average else 1
    assert tomorrow.extra_new_users == pytest.approx(days * (1000 - tomorrow.expected))
    assert tomorrow.retention_lift is None


def test_closed_weekdays_add_nothing_to_a_total_and_are_no_days_to_make_it_in():
    is_open = DAYS.day_of_week != 5
    status = judge(Target("sales", 28_000, **JUNE), VALUES[is_open], DAYS[is_open])
    so_far = VALUES[is_open & (DAYS.month == 6)].sum()
    assert status.expected == pytest.approx(so_far + 17 * 1000, rel=0.02)  # 20 days are left, 3 of them Saturdays
    assert (status.pace, status.needed_pace) == pytest.approx((so_far / 8, (28_000 - so_far) / 17))
    assert (status.lost_dates, status.chance < 0.01) == (0, True)


def test_a_total_with_only_a_closed_day_left_is_settled():
    is_open = DAYS.day_of_week != 1
    status = judge(Target("sales", 5000, date(2024, 6, 11), date(2024, 6, 1)), VALUES[is_open], DAYS[is_open])
    assert (status.expected, status.chance) == (pytest.approx(status.current), 1)


def test_lost_days_count_as_forecast_and_widen_the_band():
    is_in, target = ~DAYS.isin(pd.date_range("2024-06-04", "2024-06-06")), Target("sales", 30_000, **JUNE)
    whole, status = judge(target), judge(target, VALUES[is_in], DAYS[is_in])
    assert (status.lost_dates, status.current) == (3, pytest.approx(VALUES[is_in][-7:].sum()))
    assert (status.lost_amount, status.expected) == pytest.approx((3000, whole.expected), rel=0.02)
    assert status.needed_pace == pytest.approx(whole.needed_pace, rel=0.02)
    assert "3 days with lost data are counted as forecast, which adds" in words(status)
    # With one day to go, the lost days are most of the doubt.
    target = replace(target, value=11_000, last_day=date(2024, 6, 11))
    whole, status = judge(target), judge(target, VALUES[is_in], DAYS[is_in])
    assert status.hi_80 - status.lo_80 > 1.5 * (whole.hi_80 - whole.lo_80)


@pytest.mark.parametrize(("value", "state"), [(27_000, "met"), (29_500, "unknown"), (34_000, "missed")])
def test_lost_days_decide_no_finished_total(value, state):
    is_in = ~DAYS.isin(pd.date_range("2024-05-14", "2024-05-16"))
    assert judge(Target("sales", value, date(2024, 5, 31), date(2024, 5, 1)), VALUES[is_in], DAYS[is_in]).state == state


def test_a_sparse_metric_has_the_target_of_the_same_data_with_zeros():
    counts, target = np.random.default_rng(1).poisson(0.4, len(DAYS)), Target("sales", 12, **JUNE)
    counts[[0, -1]] = 1
    status = judge(target, counts[counts > 0], DAYS[counts > 0])
    assert status == judge(target, counts)
    assert status.lost_dates == 0
    assert status.hi_80 - status.lo_80 == pytest.approx(2 * 1.28 * np.sqrt(20 * 0.4), rel=0.5)


@pytest.mark.parametrize("value", [24_000, 26_000, 28_000])
def test_it_is_likely_exactly_when_it_needs_less_than_is_forecast(value):
    """The month began with a sale, so the pace so far is well above the forecast."""
    values = np.where(DAYS.isin(pd.date_range("2024-06-01", "2024-06-02")), 2, 1) * 0.8 * VALUES
    status = judge(Target("sales", value, **JUNE), values)
    assert status.forecast_pace == pytest.approx((status.expected - status.current) / 20)
    assert (status.chance > 0.5) == (status.needed_pace < status.forecast_pace)
    assert f"a day, against a forecast of {status.forecast_pace:.0f}" in words(status)


@pytest.mark.parametrize("kind", ["sum", "distinct", "level"])
def test_a_level_with_a_weekly_rhythm_is_judged_on_its_7_day_average(kind):
    values = VALUES * np.where(DAYS.day_of_week < 5, 1.1, 0.75)
    friday, saturday = (judge(Target("sales", 1000, date(2024, 6, day)), values, kind=kind) for day in (28, 29))
    assert 0.2 < friday.chance < 0.8
    assert saturday.chance == pytest.approx(friday.chance, abs=0.05)
    assert (friday.current, friday.expected) == (pytest.approx(values[-7:].mean()), pytest.approx(1000, rel=0.02))
    assert "(7-day average)" in Words(StyleSettings(), {"sales": Metric("sales")}).target(friday)
    past = judge(Target("sales", 900, date(2024, 6, 8)), values, kind=kind)
    assert (past.state, past.current) == ("met", pytest.approx(values[-9:-2].mean()))


def test_noise_and_growth_are_no_weekly_rhythm():
    noise = np.random.default_rng(0).standard_t(3, (100, 120))
    assert not any(map(has_weekly_rhythm, [*noise[:50], *(noise[50:] + np.arange(120) ** 1.5), np.arange(50.0) / 3]))


def test_a_monthly_metric_counts_its_months():
    months = pd.date_range("2021-01-01", "2024-05-01", freq="MS")
    values = 3000 + VALUES[: len(months)]
    year = judge(Target("sales", 50_000, date(2024, 12, 31), date(2024, 1, 1)), values, months, grain="month")
    assert (year.current, year.needed_pace) == pytest.approx((values[-5:].sum(), (50_000 - values[-5:].sum()) / 7))
    assert year.expected == pytest.approx(48_000, rel=0.02)
    assert " a month, against a forecast of " in words(year)
    may = judge(Target("sales", 3500, date(2024, 5, 20)), values, months, grain="month", kind="level")
    assert (may.state, may.current) == ("met", pytest.approx(values[-1]))
    assert judge(Target("sales", 3500, date(2024, 6, 15)), values, months, grain="month").chance > 0.9


def test_a_week_that_is_partly_in_the_period_counts_in_proportion():
    weeks = pd.date_range("2024-01-01", "2024-06-03", freq="7D")
    status = judge(Target("sales", 9200, date(2024, 7, 31), date(2024, 5, 1)), 700.0, weeks, grain="week")
    assert (status.current, status.expected, status.needed_pace) == pytest.approx((40 * 100, 92 * 100, 700))


@pytest.mark.parametrize(
    ("days", "is_marked", "assumed"), [(1, False, "ends"), (25, False, "lasts"), (25, True, "ends")]
)
def test_the_sentence_says_what_the_chance_assumes_of_an_open_incident(days, is_marked, assumed):
    start = DAYS[-days].to_pydatetime()
    incident = Incident("a", "a", "sales", "day", TOTAL, "down", True, "jump", start, start, start, TOTAL, (), (), 0)
    marks, values = (Exclusion("sales", TOTAL, start, None),) * is_marked, VALUES * np.where(start <= DAYS, 0.6, 1)
    status = judge(Target("sales", 25_000, **JUNE), values, incidents=(incident,), exclusions=marks)
    assert status.incident == assumed
    assert status.forecast_pace == pytest.approx(1000 if assumed == "ends" else 600, rel=0.15)
    assert f"The chance assumes that the open incident {assumed}" in words(status)
    assert judge(status.target, values, incidents=(replace(incident, metric="visits"),)).incident is None
