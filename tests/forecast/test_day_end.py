"""The rest of a day, from paths whose errors are known."""

import numpy as np
import pytest

from daybreak.forecast.day_end import LEADS, rest_of_day

HOURS = 24 * 300
PATHS = np.full((HOURS, LEADS), 100.0)


def test_the_band_holds_four_days_in_five_when_a_whole_day_errs_together():
    random = np.random.default_rng(0)
    values = random.normal(100, 8, HOURS // 24).repeat(24) + random.normal(0, 10, HOURS)
    inside = []
    for now in range(24 * 20 + 9, HOURS, 24):
        rest = rest_of_day(values, PATHS, now, 15)
        inside.append(rest.lo_80 <= values[now : now + 15].sum() <= rest.hi_80)
    assert np.mean(inside) == pytest.approx(0.8, abs=0.04)


def test_an_incident_goes_on_at_the_size_of_its_gap_or_else_of_the_whole_series_move():
    now = 24 * 30 + 12
    values = np.where(np.arange(HOURS) >= now - 4, 50.0, 100.0)
    assert rest_of_day(values, PATHS, now, 12).expected == 1200
    assert rest_of_day(values, PATHS, now, 12, hours_moved=4).expected == pytest.approx(600, rel=0.03)
    assert rest_of_day(values, PATHS, now, 12, hours_moved=4, gap=-100).expected == pytest.approx(900, rel=0.03)


def test_under_a_week_of_days_gives_no_band():
    assert np.isnan(rest_of_day(np.full(HOURS, 100.0), PATHS, 24 * 5 + 9, 15).expected)
