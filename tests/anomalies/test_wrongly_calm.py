"""A large harmful move alerts whatever surrounds it, and what a holiday or an event accounts for does not."""

import numpy as np
import pandas as pd
import pytest

from daybreak.analyses.detect import detect
from daybreak.anomalies.lifecycle import advance
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.scores import LEADS, Scores
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.forecast.engine import replay
from tests.support.watching import FIRST_DAY, by_country, day, quiet, rows

JUNETEENTH, THANKSGIVING, CHRISTMAS = 165, 325, 354


def judged(values, **options):
    return detect(rows(values), **{"sensitivity": 0.5} | options)


def alerts(values, **options):
    return np.flatnonzero(judged(values, **options)["alert"]).tolist()


def event(first, last):
    return pd.DataFrame({"name": ["Campaign"], "start": [day(first)], "end": [day(last)]})


def incidents(values, metric=None, calendar=None, mask=None):
    panel = Panel(pd.date_range(FIRST_DAY, periods=len(values)), values[None])
    scores = Scores(replay(panel, calendar or Calendar(), mask=mask, leads=LEADS[panel.grain]))
    return advance(Monitor(metric or Metric("m"), scores, [0], 0.5), [], range(len(values))).incidents


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.2])
@pytest.mark.parametrize(
    ("date", "left", "is_alert"),
    [
        (JUNETEENTH, 0.65, False),
        (JUNETEENTH, 0.05, True),
        (JUNETEENTH, 0, True),
        (THANKSGIVING, 0.3, False),
        (CHRISTMAS, 0.2, False),
        (CHRISTMAS, 0.02, True),
    ],
)
def test_a_first_holiday_accounts_for_the_same_fall_in_a_steady_and_a_noisy_metric(noise, date, left, is_alert):
    values = quiet(days=date + 1, noise=noise)
    values[date] = left * 10_000
    assert (date in alerts(values, country="US")) == is_alert


def test_a_first_holiday_may_be_as_quiet_as_a_weekend():
    values = quiet(days=JUNETEENTH + 1) * np.resize([1, 1, 1, 1, 1, 0.2, 0.2], JUNETEENTH + 1)
    values[JUNETEENTH] *= 0.13
    assert judged(values, country="US")["reason"].iloc[-1] == "holiday"


def test_the_days_around_a_first_christmas_are_quiet_too():
    values = quiet(days=380)
    values[CHRISTMAS - 1 : CHRISTMAS + 8] *= [0.6, 0.25, 0.6, 0.8, 0.7, 0.7, 0.7, 0.6, 0.3]
    assert alerts(values, country="US") == []


@pytest.mark.parametrize(("left", "is_alert"), [(0.45, False), (0.1, True)])
def test_a_holiday_that_has_come_before_accounts_for_a_little_more_than_it_did(left, is_alert):
    values = quiet(days=JUNETEENTH + 732)
    values[[JUNETEENTH, JUNETEENTH + 731]] = 5000, left * 10_000
    values[JUNETEENTH + 365] *= 0.5
    assert (JUNETEENTH + 731 in alerts(values, country="US")) == is_alert


def test_a_holiday_on_the_day_of_return_accounts_for_a_fall_in_retention():
    values = quiet(days=THANKSGIVING - 6)
    values[-1] *= 0.6
    found = [incidents(values, Metric("m", lag_days=lag), Calendar("US")) for lag in (7, 0)]
    assert [len(each) for each in found] == [0, 1]


def test_a_threshold_holds_on_a_holiday_and_in_an_event():
    values = quiet(days=JUNETEENTH + 1)
    values[[120, JUNETEENTH]] *= 0.5
    assert alerts(values, country="US", events=event(120, 120), alert_below=5500) == [120, JUNETEENTH]


@pytest.mark.parametrize("noise", [0.02, 0.25])
def test_a_collapse_from_an_events_first_day_alerts_and_stays_open(noise):
    values = quiet(days=128, noise=noise)
    values[120:] *= 0.05
    assert judged(values, events=event(120, 135))["incident"].dropna().index.tolist() == list(range(120, 128))


