"""Rows into panels, and panels into longer periods and single segments."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.rollup import narrow, roll_up
from daybreak.core.segment import OTHER, Segment
from daybreak.warehouse.rows import localize
from daybreak.warehouse.tidy import independent, observe
from daybreak.warehouse.zones import Zones, seconds_of

BY_SHOP = Metric("sales", dimensions=("shop",))
nan = np.nan


def shops(**series):
    """Rows from 1 May. None leaves the row out, and NaN leaves its value empty."""
    rows = [
        (pd.Timestamp(2024, 5, day), shop, value)
        for shop, values in series.items()
        for day, value in enumerate(values, 1)
        if value is not None
    ]
    return pd.DataFrame(rows, columns=["date", "shop", "value"])


@given(st.integers(0, 1000))
def test_every_segment_and_week_of_a_ratio_equals_pandas(seed):
    random = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [pd.date_range("2024-04-01", periods=21), *[["x", "y"]] * 4], names=["date", *"abcd"]
    )
    rows = pd.DataFrame({"value": random.normal(size=len(index)), "per": 1 + random.random(len(index))}, index)
    rows = rows.sample(frac=0.9, random_state=seed).reset_index()
    segment = Segment.of(dict.fromkeys(random.choice(list("abcd"), random.integers(5), replace=False).tolist(), "x"))

    observed = observe(rows, Metric("rate", kind="ratio", dimensions=tuple("dcba")))

    inside = rows[(rows[list(segment.dimensions)] == "x").all(axis=1)]
    sums = inside.groupby(pd.Grouper(key="date", freq="W"))[["value", "per"]].sum()
    assert len(observed.segments.segments) == 4 * 2 + 6 * 4
    assert_allclose(roll_up(narrow(observed, segment), "week").total.values[0], sums["value"] / sums["per"])


def test_an_empty_value_is_missing_once_its_segment_has_begun():
    observed = observe(shops(a=[1, 1, 1, nan], b=[nan, 2, nan, nan]), BY_SHOP)

    assert_array_equal(observed.leaves.values, [[1, 1, 1], [0, 2, nan]])
    assert_array_equal(observed.total.values, [[1, 3, nan]])


def test_a_level_adds_across_segments_and_a_week_takes_its_last_value():
    observed = observe(shops(a=[5, 6, 7, 8], b=[None, 1, None, 2]), Metric("stock", kind="level", dimensions=("shop",)))

    assert_array_equal(observed.total.values, [[5, 7, nan, 10]])
    assert_array_equal(observed.segments.values, [[5, 6, 7, 8], [nan, 1, nan, 2]])
    week = observe(shops(a=[5, 6, 7, 8, 9, 9, 8], b=[1, 1, 1, 1, 1, 1, 2]), observed.metric)
    assert roll_up(week, "week", week_start=2).total.values.tolist() == [[10]]


def test_events_add_up_into_days_and_a_level_takes_its_last_reading():
    times = pd.to_datetime(["2024-05-01 18:00", "2024-05-01 09:00", "2024-05-01 09:00", "2024-05-03 12:00"])
    rows = pd.DataFrame({"date": times, "value": [1, 2, 2, 4]})

    assert_array_equal(observe(rows, Metric("sales")).total.values, [[5, 0, 4]])
    assert_array_equal(observe(rows, Metric("stock", kind="level")).total.values, [[1, nan, 4]])


def test_duplicate_dates_are_refused_unless_they_are_meant():
    rows = pd.concat([shops(a=[1, 1], b=[2, 2]), shops(b=[None, 3])])

    with pytest.raises(InputError, match="2024-05-02 comes more than once for shop=b"):
        observe(rows, BY_SHOP)
    assert_array_equal(observe(rows, BY_SHOP, add_duplicates=True).total.values, [[3, 6]])


def test_the_smallest_values_fold_and_null_stays_apart():
    rows = shops(a=[1], b=[-9], c=[2], d=[8], e=[1]).replace({"shop": {"e": None}})

    observed = observe(rows, BY_SHOP, limits=Limits(max_values=2))

    assert dict(zip(map(str, observed.leaves.segments), observed.leaves.values[:, 0], strict=True)) == {
        f"shop={OTHER}": 3,
        "shop=b": -9,
        "shop=d": 8,
        "shop=(null)": 1,
    }


def test_independent_series_are_missing_where_they_have_no_row():
    panel = independent(shops(b=[None, 2, None], a=[1, None, 3]), BY_SHOP)

    assert_array_equal(panel.values, [[1, nan, 3], [nan, 2, nan]])


def test_a_week_with_a_closed_day_has_its_sum():
    days = pd.date_range("2024-04-01", "2024-05-13")
    rows = pd.DataFrame({"date": days[(days.day_of_week != 6) & (days != "2024-05-08")], "value": 1})

    observed = observe(rows, Metric("sales"), end=datetime(2024, 5, 13))

    assert roll_up(observed, "week").total.values.tolist() == [[6, 6, 6, 6, 6, 5]]


@pytest.mark.parametrize("per_hour", [1, 4])
def test_hours_roll_up_to_local_days_of_23_and_25_hours(per_hour):
    times = pd.date_range("2024-03-09 05:00", "2024-11-05 08:00", freq=f"{60 // per_hour}min")
    rows = localize(pd.DataFrame({"date": times, "value": 1 / per_hour}), Zones("America/New_York"), "hour")

    observed = observe(rows, Metric("rides", grain="hour"))

    days = roll_up(observed, "day").total.series()
    assert days[days != 24].to_dict() == {pd.Timestamp("2024-03-10"): 23, pd.Timestamp("2024-11-03"): 25}
    assert days.index[-1] == pd.Timestamp("2024-11-04")
    assert np.isnan(observed.total.series()["2024-03-10 02:00"])


def test_hourly_totals_give_only_whole_days():
    hours = pd.date_range("2024-05-01", "2024-05-09 13:00", freq="h")
    rows = pd.DataFrame({"date": hours[hours.day != 2], "value": 1})

    assert_array_equal(observe(rows, Metric("sales")).total.values, [[24, nan, *[24] * 6]])


def test_in_a_log_the_hour_that_clocks_skip_is_missing():
    times = pd.to_datetime(["2024-03-10 05:07", "2024-03-10 05:21", "2024-03-10 07:44"])
    rows = localize(pd.DataFrame({"date": times, "value": 1}), Zones("America/New_York"), "hour")

    assert_array_equal(observe(rows, Metric("taps", grain="hour")).total.values, [[2, 0, nan, 1]])


def test_narrowing_to_an_unknown_segment_offers_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'shop=paris'"):
        narrow(observe(shops(paris=[1], rome=[1]), BY_SHOP), Segment.of({"shop": "Paris"}))


@pytest.mark.parametrize(
    ("source", "local"),
    [("UTC", "America/Sao_Paulo"), ("Europe/London", "Europe/Berlin"), ("America/St_Johns", "Pacific/Apia")],
)
def test_the_shifts_given_to_warehouses_equal_pandas(source, local):
    times = pd.date_range("2010-01-01", "2013-01-01", freq="15min").tz_localize(source, True, "NaT").dropna()
    stored, expected = (moments.tz_localize(None) for moments in (times, times.tz_convert(local)))

    since, shifts = np.array(Zones(local, source).shifts(date(2009, 12, 30), date(2013, 1, 3))).T

    found = shifts[since.searchsorted(seconds_of(stored), side="right") - 1]
    assert_array_equal(found, (expected - stored).total_seconds())
