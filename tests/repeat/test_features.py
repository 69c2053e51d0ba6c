import numpy as np
import pandas as pd
import pytest

from daybreak.analyses.repeat.log import open_buyer_log
from daybreak.config.repeat import RepeatSettings
from daybreak.config.settings import Settings
from daybreak.repeat.task import Task
from daybreak.warehouse.zones import day_number
from tests.support.buyers import DAYS, day, simulate_market

TASK = Task(window_days=45, new_days=30)
CUT = day_number(day(120))
LOG, USERS = simulate_market(users=150)


def features(log=LOG, cuts=(CUT,), source=None, settings=None):
    """With the whole log in reach, so that it is the SQL that keeps later rows out."""
    frames = (None, None) if source else (log, USERS)
    source = source or RepeatSettings(file="log", by=["country"], users={"file": "users", "by": ["age_band"]})
    with open_buyer_log(source, settings or Settings(), day(DAYS), *frames) as opened:
        return opened.features(TASK, cuts)


@pytest.mark.parametrize("dropped", [[], ["merchant", "item", "action"]])
def test_rows_after_the_cut_off_change_no_feature(dropped, monkeypatch):
    # Small limits, so that the choice of samples is tested too.
    monkeypatch.setattr("daybreak.repeat.tuning.TRAINING_BUYERS", 25)
    monkeypatch.setattr("daybreak.repeat.tuning.PANEL_USERS", 60)
    cut_off, other = pd.Timestamp(day(120)), simulate_market(users=300, seed=1)[0]
    past = LOG[LOG["ts"] < cut_off]
    futures = [LOG[:0], LOG[LOG["ts"] >= cut_off], other[other["ts"] >= cut_off], past.assign(ts=cut_off)]
    found = [features(pd.concat([past, future]).drop(columns=dropped), (CUT, CUT + 30)) for future in futures]
    alone, *others = (rows[rows["cut"] == CUT] for rows in found)
    assert len(alone) >= 15
    assert alone["wait"].isna().all()
    for rows in others:
        assert rows["wait"].notna().any()
        pd.testing.assert_frame_equal(rows.drop(columns="wait"), alone.drop(columns="wait"))


def test_features_equal_a_count_in_pandas():
    log = LOG.assign(ago=(pd.Timestamp(day(120)) - LOG["ts"].dt.normalize()).dt.days)
    past = log[log["ago"] > 0]
    buys = past[past["action"] == "buy"]
    firsts = buys.groupby(["user_id", "merchant"])["ago"].agg(["max", "nunique"])
    found = features().set_index(["user_id", "merchant"])
    assert found.index.tolist() == firsts.index[firsts["max"] <= 30].tolist()
    ages = USERS.set_index("user_id")["age_band"].reindex(range(150)).fillna("")
    for (user, merchant), row in found.iterrows():
        own, sold = past[past["user_id"] == user], past[past["merchant"] == merchant]
        pair, customers = own[own["merchant"] == merchant], firsts.xs(merchant, level="merchant")
        later = log.query("user_id == @user and merchant == @merchant and action == 'buy' and ago <= 0")
        expected = {
            "buyer_buys": (pair["action"] == "buy").sum(),
            "buyer_carts": (pair["action"] == "cart").sum(),
            "buyer_items": pair["item"].nunique(),
            "buyer_span": np.ptp(pair["ago"]),
            "buyer_recency": pair["ago"].min(),
            "user_days": own["ago"].nunique(),
            "user_months": ((own["ago"] - 1) // 30).nunique(),
            "user_spend": own["amount"].sum(),
            "user_brands": own["brand"].nunique(),
            "merchant_users": sold["user_id"].nunique(),
            "merchant_repeat_rate": (customers["nunique"] > 1).sum() / (len(customers) + 5),
            "share_of_user_events": len(pair) / (len(own) + 1),
            "audience_share_0": (ages[customers.index] == ages[user]).mean(),
            "wait": -later["ago"].max(),
        }
        assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5, nan_ok=True)
        assert row["attribute_0"] == ages[user]


def test_a_refund_is_not_a_return_visit():
    rows = [(1, day(110), 20.0), (1, day(125), -20.0), (2, day(110), 20.0), (2, day(125), 20.0)]
    found = features(pd.DataFrame(rows, columns=["user_id", "ts", "amount"]).assign(country="US"))
    assert found["wait"].tolist() == pytest.approx([np.nan, 5], nan_ok=True)


def test_a_purchase_with_no_merchant_keeps_its_buyer():
    log = LOG.assign(merchant=LOG["merchant"].mask(LOG["merchant"] == "m0"))
    assert (features(log)["merchant"] == "").sum() == (features()["merchant"] == "m0").sum() > 0


def test_every_warehouse_gives_the_features_that_a_file_does(warehouse):
    hostile = "buy'; DROP TABLE people; --"
    warehouse.load("events", LOG.rename(columns={"merchant": "store"}).replace({"action": {"buy": hostile}}))
    warehouse.load("people", USERS)
    project = warehouse.project(
        f"""
        [repeat]
        table = "events"
        by = ["country"]
        columns = {{ merchant = "store" }}
        actions = {{ buy = ["{hostile}"] }}
        users = {{ table = "people", by = ["age_band"] }}
        """
    )
    cuts = (CUT - 20, CUT)
    found = features(cuts=cuts, source=project.settings.repeat, settings=project.settings)
    pd.testing.assert_frame_equal(found.fillna(0), features(cuts=cuts).fillna(0), check_dtype=False, atol=1e-4)
