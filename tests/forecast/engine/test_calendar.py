from datetime import date

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from numpy.testing import assert_allclose

from daybreak.core.calendar import Calendar, Event
from daybreak.core.errors import InputError
from daybreak.core.panel import Panel
from daybreak.forecast.engine import forecast, replay
from tests.support.series import dates, noisy, panel, usual

US = Calendar("US")
DAYS = dates(1130)
HOLIDAY = np.isin(DAYS.date, list(holidays.US(years=range(2021, 2025))))


def at(day):
    return DAYS.get_loc(day)


def ahead_of(truth, day, calendar=US, horizon=14):
    """The forecast from `day` on, as a share of the truth."""
    return forecast(panel(noisy(truth)[: at(day)]), horizon, calendar).expected[0] / truth[at(day) :][:horizon]


def test_a_holiday_and_the_day_after_it_are_learnt():
    truth = usual(1130)
    for day in ("2021-11-25", "2022-11-24", "2023-11-23"):
        truth[at(day) : at(day) + 2] *= (0.4, 1.5)
    assert_allclose(ahead_of(truth, "2023-11-15"), 1, rtol=0.15)


def test_a_first_holiday_borrows_from_the_others():
    truth = np.where(HOLIDAY, 700, usual(1130))
    assert_allclose(ahead_of(truth, "2021-11-20"), 1, rtol=0.06)


def test_holiday_bands_narrow_on_a_series_that_ignores_holidays():
    scales = replay(panel(noisy(usual(1130), rows=10)), US).scales.mean(axis=0)
    first, third = (scales[at(day)] / scales[at(day) - 7] for day in ("2021-05-31", "2023-05-29"))
    assert first > 2 > third


def test_an_event_is_unsure_the_first_time_and_learnt_for_the_next():
    starts = (date(2021, 4, 6), date(2021, 8, 12))
    calendar = Calendar(events=tuple(Event("sale", day, day.replace(day=day.day + 2)) for day in starts))
    truth = usual(1130)
    for day in starts:
        truth[at(str(day)) :][:3] *= 2
    first, result = at("2021-04-06"), replay(panel(noisy(truth)[:200]), calendar)
    assert np.flatnonzero(result.special).tolist() == [first, first + 1, first + 2]
    assert np.flatnonzero(result.unlearnt).tolist() == [first]
    assert result.scales[0, first] > 3 * result.scales[0, first - 1]
    assert_allclose(result.past.expected[0, first + 1 :][:10], truth[first + 1 :][:10], rtol=0.07)
    assert_allclose(ahead_of(truth, "2021-08-05", calendar), 1, rtol=0.07)


def test_an_event_that_covers_all_the_history_leaves_the_week_learnable():
    calendar = Calendar(events=(Event("beta", date(2020, 1, 1), date(2030, 1, 1)),))
    assert_allclose(ahead_of(usual(1130), "2021-06-01", calendar), 1, rtol=0.04)


@pytest.mark.parametrize(
    "peaks",
    [DAYS.is_month_end, DAYS.day.isin([1, 15]), np.arange(1130) % 30 < 2, np.arange(1130) % 14 == 4],
    ids=["month ends", "paydays", "30-day season", "every other Friday"],
)
def test_cycles_are_found(peaks):
    assert_allclose(ahead_of(usual(1130) * np.where(peaks, 1.4, 1), "2021-12-10", Calendar(), 35), 1, rtol=0.1)


def test_a_yearly_dip_is_expected_without_any_holidays():
    truth = usual(1130) * np.where((DAYS.month == 8) & (DAYS.day < 15), 0.7, 1)
    assert_allclose(ahead_of(truth, "2023-07-25", Calendar(), 30), 1, rtol=0.15)


def test_one_past_episode_is_never_expected_again():
    values = noisy(usual(600), rows=10)
    values[:, 120:130] *= 1.5
    assert_allclose(replay(panel(values)).past.expected[:, 140:] / usual(600)[140:], 1, rtol=0.08)


def test_a_changed_weekly_pattern_is_adopted_within_weeks():
    truth = usual(1130) * np.where((DAYS.day_of_week == 5) & (DAYS >= "2021-10-01"), 1.6, 1)
    assert_allclose(ahead_of(truth, "2021-11-29", Calendar()), 1, rtol=0.1)


def test_an_unknown_country_is_named():
    with pytest.raises(InputError, match="'XX'"):
        forecast(panel(usual(30)), 7, Calendar("XX"))


