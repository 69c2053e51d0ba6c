import numpy as np
import pandas as pd
import pytest

from daybreak import api
from daybreak.core.closed import closed_on, loaded_until
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.dataset.completeness import late_metrics
from daybreak.dataset.snapshot import read_snapshot
from tests.support.projects import write_project

DAY = pd.Timedelta(days=1)
THANKSGIVING = ["2025-11-27", "2026-11-26"]
BREAK = [f"{year}-12-{day}" for year in (2025, 2026) for day in (24, 25, 26)]


def open_days(first, last, closed=()):
    return pd.date_range(first, last).difference(pd.to_datetime(list(closed)))


@pytest.mark.parametrize(
    ("first", "last", "closed", "country", "until"),
    [
        ("2025-06-01", "2026-12-23", BREAK, None, "2026-12-27"),
        ("2025-06-01", "2026-12-22", BREAK, None, "2026-12-23"),
        ("2025-06-01", "2026-12-24", [], "US", "2026-12-25"),
        ("2025-06-01", "2026-11-25", THANKSGIVING, "US", "2026-11-27"),
        ("2026-06-01", "2026-12-24", ["2026-11-11", "2026-11-26"], "US", "2026-12-26"),
        ("2026-06-01", "2026-12-24", ["2026-11-26"], "US", "2026-12-25"),
        ("2026-12-01", "2026-12-24", [], "US", "2026-12-25"),
        ("2025-06-01", "2026-12-20", pd.date_range("2025-11-01", "2026-02-01"), None, "2026-12-21"),
    ],
)
def test_a_day_is_closed_only_if_it_was_before(first, last, closed, country, until):
    found = loaded_until(open_days(first, last, closed), DAY, pd.Timestamp("2027-01-10"), country)
    assert found == pd.Timestamp(until)


def test_a_date_that_was_a_closed_sunday_last_year_is_still_late():
    days = pd.date_range("2025-01-01", "2026-06-07")  # 2025-06-08 was a Sunday
    found = loaded_until(days[days.day_of_week != 6], DAY, pd.Timestamp("2026-06-10"), None)
    assert found == pd.Timestamp("2026-06-08")


@pytest.mark.parametrize(("closed", "late"), [(THANKSGIVING, []), (THANKSGIVING[1:], ["sales"])])
def test_a_usual_holiday_closure_is_not_late_data(tmp_path, closed, late):
    pd.DataFrame({"date": open_days("2025-06-01", "2026-11-26", closed), "value": 5}).to_csv(tmp_path / "sales.csv")
    project = write_project(tmp_path, "country = 'US'\n[metrics.sales]\nfile = 'sales.csv'")
    snapshot = read_snapshot(project, pd.Timestamp("2026-11-27").to_pydatetime(), keep=False)
    assert list(late_metrics(snapshot)) == late


@pytest.mark.parametrize("present", [0.1, 0.3, 0.6, 0.9])
def test_gaps_at_random_are_seldom_taken_for_a_closed_weekday(present):
    days, random = pd.date_range("2026-01-01", periods=70), np.random.default_rng(0)
    values = np.where(random.random((1000, 70)) < present, 1.0, np.nan)
    panel = Panel(days, values, tuple(Segment.of({"row": str(row)}) for row in range(1000)))
    assert closed_on(panel, days).any(axis=1).mean() < 0.02


def test_a_long_gap_closes_no_weekday():
    days = pd.date_range("2026-01-01", periods=100)
    values = np.where((days < days[46]) | (days > days[97]), 1.0, np.nan)
    assert not closed_on(Panel(days, values[None]), days).any()


def test_a_weekday_that_never_has_a_row_is_forecast_blank_and_the_rest_add_up_to_the_total():
    days = pd.date_range("2026-01-01", "2026-06-27")
    rows = pd.DataFrame({"date": days[days.day_of_week != 6], "value": 100.0})
    table = api.forecast(rows, horizon=14)
    assert table["forecast"].isna().tolist() == (table["date"].dt.day_of_week == 6).tolist()
    assert table["forecast"].sum() == pytest.approx(1200)
    assert api.forecast(rows, horizon=14, sum_over="horizon")["forecast"].item() == pytest.approx(1200)
