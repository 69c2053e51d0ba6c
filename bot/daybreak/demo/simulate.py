"""A seeded, simulated app: who was active when, and what they ordered."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats

TIMEZONE = "America/New_York"
HISTORY_DAYS = 430
CAMPAIGN_DAYS_AGO = range(31, 24, -1)
OUTAGE_DAYS = 2

_PLATFORMS = {"Android": 0.46, "iOS": 0.38, "Web": 0.16}
_COUNTRIES = {"US": 0.52, "GB": 0.16, "DE": 0.13, "BR": 0.11, "JP": 0.08}
_WEEKDAY_LIFT = np.array([1.02, 1.04, 1.03, 1.01, 0.97, 0.91, 0.96])
_HOUR_SHARES = np.array([3, 2, 1, 1, 1, 2, 4, 7, 9, 9, 9, 10, 11, 10, 9, 9, 10, 11, 12, 13, 13, 11, 8, 5]) / 180


@dataclass(frozen=True)
class App:
    events: pd.DataFrame
    orders: pd.DataFrame


def simulate(last_day: date, daily_signups: int = 300, seed: int = 7) -> App:
    """A growing app with a week's campaign a month ago, and an outage on Android in the US in its last days."""
    random = np.random.default_rng(seed)
    days = pd.date_range(end=last_day, periods=HISTORY_DAYS)
    mood = _WEEKDAY_LIFT[days.day_of_week] * np.exp(random.normal(0, 0.008, len(days)))
    users = _sign_up(random, mood, daily_signups)
    visits = _visit(random, users, mood)
    who = users.iloc[visits["user_id"]][["platform", "country"]].reset_index(drop=True)

    seconds = random.choice(24, len(visits), p=_HOUR_SHARES) * 3600 + random.integers(3600, size=len(visits))
    midnights = days.tz_localize(TIMEZONE).tz_convert("UTC").tz_localize(None)
    events = who.assign(user_id=visits["user_id"], ts=midnights[visits["day"]] + pd.to_timedelta(seconds, unit="s"))

    orders = who.assign(day=days[visits["day"]])[random.random(len(visits)) < 0.11]
    return App(events, orders.assign(amount=random.lognormal(2.9, 0.45, len(orders)).round(2)))


def _sign_up(random: np.random.Generator, mood: Floats, daily_signups: int) -> pd.DataFrame:
    organic = daily_signups * np.linspace(0.8, 1.5, len(mood)) * mood
    paid = np.zeros(len(mood))
    paid[[-1 - ago for ago in CAMPAIGN_DAYS_AGO]] = daily_signups * 0.9
    counts = random.poisson(np.column_stack([organic, paid])).ravel()
    slot = np.repeat(np.arange(len(counts)), counts)
    is_paid = slot % 2 == 1
    return pd.DataFrame(
        {
            "first_day": slot // 2,
            "loyalty": random.beta(1.6, 2.4, len(slot)) * np.where(is_paid, 0.6, 1.0),
            "platform": pd.Categorical(random.choice(list(_PLATFORMS), len(slot), p=list(_PLATFORMS.values()))),
            "country": pd.Categorical(random.choice(list(_COUNTRIES), len(slot), p=list(_COUNTRIES.values()))),
        }
    )


def _visit(random: np.random.Generator, users: pd.DataFrame, mood: Floats) -> pd.DataFrame:
    first_day, loyalty = users["first_day"].to_numpy(), users["loyalty"].to_numpy()
    locked_out = ((users["platform"] == "Android") & (users["country"] == "US")).to_numpy()
    curve = 0.85 * np.maximum(np.arange(len(mood)), 1) ** -0.45
    active = []
    for day in range(len(mood)):
        known = np.searchsorted(first_day, day, side="right")
        age = day - first_day[:known]
        chance = loyalty[:known] * curve[age] * mood[day]
        if day >= len(mood) - OUTAGE_DAYS:
            chance[locked_out[:known]] *= 0.3
        active.append(np.flatnonzero((age == 0) | (random.random(known) < chance)))
    return pd.DataFrame({"user_id": np.concatenate(active), "day": np.repeat(range(len(mood)), [*map(len, active)])})
