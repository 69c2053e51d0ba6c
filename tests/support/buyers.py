"""A simulated marketplace, in which young buyers and those of the first merchants come back more."""

import numpy as np
import pandas as pd

START, DAYS = pd.Timestamp("2025-01-01"), 200


def simulate_market(users=1500, seed=0, loyal_share=0.3):
    """The log, and a table of most of its users."""
    rng = np.random.default_rng(seed)
    ages = rng.choice(np.array(["young", "old", None], dtype=object), users)
    pairs = pd.DataFrame({"user_id": np.arange(users).repeat(2), "merchant": rng.integers(0, 6, 2 * users)})
    pairs["day"] = rng.integers(0, DAYS, len(pairs))
    appeal = np.where(ages[pairs["user_id"]] == "young", 1.8, 0.6) * np.where(pairs["merchant"] < 2, 1.6, 0.7)
    returns = pairs.loc[
        pairs.index.repeat(rng.poisson(4, len(pairs)) * (rng.random(len(pairs)) < loyal_share * appeal))
    ]
    buys = pd.concat([pairs, returns.assign(day=returns["day"] + rng.integers(1, 120, len(returns)))])
    looks = buys.sample(frac=0.7, random_state=seed)
    looks = looks.assign(day=looks["day"] - rng.integers(0, 3, len(looks)))
    looks["action"] = rng.choice(["click", "cart", "favourite"], len(looks))
    log = pd.concat([buys.assign(action="buy"), looks]).query(f"0 <= day < {DAYS}").reset_index(drop=True)
    item = rng.integers(0, 40, len(log))
    log = log.assign(
        ts=START + pd.to_timedelta(log.pop("day") * 86400 + rng.integers(0, 86400, len(log)), unit="s"),
        merchant="m" + log["merchant"].astype(str),
        item=item,
        category=item // 8,
        brand=item % 3,
        amount=np.where(log["action"] == "buy", 5.0 + item, np.nan),
        country=np.where(log["user_id"] % 3, "US", "DE"),
    )
    return log, pd.DataFrame({"user_id": range(users), "age_band": ages})[: users - 20]


def day(number):
    return (START + pd.Timedelta(days=number)).date()


def came_back(log, scores, as_of, window):
    after = (log["ts"].dt.normalize() - pd.Timestamp(as_of)).dt.days.between(1, window)
    keys = ["user_id", "merchant"]
    return pd.MultiIndex.from_frame(scores[keys]).isin(
        pd.MultiIndex.from_frame(log[after & (log["action"] == "buy")][keys])
    )
