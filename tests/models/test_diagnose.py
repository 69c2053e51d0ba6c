import numpy as np
import pandas as pd
import pytest
from markupsafe import escape

from daybreak import api
from daybreak.core.errors import InputError
from tests.support.projects import daybreak
from tests.support.sales import WEEK, stores, weekly_series

NOISE = np.random.default_rng(3).normal(size=420)


def checks(values, **options):
    return api.diagnose(pd.Series(values, pd.date_range("2025-01-01", periods=len(values))), **options).set_index(
        "check"
    )


def test_noise_is_stationary_and_leaves_no_pattern():
    found = checks(NOISE)
    assert (found["p_value"].dropna() < 0.05).to_dict() == {
        "ADF": True,
        "KPSS": False,
        "Phillips-Perron": True,
        "Ljung-Box": False,
    }
    assert found["statistic"][["Differences", "Seasonal differences"]].tolist() == [0, 0]
    assert "no power transform" in found["meaning"]["Box-Cox lambda"]


def test_a_random_walk_needs_one_difference():
    found = checks(NOISE.cumsum())
    assert found["statistic"]["Differences"] == 1
    assert "cannot be ruled out" in found["meaning"]["ADF"]
    assert "drifts" in found["meaning"]["KPSS"]


def test_growth_with_proportional_swings_is_multiplicative(tmp_path):
    found = checks(np.exp(np.arange(420) / 150 + np.tile(WEEK, 60) / 100 + NOISE / 50), out=tmp_path / "page.html")
    assert found["statistic"][["Box-Cox lambda", "Seasonal differences"]].tolist() == pytest.approx([0, 1], abs=0.1)
    assert "trend × season × remainder" in (tmp_path / "page.html").read_text()


def test_the_page_explains_each_check_and_keeps_names_as_text(tmp_path):
    rows = weekly_series().drop(50).rename(columns={"value": "<b>x</b>"})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    result = daybreak("diagnose", tmp_path / "rows.csv", "--value", "<b>x</b>", "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for meaning in api.diagnose(rows, value="<b>x</b>")["meaning"]:
        assert meaning in result.out
        assert escape(meaning) in page
    assert all(words in page for words in ("(ACF)", "(PACF)", "Rolling deviation", "trend + season", "interpolated"))
    assert "<b>x" not in page


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (weekly_series(20), "needs 30 days"),
        (weekly_series().assign(value=3), "constant"),
        (stores().pivot(index="date", columns="store", values="value"), "Choose one with --value"),
    ],
)
def test_what_cannot_be_diagnosed_says_why(rows, cause):
    with pytest.raises(InputError, match=cause):
        api.diagnose(rows)
