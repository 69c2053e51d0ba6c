import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from daybreak import api
from daybreak.config.sources import Limits
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.warehouse.files import Spelling, parts
from tests.support.projects import daybreak, write_project
from tests.support.sales import expected_on, stores, weekly_series

BANDS = ["forecast", "lo_80", "hi_80", "lo_95", "hi_95"]


def table_of(*arguments):
    result = daybreak("forecast", *arguments, "--format", "csv")
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out), parse_dates=["date"])


@pytest.fixture
def file(tmp_path):
    stores().to_csv(tmp_path / "sales.csv", index=False)
    return tmp_path / "sales.csv"


def test_each_series_starts_the_day_after_its_own_last_value(tmp_path):
    early, blank_tail = weekly_series(end="2026-05-01", series="early"), weekly_series(series="late")
    blank_tail.loc[138:, "value"] = np.nan
    pd.concat([early, blank_tail]).to_parquet(tmp_path / "input.parquet")
    table = table_of(tmp_path / "input.parquet", "--by", "series", "--horizon", 3, "--country", "US")
    assert list(table) == ["series", "date", *BANDS, "model"]
    assert table.groupby("series")["date"].min().astype(str).tolist() == ["2026-05-02", "2026-06-27"]
    assert table["forecast"].to_numpy() == pytest.approx(expected_on(table["date"]), abs=5)


def test_a_wide_file_a_long_file_and_a_dataframe_agree(file, tmp_path):
    stores().pivot(index="date", columns="store", values="value").to_excel(tmp_path / "wide.xlsx")
    expected = api.forecast(stores(), by="store")[BANDS].to_numpy()
    assert table_of(file, "--by", "store")[BANDS].to_numpy() == pytest.approx(expected)
    assert table_of(tmp_path / "wide.xlsx")[BANDS].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_large_file_read_in_parts_gives_the_same_forecasts(tmp_path, monkeypatch, suffix):
    rows = stores(9).sample(frac=1, random_state=0).replace({"s4": None})
    getattr(rows, f"to_{suffix}")(tmp_path / f"big.{suffix}", index=False)
    whole = api.forecast(rows, by="store")
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    assert parts.is_large(tmp_path / f"big.{suffix}", ["store"], Spelling(), Limits())
    pd.testing.assert_frame_equal(api.forecast(tmp_path / f"big.{suffix}", by="store"), whole, check_dtype=False)


def test_rows_after_as_of_change_nothing():
    rows = weekly_series()
    pd.testing.assert_frame_equal(api.forecast(rows, as_of="2026-06-14"), api.forecast(rows[:-14]))


@pytest.mark.parametrize("options", [{}, {"sum_over": "month"}, {"model": "ridge"}])
def test_segments_add_up_to_their_total(options):
    rows = pd.concat([stores().assign(item="a"), stores().assign(item="b", value=lambda rows: rows["value"] ** 0.5)])
    table = api.forecast(rows, by=["store", "item"], total=True, **options)
    sums = table.groupby([table["store"] == "(total)", "date"])["forecast"].sum()
    assert len(table) == 7 * len(sums[True])
    assert sums[False].to_numpy() == pytest.approx(sums[True].to_numpy())


def test_a_total_adds_rows_that_another_column_tells_apart_but_refuses_repeats():
    assert api.forecast(stores(), total=True)["forecast"].mean() == pytest.approx(600, abs=5)
    with pytest.raises(InputError, match="duplicate dates"):
        api.forecast(pd.concat([stores(), stores()[:1]]), total=True)


def test_a_months_total_is_its_actuals_plus_the_rest_with_a_band_of_its_own():
    rows = weekly_series(end="2026-06-10")
    days, (month,) = api.forecast(rows, horizon=20), api.forecast(rows, horizon=1, sum_over="month").itertuples()
    assert (f"{month.last_date:%d %B}", month.so_far) == ("30 June", pytest.approx(rows["value"][-10:].sum()))
    assert month.forecast == pytest.approx(month.so_far + days["forecast"].sum())
    assert 0 < month.hi_95 - month.lo_95 < (days["hi_95"] - days["lo_95"]).sum()


@pytest.mark.parametrize(
    ("frequency", "following"),
    [("h", "2026-06-01 01:00"), ("W-WED", "2026-06-03"), ("MS", "2026-07-01"), ("ME", "2026-06-01")],
)
def test_the_grain_is_taken_from_the_dates(frequency, following):
    dates = pd.date_range(end="2026-06-01", periods=60, freq=frequency)
    ahead = api.forecast(pd.Series(np.full(60, 5.0), dates))
    assert (ahead["date"][0], ahead["forecast"][0]) == (pd.Timestamp(following), pytest.approx(5))


