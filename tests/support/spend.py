"""Simulated sign-ups that follow spend."""

import numpy as np
import pandas as pd


def signups(days=399, seed=0, effect=0.3, carry_over=0.0, last_spend=()):
    """To Sunday 2026-03-01. A budget lasts four days. `last_spend` replaces the spend of the last days."""
    random = np.random.default_rng(seed)
    dates = pd.date_range(end="2026-03-01", periods=days)
    spend = pd.Series(random.uniform(400, 2000, days).repeat(4)[:days].round())
    spend[days - len(last_spend) :] = last_spend
    weekday = np.where(dates.day_of_week < 5, 1, 0.7)
    truth = (600 + np.arange(days) / 4 + effect * spend.ewm(alpha=1 - carry_over).mean()) * weekday
    value = (truth * random.normal(1, 0.03, days)).round()
    return pd.DataFrame({"date": dates, "value": value, "spend": spend, "truth": truth, "weekday": weekday})
