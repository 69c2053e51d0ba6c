"""Each date's state, and what follows from it for forecasts."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from daybreak import api
from daybreak.core.calendar import Calendar, Event
from daybreak.dataset.states import DateState, DateStates

SATURDAYS, EASTER = pd.date_range("2025-12-06", "2026-05-02", freq="7D"), pd.date_range("2026-04-03", "2026-04-06")
THANKSGIVING = ["2025-11-27", "2026-11-26"]


def christmas(*years):
    return [f"{year}-12-{day}" for year in years for day in (24, 25, 26)]


def states(values, days, calendar=None, grain="day", are_counts=False):
    values = np.atleast_2d(np.asarray(values, float))
    return DateStates.of(values, days, grain, calendar or Calendar(), are_counts=are_counts)


def last_state(first, last, empty, **calendar):
    days = pd.date_range(first, last)
    values = np.where(days.isin(pd.to_datetime([*empty, last])), np.nan, 5000)
    return DateState(states(values, days, Calendar(**calendar)).states[0, -1]).name


@pytest.mark.parametrize(
    ("first", "last", "empty", "country", "state"),
    [
        ("2024-06-01", "2026-12-24", christmas(2024, 2025), None, "CLOSED"),
        ("2024-06-01", "2026-12-23", christmas(2024, 2025), None, "GAP"),
        ("2025-06-01", "2026-12-24", christmas(2025), None, "GAP"),
        ("2025-06-01", "2026-12-24", [*christmas(2025), "2026-07-04"], "US", "CLOSED"),
        ("2025-06-01", "2026-12-25", [], "US", "GAP"),
        ("2025-06-01", "2026-11-26", [THANKSGIVING[0], "2025-12-25"], "US", "CLOSED"),
        ("2025-06-01", "2026-11-26", THANKSGIVING[:1], "US", "GAP"),
        ("2025-06-01", "2026-11-27", [THANKSGIVING[0], "2025-12-25"], "US", "GAP"),
        ("2026-06-01", "2026-12-25", ["2026-11-11", "2026-11-26"], "US", "CLOSED"),
        ("2026-06-01", "2026-12-25", ["2026-11-26"], "US", "GAP"),
        (
            "2025-12-01",
            "2026-05-04",
            [*SATURDAYS, *pd.date_range("2025-12-24", "2026-01-04"), *EASTER],
            "GB-ENG",
            "CLOSED",
        ),
        ("2025-06-01", "2026-12-25", pd.date_range("2025-11-01", "2026-02-01"), "US", "GAP"),
        ("2025-01-01", "2026-06-08", pd.date_range("2025-01-05", "2026-06-07", freq="7D"), None, "GAP"),
        ("2025-01-01", "2026-06-07", pd.date_range("2025-01-05", "2026-06-07", freq="7D"), None, "CLOSED"),
        ("2026-01-01", "2026-06-07", pd.date_range("2026-04-20", "2026-06-07"), None, "GAP"),
    ],
)
def test_a_day_is_closed_only_on_a_schedule_that_has_repeated(first, last, empty, country, state):
    assert last_state(first, last, empty, country=country) == state


@pytest.mark.parametrize(
    ("events", "state"),
    [
        ([Event("Refit", date(2026, 6, 1), date(2026, 6, 9), closed=True)], "CLOSED"),
        ([Event("Sale", date(2026, 6, 1), date(2026, 6, 9))], "GAP"),
        ([Event("Stocktake", date(2026, month, 3), date(2026, month, 3)) for month in (3, 6)], "CLOSED"),
    ],
)
def test_an_event_is_a_closure_if_it_says_so_or_was_one_before(events, state):
    assert last_state("2026-01-01", "2026-06-03", ["2026-03-03"], events=tuple(events)) == state


@pytest.mark.parametrize(
    ("present", "size", "are_counts", "state"),
    [
        (0.3, lambda random: random.normal(5000, 100, 300), False, "ZERO"),
        (0.85, lambda random: random.exponential(500, 300), False, "ZERO"),
        (1, lambda random: 1 + random.poisson(2, 300), True, "ZERO"),
        (0.85, lambda random: random.normal(5000, 100, 300), False, "GAP"),
        (0.6, lambda random: random.poisson(2000, 300), True, "GAP"),
        (1, lambda random: random.exponential(500, 300), False, "GAP"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_no_rows_is_zero_only_where_zero_is_likely(present, size, are_counts, state, seed):
    random, days = np.random.default_rng(seed), pd.date_range("2026-01-01", periods=300)
    values = np.where(random.random(300) < present, size(random), np.nan)
    values[-2:] = np.nanmedian(values), np.nan
    assert DateState(states(values, days, are_counts=are_counts).states[0, -1]).name == state


def test_a_sparse_metric_that_stays_empty_for_too_long_has_a_gap():
    values = np.where(np.arange(200) < 150, np.resize([7.0, np.nan], 200), np.nan)
    values[:150] = np.random.default_rng(0).permutation(values[:150])
    assert states(values, pd.date_range("2026-01-01", periods=200)).states[0, -1] == DateState.GAP


@pytest.mark.parametrize("present", [0.1, 0.3, 0.6, 0.9, 0.97])
def test_gaps_at_random_are_seldom_taken_for_a_closed_weekday(present):
    days, random = pd.date_range("2026-01-01", periods=70), np.random.default_rng(0)
    found = states(np.where(random.random((1000, 70)) < present, 100.0, np.nan), days)
    on_cycle, _ = found.closures(pd.date_range("2026-03-12", periods=7))
    assert on_cycle[:, -7:].any(axis=1).mean() < 0.02


@pytest.mark.parametrize("seed", range(5))
def test_later_rows_change_no_state(seed):
    random, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=800)
    is_open = (days.day_of_week != seed) & (random.random((4, 800)) < [[0.3], [0.8], [0.97], [1]])
    values, calendar = np.where(is_open, 50 + random.exponential(300, (4, 800)), np.nan), Calendar("US")
    whole = states(values, days, calendar).states
    for end in random.integers(22, 800, 6):
        assert (states(values[:, :end], days[:end], calendar).states == whole[:, :end]).all()


def test_a_weekday_that_never_has_a_row_is_forecast_blank_and_the_rest_add_up_to_the_total():
    days = pd.date_range("2026-01-01", "2026-06-27")
    rows = pd.DataFrame({"date": days[days.day_of_week != 6], "value": 100.0})
    table = api.forecast(rows, horizon=14)
    assert table["forecast"].isna().tolist() == (table["date"].dt.day_of_week == 6).tolist()
    assert table["forecast"].sum() == pytest.approx(1200)
    assert api.forecast(rows, horizon=14, sum_over="horizon")["forecast"].item() == pytest.approx(1200)


def test_hours_that_never_have_a_row_are_forecast_as_zero():
    hours = pd.date_range("2026-01-01", "2026-02-01 17:00", freq="h")
    rows = pd.DataFrame({"date": hours[(hours.hour >= 8) & (hours.hour < 18)], "value": 100.0})
    table = api.forecast(rows, horizon=24)
    assert table["forecast"].tolist() == pytest.approx([0] * 14 + [100] * 10, rel=0.01)


@pytest.mark.parametrize(
    ("first", "empty", "country", "day", "is_open"),
    [
        ("2003-03-03", ["2003-05-26", "2003-07-04", "2003-09-01"], "US", "2003-10-13", True),
        ("2003-03-03", ["2003-05-26", "2003-09-01", "2003-10-13", "2003-11-11"], "US", "2003-11-27", False),
        ("2013-01-02", ["2014-04-21"], "DE", "2015-04-21", True),
    ],
    ids=["a lesser holiday not yet seen", "a major one", "a Sunday two years ago and Easter Monday last year"],
)
def test_a_day_ahead_is_zero_only_on_good_evidence(first, empty, country, day, is_open):
    days = pd.date_range(first, pd.Timestamp(day) - pd.Timedelta(days=1))
    rows = pd.DataFrame({"date": days, "value": 900})[~days.isin(pd.to_datetime(empty)) & (days.day_of_week < 6)]
    assert (api.forecast(rows, horizon=2, country=country).set_index("date")["forecast"][day] > 0) == is_open


def test_a_horizon_of_closed_days_alone_is_blank_and_no_error():
    days = pd.date_range("2026-01-05", "2026-05-02")
    rows = pd.DataFrame({"date": days, "value": 900})[days.day_of_week < 6]
    assert api.forecast(rows, horizon=1)["forecast"].isna().tolist() == [True]


def test_an_off_season_is_forecast_as_zero_and_the_season_as_before():
    days = pd.date_range("2023-01-01", "2026-04-20")
    table = api.forecast(
        pd.DataFrame({"date": days, "value": np.where(days.month.isin([5, 6, 7]), 900.0, 0)}), horizon=20
    )
    assert table["forecast"].tolist() == pytest.approx([0] * 10 + [900] * 10, rel=0.1)