@pytest.mark.parametrize("effect", [0.5, 0.9, 1, 1.5])
@pytest.mark.parametrize("outage", [111, 119])
def test_an_event_accounts_for_what_it_has_been_doing_and_not_for_an_outage(effect, outage):
    values = quiet()
    values[110:125] *= effect
    assert alerts(values, events=event(110, 124)) == []
    values[outage] *= 0.5
    assert alerts(values, events=event(110, 124)) == [outage]


@pytest.mark.parametrize("factor", [1000, -1, -1000, 0])
@pytest.mark.parametrize("date", [0, 3, 10, 45, 52])
def test_one_absurd_value_does_not_hide_a_later_drop(factor, date):
    values = quiet(days=60, noise=0.03).round()
    values[date] *= factor
    values[-1] *= 0.65
    assert 59 in alerts(values)


def test_a_few_zeros_do_not_hide_a_later_drop():
    values = quiet(days=200, noise=0.03)
    values[[150, 171, 185, 188, 189, 193]] = 0
    values[-1] *= 0.7
    assert 199 in alerts(values)


def test_masked_dates_do_not_hide_a_later_drop():
    values, mask = quiet(days=60), np.isin(np.arange(60), range(30, 38))
    values[mask] *= [0, 0, 50, 0, -1, 0, 0, 30]
    values[-1] *= 0.7
    assert incidents(values, mask=mask)[-1].opened == day(59)


def test_a_noisy_metric_that_slides_to_nothing_alerts():
    slide = np.r_[np.ones(84), 0.4, 0.15, 0.05, 0.05, 0.05, 0.05]
    found = [incidents(quiet(days=90, noise=0.5, seed=seed) * slide) for seed in range(20)]
    assert all(each and (each[-1].state, each[-1].direction) == ("open", "down") for each in found)


@pytest.mark.parametrize(("mean", "days"), [(20, 1), (5, 3), (2, 7)])
def test_a_small_count_that_stops_alerts(mean, days):
    values = np.r_[np.random.default_rng(mean).poisson(mean, 150), np.zeros(days)]
    assert pd.notna(judged(values)["incident"].iloc[-1])


def test_a_segment_too_small_to_matter_to_its_total_does_not_alert():
    tiny, small = quiet(level=10, seed=2), quiet(level=300, seed=3)
    tiny[120], small[130] = tiny[120] / 2, small[130] / 2
    table = detect(by_country(US=quiet(), IS=tiny, NZ=small), by="country", total=True, sensitivity=0.2)
    assert table.loc[table["alert"], "country"].tolist() == ["NZ"]
    assert table.set_index(["country", "date"]).loc[("IS", day(120)), "reason"] == "small_segment"


def test_a_ratio_of_one_customer_does_not_alert():
    random = np.random.default_rng(0)
    orders = np.ones(160)
    orders[120] = 3
    large = rows(60 + random.poisson(8, 160), country="UK", customers=60)
    table = pd.concat([large, rows(orders, country="BE", customers=1)])
    found = detect(table, by="country", per="customers", total=True, sensitivity=0.2).set_index(["country", "date"])
    assert not found["alert"].any()
    assert found.loc[("BE", day(120)), "reason"] == "small_segment"


@pytest.mark.parametrize(("frequency", "length"), [("7D", 4), ("7D", 6), ("MS", 2), ("MS", 3)])
def test_the_end_of_a_weekly_or_monthly_peak_is_no_incident(frequency, length):
    values = np.random.default_rng(1).normal(700, 14, 90)
    values[50 : 50 + length] *= 1.6
    dates = pd.date_range("2018-01-01", periods=90, freq=frequency)
    table = detect(pd.DataFrame({"date": dates, "value": values}), sensitivity=0.02)[40:]
    assert table["incident"].nunique() == 1
    assert set(table.index[table["alert"]]) <= set(range(50, 50 + length))


def test_every_unusual_date_has_an_alert_or_a_reason():
    values = quiet(days=400, noise=0.05) * np.repeat(np.random.default_rng(2).choice([1, 1, 1, 0.5, 2], 50), 8)
    table = judged(values, country="US", events=event(100, 110))
    assert table["reason"].notna().equals(table["unusual"] & ~table["alert"])
    assert {"below_limit", "known_incident"} <= set(table["reason"])
