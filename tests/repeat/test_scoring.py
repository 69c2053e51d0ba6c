import io
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from daybreak.api import repeat
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.repeat.card import quality
from daybreak.repeat.fitting import labelled
from daybreak.repeat.task import Task, plan_training
from tests.support.browser import chromium, html_text, layout_problems
from tests.support.buyers import came_back, day, simulate_market
from tests.support.projects import daybreak

LOG, USERS = simulate_market(users=4000)
AS_OF = day(154)
OPTIONS = {"as_of": AS_OF, "window": 45, "new_days": 30}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("repeat")


@pytest.fixture(scope="module")
def scoring(folder):
    users = USERS.rename(columns={"age_band": "<script>alert(1)</script>"})
    return repeat(LOG, users=users, card=folder / "card.html", out=folder / "scores.parquet", **OPTIONS)


def test_every_recent_first_time_buyer_is_scored(scoring, folder):
    firsts = LOG[LOG["action"] == "buy"].groupby(["user_id", "merchant"])["ts"].min().dt.date
    scores = pd.read_parquet(folder / "scores.parquet")
    assert sorted(zip(scores["user_id"], scores["merchant"], strict=True)) == list(
        firsts[firsts.between(day(125), AS_OF)].index
    )
    assert scores["probability"].between(0, 1, inclusive="neither").all()


def test_scores_rank_buyers_and_their_mean_is_the_rate_that_follows(scoring):
    actual = came_back(LOG, scoring.scores, AS_OF, 45)
    assert roc_auc_score(actual, scoring.scores["probability"]) > 0.75
    assert scoring.scores["probability"].mean() == pytest.approx(actual.mean(), abs=0.05)


def test_probabilities_stay_calibrated_when_repeaters_are_rare():
    log = simulate_market(users=5000, loyal_share=0.03)[0][["user_id", "merchant", "ts", "action"]]
    scores = repeat(log, model="adaboost", **OPTIONS).scores
    actual = came_back(log, scores, AS_OF, 45)
    assert actual.mean() < 0.08
    assert scores["probability"].mean() == pytest.approx(actual.mean(), abs=0.021)  # three standard errors
    assert np.mean((scores["probability"] - actual) ** 2) < actual.var()


def test_the_card_compares_every_learner_and_finds_what_was_planted(scoring, folder):
    card, text = scoring.card, html_text((folder / "card.html").read_text())
    assert set(card.to_frame()["model"]) == {"logistic", "tree", "forest", "adaboost", "boosting", "blend"}
    assert (card.tested_on, card.test_days) == (day(109), 45)
    assert card.one_day.buyers < card.chosen.quality.buyers
    assert "<script>alert(1)</script>" in [driver.name for driver in card.drivers[:3]]
    assert "one day only" in text
    with chromium() as browser:
        assert layout_problems(browser.new_page(), folder / "card.html") == []


def test_quality_agrees_with_scikit_learn_and_shares_ties():
    scores, labels = np.repeat([0.9, 0.2, 0.1], [4, 6, 10]), np.array([1.0, 0, 0, 0, 1, 0] + [0] * 14)
    found = quality(scores, labels)
    assert (found.auc, found.precision, found.recall) == pytest.approx((roc_auc_score(labels, scores), 0.25, 0.25))


@given(window=st.integers(1, 400), spare=st.integers(28, 900))
def test_the_tests_models_learn_nothing_from_the_days_that_they_are_tested_on(window, spare):
    plan = plan_training(Task(window, 60), 0, window + spare)
    rows = pd.DataFrame([(cut, wait) for cut in plan.cuts for wait in range(0, window, 3)], columns=["cut", "wait"])
    earlier = labelled(rows, plan.task, plan.test_cut, (plan.test_days + 1) // 2)
    assert earlier["cut"].nunique() >= 1
    assert (earlier["cut"] + earlier["wait"]).max() < plan.test_cut
    assert plan.test_cut in plan.cuts


@pytest.mark.parametrize("model", ["tree", "forest", "adaboost", "boosting"])
def test_a_saved_model_gives_the_same_scores(model, tmp_path):
    log = LOG[["user_id", "ts", "action", "country"]][LOG["user_id"] < 700]
    trained = repeat(log, model=model, by="country", save=tmp_path / "model.skops", **OPTIONS | {"new_days": 60})
    loaded = repeat(log, as_of=AS_OF, load=tmp_path / "model.skops")
    assert (loaded.model.trained_on, loaded.model.encoder.numbers) == (AS_OF, trained.model.encoder.numbers)
    pd.testing.assert_frame_equal(loaded.scores, trained.scores)
    with pytest.raises(InputError, match="trained on other columns"):
        repeat(LOG, as_of=AS_OF, load=tmp_path / "model.skops")


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_loading_a_file_runs_no_code_from_it(tmp_path):
    for content in (pickle.dumps(MakesAFolder(tmp_path / "ran")), skops.io.dumps({"members": os.mkdir}), b""):
        (tmp_path / "model.skops").write_bytes(content)
        with pytest.raises(InputError, match="is not a model that Daybreak saved"):
            repeat(LOG, load=tmp_path / "model.skops")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("log", "options", "error", "message"),
    [
        (LOG, {"window": 180}, TooLittleHistory, "covers 155 days, and a window of 180 days needs 208"),
        (LOG[LOG["user_id"] < 40], {}, TooLittleHistory, "at least 30 of each are needed"),
        (LOG.replace("buy", "checkout"), {}, InputError, "its actions are cart, checkout, click, favourite"),
        (LOG.assign(amount="free"), {}, InputError, "the amount must be a number, but one is 'free'"),
        (LOG, {"as_of": day(300)}, InputError, "ends on 2025-07-19"),
        (LOG, {"as_of": day(-9)}, InputError, "has no rows up to 2024-12-23"),
        (LOG.assign(user_id=1, merchant=1), {}, InputError, "Nobody made a first purchase in the 30 days"),
        (LOG, {"columns": {"merchant": "shop"}}, InputError, "no column 'shop'"),
        (LOG, {"window": 0}, InputError, "window_days"),
        (LOG, {"out": "scores.xlsx"}, InputError, r"\.csv or \.parquet"),
    ],
    ids=range(10),
)
def test_a_refusal_says_what_is_needed(log, options, error, message):
    with pytest.raises(error, match=message):
        repeat(log, **OPTIONS | options)


def test_the_command_prints_csv_in_which_ids_stay_as_they_were(tmp_path):
    log = LOG[["user_id", "ts", "merchant"]].assign(merchant=LOG["merchant"].str.replace("m", "00"))
    log[log["user_id"] < 600].to_csv(tmp_path / "log.csv", index=False)
    result = daybreak("repeat", tmp_path / "log.csv", "--window", 45, "--format", "csv")
    scores = pd.read_csv(io.StringIO(result.out), dtype=str)
    assert list(scores)[:3] == ["user_id", "merchant", "probability"]
    assert set(scores["merchant"]) == {f"00{number}" for number in range(6)}
    assert "up to 2025-07-19" in result.err


def test_reading_a_summary_imports_no_machine_learning():
    code = "import sys, daybreak.state.repeat; sys.exit('sklearn' in sys.modules or 'skops' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
