import numpy as np
import pandas as pd
import pytest

from daybreak import api
from daybreak.core.errors import InputError

DAYS = pd.date_range("2024-01-01", "2025-12-31")


def rows(dates, values=1000.0):
    return pd.DataFrame({"date": dates, "value": values})


@pytest.mark.parametrize(("rule", "first"), [("QS", "2026-01-01"), ("QE", "2026-01-01"), ("QS-FEB", "2026-02-01")])
def test_quarters_are_forecast_by_the_quarter(rule, first):
    truth = 1000 * 1.02 ** np.arange(28) * np.tile([1, 1, 1, 1.4], 7)
    ahead = api.forecast(rows(pd.date_range("2020-01-01", periods=24, freq=rule), truth[:24]))
    assert ahead["date"].tolist() == pd.date_range(first, periods=4, freq="3MS").tolist()
    assert ahead["forecast"].tolist() == pytest.approx(truth[24:], rel=0.07)


def test_days_roll_up_to_quarters():
    ahead = api.forecast(rows(DAYS), grain="quarter", horizon=1)
    assert ahead["forecast"].tolist() == pytest.approx([90_000], rel=0.005)


@pytest.mark.parametrize(
    ("dates", "apart"),
    [
        (DAYS[DAYS.day.isin([1, 15])], "14 days"),
        (DAYS[::14], "14 days"),
        (DAYS[::2], "2 days"),
        (DAYS[::10], "10 days"),
        (pd.date_range("2020-01-01", periods=12, freq="2MS"), "2 months"),
        (pd.date_range("2010-01-01", periods=12, freq="YS"), "12 months"),
        (pd.date_range("2025-01-01", periods=200, freq="6h"), "6 hours"),
    ],
)
def test_another_spacing_is_refused_with_how_far_apart_its_dates_are(dates, apart):
    with pytest.raises(InputError, match=f"{apart} apart"):
        api.forecast(rows(dates))


def test_another_spacing_can_be_rolled_up():
    twice_a_month = api.forecast(rows(DAYS[DAYS.day.isin([1, 15])]), grain="month", horizon=2)
    assert twice_a_month["forecast"].tolist() == pytest.approx([2000, 2000], rel=0.01)
    four_a_day = api.forecast(rows(pd.date_range("2025-01-01", periods=200, freq="6h")), grain="day", horizon=1)
    assert four_a_day["forecast"].tolist() == pytest.approx([4000])


def test_values_on_two_weekdays_are_daily():
    ahead = api.forecast(rows(DAYS[DAYS.day_of_week.isin([0, 3])]), horizon=7)
    assert ahead["forecast"].sum() == pytest.approx(2000)
