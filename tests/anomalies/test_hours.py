"""Hourly series with five weeks of history, and which incidents are severe."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.false_alarms import hourly_false_alarms, poisson_bound
from daybreak.analyses.detect import Rules, detect, detections
from daybreak.analyses.inputs import open_input
from tests.support.watching import FIRST_DAY, quiet, rows

HOURS = pd.date_range(FIRST_DAY, periods=168 * 5, freq="h")
TEN_AM = 168 * 4 + 34
SHAPE = np.exp(np.sin((HOURS.hour.to_numpy() - 8) * np.pi / 12))


def counts(mean, left=1.0, hours=0, shape=SHAPE, seed=0):
    means = mean * shape / shape.mean()
    means[TEN_AM : TEN_AM + hours] *= left
    return np.random.default_rng(seed).poisson(means).astype(float)


def judged(values, **options):
    return detect(pd.DataFrame({"date": HOURS, "value": values}), **{"sensitivity": 0.5} | options)


@pytest.mark.parametrize(
    ("mean", "left", "within"), [(1000, 0.1, 1), (30, 0.1, 1), (1000, 0.7, 1), (30, 0.5, 6), (4, 0, 4), (1.5, 0, 12)]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_series_is_judged_over_as_many_hours_as_it_needs_and_has_one_incident(mean, left, within, seed):
    table = judged(counts(mean, left, hours=36, seed=seed))
    assert TEN_AM <= table.index[table["alert"]][0] < TEN_AM + within
    assert table["incident"].nunique() == 1
    assert pd.notna(table["incident"][TEN_AM + 30]) and pd.isna(table["incident"][TEN_AM + 72])


@pytest.mark.parametrize("closed", [0, np.nan])
def test_closed_hours_raise_nothing_and_an_outage_at_opening_time_does(closed):
    is_open = (HOURS.hour >= 10) & (HOURS.hour < 18) & (HOURS.day_of_week < 5)
    assert not judged(np.where(is_open, counts(200), closed))["alert"].any()
    assert judged(np.where(is_open, counts(200, 0.1, 3), closed)).query("alert")["date"].min() == HOURS[TEN_AM]


def test_empty_night_hours_raise_nothing():
    assert not judged(counts(50, shape=SHAPE**3))["alert"].any()


@pytest.mark.parametrize("first", ["2026-02-04", "2026-09-30"])
def test_a_daily_pattern_that_follows_the_clocks_raises_nothing_when_they_change(first):
    moments = pd.date_range(first, periods=len(HOURS) + 168, freq="h", tz="UTC")
    shape = np.exp(np.sin((moments.tz_convert("America/New_York").hour.to_numpy() - 8) * np.pi / 12))
    table = pd.DataFrame({"date": moments, "value": counts(2000, shape=shape)})
    assert not detect(table, timezone="America/New_York")["alert"].any()


def test_a_small_fall_alerts_in_a_very_steady_series():
    values = np.random.default_rng(0).normal(0.99, 0.002, len(HOURS))
    values[TEN_AM] = 0.9
    assert np.flatnonzero(judged(values)["alert"]).tolist() == [TEN_AM]


def test_hours_keep_to_the_false_alarm_rate():
    for count, promised in hourly_false_alarms(series=12, weeks=12, sensitivity=6).values():
        assert count <= poisson_bound(promised)


@pytest.mark.parametrize(
    ("factor", "rules", "is_severe"),
    [
        (0.4, {}, True),
        (0.7, {}, False),
        (3, {}, False),
        (3, {"good": "down"}, True),
        (1.6, {"good": "down"}, False),
        (0.55, {"alert_below": 5900}, True),
    ],
)
def test_an_incident_is_severe_if_it_passes_a_threshold_or_harmfully_halves_or_doubles(factor, rules, is_severe):
    values = quiet(days=121)
    values[120] *= factor
    (found,) = detections(open_input(rows(values)), Rules(0.2, **rules), total=False, plot=None)
    assert [incident.is_severe for incident in found.incidents] == [is_severe]
