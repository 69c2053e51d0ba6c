"""Drivers in files and DataFrames. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from daybreak import api
from daybreak.core.errors import InputError
from tests.support.spend import signups


def ahead_of(rows, days=14, **options):
    return api.forecast(rows.assign(value=rows["value"][:-days]), horizon=days, **options)


def error(ahead, rows):
    return np.abs(ahead["forecast"].to_numpy() / rows["truth"].to_numpy()[-len(ahead) :] - 1).mean()


@pytest.mark.parametrize("carry_over", [0, 0.6])
def test_planned_spend_is_followed_with_its_carry_over(carry_over):
    rows = signups(carry_over=carry_over)
    ahead = ahead_of(rows, drivers="spend")
    assert error(ahead, rows) < 0.025 < 0.06 < error(ahead_of(rows), rows)
    assert set(ahead["drivers"]) == {"spend: plan"}


def test_a_useless_driver_costs_no_accuracy():
    """Each grows and has a weekly rhythm, like the value."""
    rows = pd.concat(signups(seed=seed, effect=0).assign(shop=seed) for seed in range(30))
    rows["spend"] *= np.exp(rows.index / 300) * np.where(rows["date"].dt.day_of_week < 5, 1, 0.5)
    rows["value"] = rows["value"].where(rows.index < rows.index.max() - 13)
    truth = rows[rows["value"].isna()].astype({"shop": str}).set_index(["shop", "date"])["truth"]
    with_it, without = (
        (api.forecast(rows, by="shop", **options).set_index(["shop", "date"])["forecast"] / truth - 1).abs().mean()
        for options in ({"drivers": "spend"}, {})
    )
    assert with_it < 1.03 * without


def test_past_its_plan_a_driver_is_forecast_and_the_band_is_wider(caplog):
    rows = signups()
    planned = ahead_of(rows, drivers="spend")
    partly = ahead_of(rows.assign(spend=rows["spend"][:-7]), drivers="spend")
    assert partly["drivers"].tolist() == ["spend: plan"] * 7 + ["spend: forecast"] * 7
    assert_allclose(partly["forecast"][:7], planned["forecast"][:7])
    assert ((partly["hi_80"] / partly["lo_80"]) > 1.1 * planned["hi_80"] / planned["lo_80"])[7:].all()
    assert "as planned, and else forecast" in caplog.text and "no experiment" in caplog.text


def test_each_series_of_a_file_has_its_own_driver_and_last_date():
    first, second = signups(seed=1), signups(seed=2, days=380)
    both = pd.concat(rows.assign(value=rows["value"][:-14], shop=name) for name, rows in (("a", first), ("b", second)))
    ahead = api.forecast(both, by="shop", drivers="spend")
    assert_allclose(ahead["forecast"][ahead["shop"] == "b"], ahead_of(second, drivers="spend")["forecast"], rtol=0.01)
    assert error(ahead[ahead["shop"] == "a"], first) < 0.025


def test_a_driver_is_rolled_up_with_its_metric():
    rows = signups(days=728)
    ahead = api.forecast(rows.assign(value=rows["value"][:-28]), drivers="spend", grain="week", horizon=4)
    assert_allclose(ahead["forecast"], rows["truth"].to_numpy()[-28:].reshape(4, 7).sum(axis=1), rtol=0.04)


def test_a_what_if_changes_the_plan_and_keeps_the_baseline():
    rows = signups()
    halved = ahead_of(rows, drivers="spend", what_if={"spend": "-50%"}, sum_over="horizon").iloc[0]
    lost = 0.3 * rows["spend"][-14:] / 2 * rows["weekday"][-14:]
    assert halved["baseline"] == pytest.approx(rows["truth"][-14:].sum(), rel=0.03)
    assert halved["baseline"] - halved["forecast"] == pytest.approx(lost.sum(), rel=0.2)


def test_later_rows_change_no_earlier_expected_value():
    rows = signups()
    whole, part = (api.detect(table, drivers="spend") for table in (rows, rows[:200]))
    assert_allclose(part["expected"], whole["expected"][:200])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drivers": "spnd"}, "spnd"),
        ({"drivers": "value"}, "already the date, value"),
        ({"drivers": "spend", "what_if": {"price": "+5%"}}, "no driver 'price'"),
        ({"drivers": "spend", "what_if": {"spend": "less"}}, "-20%"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        ahead_of(signups(), **options)
