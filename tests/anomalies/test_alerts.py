import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.false_alarms import count_false_alarms, poisson_bound
from daybreak.analyses.detect import detect
from daybreak.anomalies.lifecycle import advance
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.scores import LEADS, Scores
from daybreak.core.calendar import Calendar, Event
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.forecast.engine import forecast, replay
from tests.support.watching import FIRST_DAY, day, quiet, rows


def alerts(values, **options):
    """The numbers of the days that alert."""
    table = detect(rows(values), **{"sensitivity": 0.2} | options)
    return table.index[table["alert"]].tolist()


def changed(*changes, **options):
    values = quiet(**options)
    for days, factor in changes:
        values[days] *= factor
    return values


@pytest.mark.parametrize("factor", [0, 0.8, 1.3])
def test_a_spike_or_a_drop_alerts_on_its_day_alone(factor):
    assert alerts(changed((120, factor))) == [120]


@pytest.mark.parametrize("seed", range(5))
def test_a_leak_of_one_percent_a_day_alerts_within_two_weeks(seed):
    assert 120 <= alerts(changed((np.s_[120:], 0.99 ** np.arange(1, 21)), days=140, seed=seed))[0] <= 134


def test_a_small_level_shift_adds_up_to_an_alert():
    shifted = [alerts(changed((np.s_[150:], 0.93), seed=seed)) for seed in range(10)]
    assert sum(any(150 <= number < 158 for number in found) for found in shifted) >= 8


def test_a_quick_repeat_is_caught_and_neither_end_alerts():
    assert alerts(changed((np.s_[110:120], 0.6), (np.s_[121:124], 0.6))) == [*range(110, 120), 121, 122, 123]


def test_past_incidents_do_not_blunt_later_alerts():
    assert 150 in alerts(changed(([41, 58, 87, 99, 120], 0.1), (150, 0.85)))


def test_a_series_that_has_become_noisier_stops_alerting():
    values = np.append(quiet(days=203), quiet(days=200, noise=0.12))
    assert len([number for number in alerts(values) if number > 250]) <= 1


def test_a_lasting_outage_does_not_recover_by_growing_back_to_its_old_level():
    values = changed((np.s_[120:], 0.7)) * 1.02 ** np.arange(160)
    assert detect(rows(values), sensitivity=0.2)["incident"].dropna().index.tolist() == list(range(120, 135))


def test_young_series_stay_well_within_the_false_alarm_rate():
    dates, names = pd.date_range(FIRST_DAY, periods=45), np.arange(200)
    values = np.random.default_rng(0).lognormal(8, 0.05, len(names) * len(dates))
    table = pd.DataFrame({"name": names.repeat(len(dates)), "date": np.tile(dates, len(names)), "value": values})
    allowed = 2 * len(names) * (len(dates) - 21) / 365
    assert detect(table, by="name", sensitivity=2)["incident"].nunique() <= allowed / 2


def test_a_closed_day_neither_alerts_nor_ends_an_outage():
    table = detect(rows(changed((np.s_[6::7], 0), (np.s_[122:129], 0.5))), sensitivity=0.2)
    assert table["incident"].dropna().index.tolist() == list(range(122, 129))
    assert table["incident"].nunique() == 1


def test_a_shop_that_closes_on_sundays_is_not_taken_for_a_small_one():
    values = changed((np.s_[6::7], 0), (np.s_[30:100:23], 3), (150, 0.7))
    assert 150 in alerts(values)


@pytest.mark.parametrize(("grain", "dates", "start", "length"), [("day", 160, 120, 10), ("hour", 840, 700, 40)])
def test_the_bands_during_an_incident_are_the_engines_from_before_it(grain, dates, start, length):
    index = pd.date_range(FIRST_DAY, periods=dates, freq={"day": "D", "hour": "h"}[grain])
    values = np.random.default_rng(3).normal(1000, 20, dates)
    values[start : start + length] *= 0.5
    shown = detect(pd.DataFrame({"date": index, "value": values}), sensitivity=0.2)[start : start + length]
    before = forecast(Panel(index[:start], values[None, :start], grain=grain), length)
    assert shown["alert"].all()
    for column in ("expected", "lo_95", "hi_95"):
        np.testing.assert_allclose(shown[column], getattr(before, column)[0], rtol=1e-5)


@pytest.mark.parametrize(
    ("reason", "change", "t", "min_change", "events"),
    [
        ("below_min_change", (120, 0.7), 120, 0.5, ()),
        ("declared_event", (np.s_[122:125], 1.6), 122, 0, (Event("TV", day(120).date(), day(124).date()),)),
        ("known_incident", (np.s_[120:125], 0.5), 121, 0, ()),
        ("rebound", (np.s_[110:120], 0.5), 120, 0, ()),
    ],
)
def test_a_signal_that_opens_no_incident_has_a_named_reason(reason, change, t, min_change, events):
    values = changed(change)
    panel = Panel(pd.date_range(FIRST_DAY, periods=len(values)), values[None])
    scores = Scores(replay(panel, Calendar(events=events), leads=LEADS[panel.grain]))
    monitor = Monitor(Metric("m", min_change=min_change), scores, [0], 0.2)
    assert advance(monitor, [], range(t + 1)).suppressed[0, t] == reason


def test_a_missing_day_neither_alerts_nor_ends_an_outage():
    table = detect(rows(changed((np.s_[120:125], 0.5), (122, np.nan))), sensitivity=0.2)
    assert (table.index[table["alert"]].tolist(), table["incident"].nunique()) == ([120, 121, 123, 124], 1)