def test_a_roll_up_leaves_out_periods_that_a_series_covers_in_part():
    rows = pd.concat([weekly_series(days, end="2026-06-24", store=str(days)) for days in (70, 33)])
    ahead = api.forecast(rows.assign(value=10), by="store", grain="week", horizon=1)
    assert ahead["date"].astype(str).tolist() == ["2026-06-22"] * 2
    assert ahead["lo_95"].tolist() == pytest.approx([70, 70], abs=20)
    assert ahead["forecast"].tolist() == pytest.approx([70, 70])


def test_a_series_with_no_complete_period_holds_back_no_other():
    rows = pd.concat([stores(1, 200), weekly_series(5, end="2026-03-10", store="new")])
    table = api.forecast(rows, by="store", grain="month", horizon=1)
    assert table.set_index("store")["forecast"].isna().to_dict() == {"s0": False, "new": True}


def test_a_last_hour_with_only_some_of_its_readings_is_left_out():
    ahead = api.forecast(pd.Series(1, pd.date_range("2026-01-01 00:30", "2026-01-04 09:15", freq="15min")))
    assert (ahead["date"][0].hour, ahead["forecast"][0]) == (9, pytest.approx(4))


@pytest.mark.parametrize("stray", ["2062-06-29", "1970-01-01"])
def test_a_stray_date_is_refused(stray):
    with pytest.raises(InputError, match=f"stray date: {stray}"):
        api.forecast(pd.concat([weekly_series(), weekly_series(1, end=stray)]))


def test_hours_are_cut_into_days_in_the_zone_asked_for():
    rows = pd.DataFrame({"date": pd.date_range("2026-01-01", "2026-01-20 14:00", freq="h", tz="UTC"), "value": 1})
    starts = [api.forecast(rows, grain="day", timezone=zone)["date"][0].day for zone in ("UTC", "Asia/Tokyo")]
    assert starts == [20, 21]


def test_a_ratio_is_forecast_as_a_rate():
    rows = weekly_series().assign(visits=1000)
    assert api.forecast(rows, per="visits")["forecast"].mean() == pytest.approx(0.2, abs=0.005)


def test_a_short_series_is_blank_and_only_short_series_are_an_error(caplog):
    table = api.forecast(pd.concat([stores(1), weekly_series(2, store="new")]), by="store")
    assert table.groupby("store")["forecast"].count().to_dict() == {"new": 0, "s0": 14}
    assert "too little history: 1 series" in caplog.text
    with pytest.raises(TooLittleHistory):
        api.forecast(weekly_series(2))


def test_a_dimension_named_model_is_kept():
    table = api.forecast(stores().rename(columns={"store": "model"}), by="model", horizon=1)
    assert table["model"].tolist() == ["s0", "s1", "s2"]


def test_two_spellings_of_a_label_are_pointed_out(caplog):
    rows = stores(1)
    rows.loc[5, "store"] = "S0"
    api.forecast(rows, by="store")
    assert "both 'S0' and 's0'" in caplog.text


def test_a_configured_metric_uses_its_own_model_and_segments(file):
    project = write_project(
        file.parent, '[metrics.sales]\nfile = "sales.csv"\nby = ["store"]\nmodel = "seasonal-naive"'
    )
    options = ("--config", project.config.file, "--as-of", "2026-06-28", "--horizon", 7)
    last_week = stores().groupby("date")["value"].sum()[-7:]
    assert table_of("sales", *options)["forecast"].tolist() == pytest.approx(last_week.tolist())
    assert table_of("sales", *options, "--by", "store")["store"].unique().tolist() == ["s0", "s1", "s2"]
    assert "Did you mean 'sales'" in daybreak("forecast", "sale", *options).err


def test_the_plot_shows_each_series(file, tmp_path):
    table_of(file, "--by", "store", "--plot", tmp_path / "chart.svg")
    words = " ".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert all(f"Sales, s{number}" in words for number in range(3))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "rows that differ in store. Name the columns that tell series apart with --by"),
        ("--by stor", "Did you mean 'store'"),
        ("--by store --horizon 5000", "limits.max_horizon"),
        ("--by store --country XX", "--country: no public holidays"),
        ("--by store --as-of 2020-01-01", "no rows up to 2020-01-01"),
        ("--by store --grain hour", "cannot be shown by the hour"),
        ("--by store --kind distinct --grain week", "does not add up"),
        ("--by store --kind level --sum-over week", "daily values that add up"),
        ("--by store --plot chart.gif", ".png"),
        ("--by store --coefficients", "needs --model"),
    ],
)
def test_bad_usage_prints_its_cause_and_no_data(file, options, cause):
    result = daybreak("forecast", file, *options.split())
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


def test_a_weekday_that_never_has_a_row_adds_nothing_to_a_months_total():
    days = pd.bdate_range(end="2026-06-10", periods=200)
    rows = pd.DataFrame({"date": days, "value": np.random.default_rng(0).normal(1000, 20, len(days))})
    (month,) = api.forecast(rows, horizon=1, sum_over="month").itertuples()
    assert month.forecast == pytest.approx(22 * 1000, rel=0.02)  # June 2026 has 22 working days
    assert month.lo_95 < month.forecast < month.hi_95 < 24_000
