import json

import numpy as np
import pandas as pd
import pytest

from daybreak import api
from daybreak.core.errors import InputError, TooLittleHistory
from tests.support.projects import daybreak
from tests.support.sales import stores, weekly_series


def test_the_figures_equal_a_count_from_forecasts_made_at_each_origin():
    rows = weekly_series().drop(135)
    made = pd.concat(api.forecast(rows, model="ridge", horizon=7, as_of=day) for day in ("2026-06-14", "2026-06-21"))
    both = made.merge(rows).assign(
        naive=lambda t: rows.set_index("date")["value"][t["date"] - pd.Timedelta(days=7)].array
    )
    errors = (both["forecast"] - both["value"]).abs()
    board = api.backtest(rows, models=["ridge"], horizon=7, folds=2).iloc[0]
    assert board["mae":"coverage_95"].tolist() == pytest.approx(
        [
            errors.mean(),
            100 * (errors / both["value"]).mean(),
            100 * ((errors / both["value"]) ** 2).mean() ** 0.5,
            errors.sum() / (both["naive"] - both["value"]).abs().sum(),
            both["value"].between(both["lo_80"], both["hi_80"]).mean(),
            both["value"].between(both["lo_95"], both["hi_95"]).mean(),
        ]
    )


def test_the_command_ranks_models_over_many_series(tmp_path):
    stores().to_csv(tmp_path / "sales.csv", index=False)
    models = "moving-average,seasonal-naive,sarima(0,0,0)(0,1,1,7)"
    result = daybreak("backtest", tmp_path / "sales.csv", "--by", "store", "--model", models, "--format", "json")
    board = json.loads(result.out)
    assert [row["model"] for row in board] == ["sarima(0,0,0)(0,1,1,7)", "seasonal-naive", "moving-average"]
    assert (board[1]["vs_naive"], board[1]["fits"]) == (1, 6)


def test_a_model_that_never_fitted_gets_no_score_and_progress_ends_full():
    steps = []
    board = api.backtest(weekly_series(28), models="ridge,default", progress=lambda *step: steps.append(step))
    assert board[["model", "fallbacks"]].to_numpy().tolist() == [["default", 0], ["ridge", 1]]
    assert board["mae"].isna().tolist() == [False, True]
    assert steps == [(0, 2), (1, 2), (2, 2)]


def test_a_log_is_tested_on_its_dau_with_the_cohort_model_too():
    random = np.random.default_rng(0)
    users = np.arange(2400).repeat(4)
    days = users // 40 + np.where(np.arange(len(users)) % 4, random.geometric(0.2, len(users)), 0)
    log = pd.DataFrame({"user_id": users, "ts": pd.Timestamp("2026-01-01 12:00") + pd.to_timedelta(days, "D")})
    board = api.backtest(log, models="default,cohort", horizon=7, folds=1, as_of="2026-03-01").set_index("model")
    assert board["fallbacks"].to_dict() == {"cohort": 0, "default": 0}
    assert (board["mape"] < 15).all()


def test_what_cannot_be_tested_says_why():
    with pytest.raises(TooLittleHistory, match="28 days, or a shorter --horizon"):
        api.backtest(weekly_series(27))
    with pytest.raises(InputError, match="total daily DAU"):
        api.backtest(weekly_series(), models="cohort-ets")