def test_a_holiday_is_expected_even_the_first_time():
    values = changed((140, 0.5))
    assert f"{day(140):%d %B}" == "25 May"  # Memorial Day
    assert (alerts(values), alerts(values, country="US")) == ([140], [])


def test_a_campaign_and_its_end_are_expected_but_an_outage_during_it_is_not():
    events = pd.DataFrame({"name": ["TV"], "start": [day(110)], "end": [day(130)]})
    assert alerts(changed((np.s_[110:131], 1.6)), events=events) == []
    assert alerts(changed((np.s_[110:131], 1.6), (121, 0.3)), events=events) == [121]


def test_a_monthly_billing_run_is_expected_and_its_failure_is_not():
    values = quiet(days=420)
    firsts = np.flatnonzero(rows(values)["date"].dt.day == 1)
    values[firsts[:-1]] *= 3
    assert [number for number in alerts(values) if number > 300] == [firsts[-1]]


@pytest.mark.parametrize("seed", range(4))
def test_a_billing_run_is_as_large_at_a_weekend_and_a_double_one_alerts(seed):
    values = quiet(days=700, seed=seed)
    firsts = np.flatnonzero(rows(values)["date"].dt.day == 1)
    values[firsts] += 100_000
    values[firsts[-1]] += 100_000
    assert [number for number in alerts(values, sensitivity=2) if number in firsts[3:]] == [firsts[-1]]


def test_a_quarters_end_stops_alerting_once_it_has_come_twice():
    values = quiet(days=700)
    ends = np.flatnonzero(rows(values)["date"].dt.is_quarter_end)
    values[ends] *= 3
    assert alerts(values) == ends[:2].tolist()


def test_counting_noise_is_expected_in_small_numbers_alone():
    def with_a_thin_day(mean):
        counts = np.random.default_rng(3).poisson(mean, 160)
        counts[120] = mean // 3
        return counts

    assert (alerts(with_a_thin_day(9)), alerts(with_a_thin_day(900))) == ([], [120])


def test_a_rate_alerts_on_a_large_cohort_and_not_on_a_small_one():
    sizes = np.full(160, 2000)
    sizes[100] = 12
    returned = np.random.default_rng(4).binomial(sizes, 0.3)
    returned[[100, 120]] = 1, 300
    table = detect(rows(returned, size=sizes), per="size", sensitivity=0.2)
    assert table.index[table["alert"]].tolist() == [120]


@pytest.mark.parametrize(("usual", "odd"), [(0, 500), (100, 60), (-40.5, -80)])
def test_a_constant_series_alerts_when_it_moves(usual, odd):
    assert alerts(np.where(np.arange(160) == 120, odd, usual)) == [120]


def test_a_series_that_crosses_zero_alerts():
    assert alerts(np.random.default_rng(3).normal(5, 10, 160) - 90 * (np.arange(160) == 120)) == [120]


def test_the_smallest_change_worth_telling_is_respected():
    assert alerts(changed((100, 0.85), (120, 0.7)), min_change=0.2) == [120]


def test_a_rise_stays_open_when_down_is_good():
    values = changed((np.s_[120:130], 1.5))
    assert (alerts(values), alerts(values, good="down")) == ([120, 121, 122, 123], list(range(120, 130)))


def test_a_plain_threshold_needs_no_history_and_holds_one_incident_while_it_is_passed():
    table = detect(rows([12, 9, 11] + [8] * 30), alert_below=10)
    assert table["alert"].tolist() == [False, True, False] + [True] * 30
    assert table["incident"].nunique() == 2


def test_a_higher_sensitivity_alerts_more():
    values = quiet(days=700)
    assert len(alerts(values, sensitivity=0.1)) < len(alerts(values, sensitivity=30))


def test_an_hourly_outage_is_one_incident_through_a_brief_lull():
    hours = pd.date_range(FIRST_DAY, periods=24 * 35, freq="h")
    values = np.random.default_rng(3).poisson(1000 + 800 * np.sin(np.arange(len(hours)) * np.pi / 12)).astype(float)
    values[np.r_[700:710, 711:740]] *= 0.4
    table = detect(pd.DataFrame({"date": hours, "value": values}), sensitivity=0.2)
    assert (table.index[table["alert"]][[0, -1]].tolist(), table["incident"].nunique()) == ([700, 739], 1)


def test_the_hour_that_the_clocks_repeat_is_no_spike():
    hours = pd.date_range("2026-10-05", "2026-11-05", freq="h", tz="UTC")
    table = pd.DataFrame({"date": hours, "value": np.random.default_rng(3).poisson(1000, len(hours))})
    assessed = detect(table, timezone="America/New_York", sensitivity=0.2).set_index("date")
    assert pd.isna(assessed.loc["2026-11-01 01:00", "value"])
    assert not assessed["alert"].any()


@given(st.integers(0, 10_000), st.integers(30, 159))
def test_no_assessment_changes_when_later_rows_are_added(seed, cut):
    random = np.random.default_rng(seed)
    values = quiet(seed=seed) * np.repeat(random.choice([1, 1, 1, 1, 0.5, 2, 0], 40), 4)
    pd.testing.assert_frame_equal(detect(rows(values[:cut])), detect(rows(values))[:cut], rtol=1e-4)


def test_quiet_segments_keep_to_the_false_alarm_rate():
    found = [count_false_alarms(seed, side=10, sensitivity=2) for seed in range(6)]
    assert sum(found) <= poisson_bound(2 * len(found))
