import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.statespace.sarimax import SARIMAX

from daybreak import api
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.panel import Panel
from daybreak.forecast.models import MODELS, forecast_with
from tests.support.sales import expected_on, weekly_series

LEVEL_ONLY = ("moving-average", "simple-smoothing", "double-smoothing", "arma")
INSTALLED = [name for name in MODELS if name != "chronos"]


def learnt(rows, model, **reading):
    return api.coefficients(rows, model=model, **reading).set_index("term")["coefficient"]


def daily(values):
    return pd.DataFrame({"date": pd.date_range("2025-01-01", periods=len(values)), "value": values})


@pytest.mark.parametrize("model", INSTALLED)
def test_each_model_follows_a_series_with_gaps(model):
    ahead = api.forecast(weekly_series().drop([40, 41, 100]), model=model)
    assert set(ahead["model"]) == {model}
    assert (np.diff(ahead[["lo_95", "lo_80", "forecast", "hi_80", "hi_95"]]) > 0).all()
    if model in LEVEL_ONLY:
        assert ahead["forecast"].mean() == pytest.approx(200, abs=8)
    else:
        assert ahead["forecast"].to_numpy() == pytest.approx(expected_on(ahead["date"]), abs=7)
        assert (ahead["hi_95"] - ahead["lo_95"]).between(4, 25).all()


@pytest.mark.parametrize("model", INSTALLED)
def test_a_constant_series_stays_constant(model):
    assert api.forecast(daily(np.full(45, 7.0)), model=model)["forecast"].to_numpy() == pytest.approx(7, abs=0.01)


def test_a_fallback_shows_under_its_own_name(caplog):
    rows = pd.concat([weekly_series(store="long"), weekly_series(12, store="short")])
    ahead = api.forecast(rows, by="store", model="holt-winters")
    assert dict(zip(ahead["store"], ahead["model"], strict=True)) == {"long": "holt-winters", "short": "default"}
    assert ahead["forecast"].notna().all()
    assert "holt-winters could not fit 1 series" in caplog.text


def test_counts_stay_above_zero_and_rates_below_one_but_profit_may_go_negative():
    noise = np.random.default_rng(0).normal(0, 0.01, 60)
    falling = np.linspace(0.9, 0.05, 60) + noise
    assert api.forecast(daily(falling * 100), model="linear")["lo_95"].min() == 0
    assert api.forecast(daily(1 - falling), model="linear")["hi_95"].max() == 1
    assert api.forecast(daily(falling - 0.5), model="linear")["forecast"].max() < -0.4


def test_trees_follow_a_trend_past_the_values_that_they_have_seen():
    rows = weekly_series()
    rows["value"] += 3 * np.arange(len(rows))
    ahead = api.forecast(rows, model="boosted")
    assert ahead["forecast"].to_numpy() == pytest.approx(expected_on(ahead["date"]) + 3 * np.arange(140, 154), abs=12)


def test_given_orders_are_statsmodels_own_fit():
    rows = weekly_series(70)
    own = SARIMAX(rows["value"].to_numpy(), order=(1, 0, 0), seasonal_order=(0, 1, 1, 7)).fit(disp=False)
    assert learnt(rows, "sarima(1,0,0)(0,1,1,7)")["aic"] == pytest.approx(own.aic)


def test_the_order_search_finds_a_second_order_process():
    values, shocks = np.zeros(365), np.random.default_rng(1).normal(size=365)
    for day in range(2, 365):
        values[day] = 0.5 * values[day - 1] - 0.7 * values[day - 2] + shocks[day]
    found, truth, start = (learnt(daily(values), name) for name in ("arma", "sarima(2,0,0)", "sarima(1,0,1)"))
    assert found["p"] >= 2
    assert found["aic"] <= truth["aic"] < start["aic"] - 50


@pytest.mark.parametrize("model", ["prophet-style", "ridge"])
def test_regressions_learn_holidays_and_expect_future_events(model):
    rows = weekly_series(800, end="2026-12-20")
    days = rows["date"].dt.strftime("%m-%d")
    rows["value"] += 80 * (days.str[3:] == "22") - 100 * (days == "12-25")
    events = pd.DataFrame(
        {"name": "sale", "start": pd.date_range("2024-01-01", "2026-12-01", freq="MS").shift(21, "D")}
    )
    events.loc[events.index[-1], "name"] = "Sale"
    ahead = api.forecast(rows, model=model, country="US", events=events, horizon=6).set_index("date")["forecast"]
    assert (ahead - expected_on(ahead.index)).tolist() == pytest.approx([0, 80, 0, 0, -100, 0], abs=15)
    assert learnt(rows, model, country="US", events=events)["event: sale"] > 0


def test_the_prophet_style_trend_bends_at_a_changepoint():
    steps = np.arange(300)
    values = 500 + steps - 3 * np.maximum(steps - 200, 0) + np.random.default_rng(0).normal(0, 2, 300)
    assert learnt(daily(values), "prophet-style").filter(like="slope").sum() == pytest.approx(-2, abs=0.3)


def test_masked_dates_teach_nothing():
    rows = weekly_series()
    outage = (rows["date"] >= pd.Timestamp(date(2026, 6, 26))).to_numpy()
    panel = Panel(pd.DatetimeIndex(rows["date"]), np.where(outage, 0, rows["value"])[None])
    ahead = forecast_with("seasonal-naive", panel, 7, Calendar(), outage)
    assert ahead.expected[0] == pytest.approx(expected_on(ahead.dates), abs=7)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("holtwinters", "Did you mean 'holt-winters'"),
        ("sarima(1,1)", r"like sarima\(2,1,3\)"),
        ("chronos:nowhere", "names no folder"),
        ("chronos", r"pip install '\.\[chronos\]'"),
    ],
)
def test_a_model_that_cannot_run_says_why(monkeypatch, model, cause):
    monkeypatch.setitem(sys.modules, "chronos", None)
    with pytest.raises(InputError, match=cause):
        api.forecast(weekly_series(30), model=model)


def test_chronos_follows_a_weekly_pattern():
    pytest.importorskip("chronos", reason="the chronos extra is not installed")
    ahead = api.forecast(weekly_series().drop([40, 41]), model="chronos", country="US")
    assert set(ahead["model"]) == {"chronos"}
    assert ahead["forecast"].to_numpy() == pytest.approx(expected_on(ahead["date"]), abs=4)
    assert (np.diff(ahead[["lo_95", "lo_80", "forecast", "hi_80", "hi_95"]]) > 0).all()
