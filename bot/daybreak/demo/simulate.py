"""A seeded, simulated shop app: who came when, and how far through the checkout they got."""

from datetime import date

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats

TIMEZONE = "America/New_York"
HISTORY_DAYS = 430
CAMPAIGN_DAYS_AGO = range(31, 24, -1)
FAULT_HOURS = 42
"""How long before the end payments began to fail: since 6 AM on the last day but one."""
STEPS = {"view_item": 0.78, "add_to_cart": 0.42, "payment": 0.68, "purchase": 0.93}
"""The chance of each step, given the one before it. Every visit begins with `app_open`."""

_PLATFORMS = {"Android": 0.5, "iOS": 0.36, "Web": 0.14}
_COUNTRIES = {"US": 0.62, "GB": 0.13, "DE": 0.11, "BR": 0.08, "JP": 0.06}
_HOURS_AHEAD = np.array([0, 5, 6, 2, 14])  # each country's clock against New York's
_CART_LIFT = np.array([0.96, 1.1, 0.88])  # by platform
_WEEKDAY_LIFT = np.array([1.02, 1.04, 1.03, 1.01, 0.97, 0.91, 0.96])
_HOUR_SHARES = np.array([3, 2, 1, 1, 1, 2, 4, 7, 9, 9, 9, 10, 11, 10, 9, 9, 10, 11, 12, 13, 13, 11, 8, 5]) / 180
_SECOND_VISITS = 0.12


def simulate(last_day: date, daily_signups: int = 140, seed: int = 7) -> pd.DataFrame:
    """The events of a growing shop, with a week's campaign a month ago. Payments now fail on Android in the US."""
    random = np.random.default_rng(seed)
    days = pd.date_range(end=last_day, periods=HISTORY_DAYS)
    mood = _WEEKDAY_LIFT[days.day_of_week] * np.exp(random.normal(0, 0.008, len(days)))
    users = _sign_up(random, mood, daily_signups)
    events = _shop(random, _visit(random, users, mood).join(users[["platform", "country"]], on="user_id"))
    midnights = days.tz_localize(TIMEZONE).tz_convert("UTC").tz_localize(None)
    times = midnights[events.pop("day")] + pd.to_timedelta(events.pop("second").to_numpy(), unit="s")
    return events.assign(ts=times)


def _sign_up(random: np.random.Generator, mood: Floats, daily_signups: int) -> pd.DataFrame:
    """Most users soon leave, and a few stay for years. Those whom the campaign brought leave sooner."""
    organic = daily_signups * np.linspace(0.3, 1.5, len(mood)) * mood
    paid = np.zeros(len(mood))
    paid[[-1 - ago for ago in CAMPAIGN_DAYS_AGO]] = daily_signups * 0.9
    counts = random.poisson(np.column_stack([organic, paid])).ravel()
    slot = np.repeat(np.arange(len(counts)), counts)
    lifetime = random.pareto(0.45, len(slot)) * np.where(slot % 2 == 1, 0.4, 1.0)
    return pd.DataFrame(
        {
            "first_day": slot // 2,
            "last_day": slot // 2 + lifetime,
            "habit": random.beta(1.1, 1.1, len(slot)),
            "platform": _draw(random, _PLATFORMS, len(slot)),
            "country": _draw(random, _COUNTRIES, len(slot)),
        }
    )


def _draw(random: np.random.Generator, shares: dict[str, float], count: int) -> pd.Categorical:
    return pd.Categorical.from_codes(random.choice(len(shares), count, p=list(shares.values())), list(shares))


def _visit(random: np.random.Generator, users: pd.DataFrame, mood: Floats) -> pd.DataFrame:
    """A user who came yesterday is likelier to come today, so that visits come in streaks."""
    first_day, last_day, habit = (users[name].to_numpy() for name in ("first_day", "last_day", "habit"))
    came, active = np.zeros(len(users), dtype=bool), []
    for day in range(len(mood)):
        present = np.flatnonzero((first_day <= day) & (day <= last_day))
        chance = mood[day] * np.where(came[present], 0.3 + 0.62 * habit[present], 0.6 * habit[present])
        came[present] = (first_day[present] == day) | (random.random(len(present)) < chance)
        today = present[came[present]]
        active.append(np.concatenate([today, today[random.random(len(today)) < _SECOND_VISITS]]))
    return pd.DataFrame({"user_id": np.concatenate(active), "day": np.repeat(range(len(mood)), [*map(len, active)])})


def _shop(random: np.random.Generator, visits: pd.DataFrame) -> pd.DataFrame:
    """Each visit's events, a minute or two apart. People come by their own country's clock."""
    hours = random.choice(24, len(visits), p=_HOUR_SHARES) - _HOURS_AHEAD[visits["country"].cat.codes]
    left = visits.assign(second=hours % 24 * 3600 + random.integers(3600, size=len(visits)))
    steps = [left]
    for name, usual in STEPS.items():
        chance = np.full(len(left), usual)
        if name == "add_to_cart":
            chance *= _CART_LIFT[left["platform"].cat.codes]
        if name == "payment":
            is_recent = left["day"] * 24 + left["second"] / 3600 >= HISTORY_DAYS * 24 - FAULT_HOURS
            chance[is_recent & (left["platform"] == "Android") & (left["country"] == "US")] *= 0.12
        left = left[random.random(len(left)) < chance]
        left = left.assign(second=left["second"] + random.integers(5, 150, size=len(left)))
        steps.append(left)
    steps[-1] = left.assign(amount=random.lognormal(3.4, 0.4, len(left)).round(2))
    names = pd.Categorical.from_codes(np.repeat(range(len(steps)), [*map(len, steps)]), ["app_open", *STEPS])
    events = pd.concat(steps, ignore_index=True).assign(event=names)
    return events[events["day"] * 86400 + events["second"] < HISTORY_DAYS * 86400]
