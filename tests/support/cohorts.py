"""Simulated users with known retention."""

import numpy as np
import pandas as pd

from daybreak.core.calendar import Calendar
from daybreak.core.cohorts import AGES, Cohorts
from daybreak.growth.model import forecast_cohorts
from daybreak.growth.outlook import History
from daybreak.growth.triangle import by_day, calendar_days, dau

FIRST_DAY = pd.Timestamp("2024-01-01")
WEEK = np.array([1.05, 1.05, 1.05, 1.05, 1.0, 0.9, 0.9])


def true_curve(ages):
    return 0.4 * np.maximum(ages, 1) ** -0.5


def simulate_cohorts(days=200, *, sizes=500, qualities=1.0, day_effects=1.0, pool=20_000, seed=0):
    """Binomial counts around a power-law curve with a weekly cycle. A tenth of the first `pool` users are active."""
    random = np.random.default_rng(seed)
    sizes = random.poisson(np.broadcast_to(sizes, days))
    effects = np.resize(WEEK, days) * day_effects
    width = max(days, AGES)
    day_of = calendar_days(np.empty((days, width)))
    rates = true_curve(np.arange(width)) * np.reshape(qualities, (-1, 1)) * effects[day_of.clip(max=days - 1)]
    active = random.binomial(sizes[:, None], rates).astype(float)
    active[:, 0], active[day_of >= days] = sizes, np.nan
    old_active = by_day(active) - by_day(active[:, :AGES]) + random.binomial(pool, 0.1 * effects)
    old_sizes = pool + np.concatenate([np.zeros(AGES), sizes.cumsum()])[:days]
    return Cohorts(pd.date_range(FIRST_DAY, periods=days), sizes.astype(float), active[:, :AGES], old_active, old_sizes)


def history_of(cohorts):
    return History(cohorts, dau(cohorts), Calendar())


def outlook_of(cohorts, horizon=28):
    return forecast_cohorts(history_of(cohorts), horizon)


def simulate_log(days=130, new_users=40, seed=0):
    """A row for each user and active day. Users start on `web` or `app`, and a third of returns are on the other."""
    random = np.random.default_rng(seed)
    first = np.repeat(np.arange(days), random.poisson(new_users, days))
    ages = np.arange(days) - first[:, None]
    chance = np.where(ages > 0, true_curve(ages) * np.resize(WEEK, days), ages == 0)
    user, day = np.nonzero(random.random(ages.shape) < chance)
    switches = (random.random(len(user)) < 1 / 3) & (day > first[user])
    return pd.DataFrame(
        {
            "user_id": user,
            "ts": FIRST_DAY + pd.to_timedelta(day, unit="D") + pd.Timedelta(hours=12),
            "platform": np.where((user % 4 == 0) != switches, "web", "app"),
        }
    )


def aggregate(log, oldest_age=AGES - 1):
    """The three tables as an analyst's queries would make them, with no row where nobody returned."""
    visits = log.assign(date=log["ts"].dt.normalize()).drop_duplicates(["user_id", "date"])
    visits["cohort"] = visits.groupby("user_id")["date"].transform("min")
    visits["age"] = (visits["date"] - visits["cohort"]).dt.days
    sizes = visits.query("age == 0").groupby("date").size()
    counts = visits.query("0 < age <= @oldest_age").groupby(["cohort", "age"]).size()
    pool = sizes.asfreq("D", fill_value=0).cumsum().shift(oldest_age + 1).dropna()
    old = visits.query("age > @oldest_age").groupby("date").size().reindex(pool.index, fill_value=0)
    tables = {
        "new_users": sizes.reset_index(name="new_users"),
        "retention": counts.div(sizes.rename_axis("cohort"), level="cohort").reset_index(name="rate"),
    }
    return tables | ({"old_users": pd.DataFrame({"rate": old / pool, "size": pool}).reset_index()} if len(pool) else {})