def test_hours_have_a_daily_and_a_weekly_cycle():
    hours = np.arange(24 * 42)
    truth = (1000 + 800 * np.sin(hours * np.pi / 12)) * np.where(hours // 24 % 7 >= 5, 0.7, 1)
    ahead = forecast(panel(noisy(truth)[:-168], "hour"), 168)
    assert np.abs(ahead.expected[0] / truth[-168:] - 1).mean() < 0.025


@pytest.mark.parametrize(("grain", "year"), [("week", 52), ("month", 12)])
def test_weeks_and_months_follow_the_year(grain, year):
    truth = 1000 + 300 * np.sin(np.arange(5 * year) * 2 * np.pi / year)
    ahead = forecast(panel(noisy(truth)[: 4 * year], grain), year // 2)
    assert ahead.dates[0] == dates(5 * year, grain)[4 * year]
    assert np.abs(ahead.expected[0] / truth[4 * year :][: year // 2] - 1).mean() < 0.07


def test_a_wild_holiday_night_does_not_carry_into_the_next_days():
    hours = dates(24 * 157, "hour")
    truth = 1000 + 800 * np.sin(np.arange(len(hours)) * np.pi / 12)
    on_holiday = np.where(hours.hour < 5, 6, 0.5)
    values = noisy(truth) * np.where(hours.normalize() == "2021-05-31", on_holiday, 1)
    origin = hours.get_loc("2021-06-01 08:00")
    ahead = forecast(panel(values[:origin], "hour"), 168, US)
    assert_allclose(ahead.expected[0, 24:], truth[origin + 24 : origin + 168], rtol=0.2)


WORKING = pd.offsets.CustomBusinessDay(holidays=DAYS[HOLIDAY])
EDGES = {
    "last working day": DAYS.isin([day + pd.offsets.MonthBegin() - WORKING for day in DAYS[DAYS.day == 2]]),
    "first working day": DAYS.isin([day + WORKING for day in DAYS[DAYS.is_month_end]]),
    "last day": DAYS.is_month_end,
}


@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize("months", [1, 3])
def test_a_peak_at_the_edge_of_a_month_or_quarter_is_expected_on_its_own_day(edge, months):
    peaks = EDGES[edge] & ((DAYS.month - ("first" in edge)) % months == 0)
    assert_allclose(ahead_of(usual(1130) * np.where(peaks, 3, 1), "2023-09-20", horizon=110), 1, rtol=0.15)


def test_an_outage_on_one_months_last_day_is_not_expected_again():
    values = noisy(usual(400), rows=10)
    values[:, at("2021-08-31")] *= 0.2
    after = at("2021-09-10")
    assert_allclose(replay(panel(values)).past.expected[:, after:] / usual(400)[after:], 1, rtol=0.08)


def test_a_working_weekend_is_like_a_weekday():
    china = holidays.CN(years=range(2021, 2025))
    truth = np.where([china.is_working_day(day) for day in DAYS.date], 1000.0, 400.0)
    assert china.is_working_day(date(2023, 10, 7))
    assert_allclose(ahead_of(truth, "2023-09-25", Calendar("CN"), 20), 1, rtol=0.12)


YEARS = pd.date_range("2017-01-01", "2025-12-31")


def around(days, first, last):
    return YEARS.isin([pd.Timestamp(day) + pd.Timedelta(days=n) for day in days for n in range(first, last + 1)])


def first_days(country, name):
    listed = holidays.country_holidays(country, years=range(2017, 2026), language="en_US")
    return {day.year: day for day in sorted(listed.get_named(name, "startswith"), reverse=True)}.values()


FEASTS = {
    "GB": np.where(around(map(easter, range(2017, 2026)), -7, -1), 2.0, 1),
    "SG": np.where(around(first_days("SG", "Chinese New Year"), 0, 6), 0.2, 1),
    "SA": np.where(around(first_days("SA", "Eid al-Fitr"), -30, -1), 1.5, 1),
}


@pytest.mark.parametrize("country", FEASTS)
@pytest.mark.parametrize(("grain", "rule"), [("day", "D"), ("week", "7D"), ("month", "MS")])
def test_a_moving_feast_is_followed_at_every_grain(country, grain, rule):
    truth = pd.Series(1000 * FEASTS[country], YEARS).resample(rule).sum()
    values = pd.Series(noisy(1000 * FEASTS[country]), YEARS).resample(rule).sum()[:"2024-12-31"]
    wanted = truth["2025-01-01":"2025-05-31"]
    ahead = forecast(Panel(values.index, values.to_numpy()[None], grain=grain), len(wanted), Calendar(country))
    assert_allclose(ahead.expected[0], wanted, rtol=0.06 if grain == "month" else 0.15)


@pytest.mark.parametrize("weekend", [1, 0.1, None], ids=["every day", "working days", "a level"])
def test_a_month_is_as_long_as_the_days_that_count(weekend):
    daily = pd.Series(np.where(YEARS.day_of_week < 5, 1000, 1000 * (weekend or 1)), YEARS).resample("MS")
    truth = daily.sum() if weekend else daily.mean()
    values = truth[:"2023"] * np.random.default_rng(0).normal(1, 0.003, 84)
    ahead = forecast(Panel(values.index, values.to_numpy()[None], grain="month"), 6)
    assert_allclose(ahead.expected[0], truth["2024-01":"2024-06"], rtol=0.01)
