"""Which features the model leans on. Related ones are shuffled together, since each would cover for the others."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.repeat.card import Driver, auc
from daybreak.repeat.model import Model

_THEMES = {
    r"neighbour_": "Overlap with the user's usual merchants",
    r"audience_": "Fit with the merchant's audience",
    r"(item|category|price)_": "Popularity of what was bought",
    r"share_of_user_": "The merchant's share of the user's activity",
    r"user_(repeat|days_per)": "The user's loyalty elsewhere",
    r"user_": "The user's activity overall",
    r"merchant_(repeat|buys_per|new_share)": "Loyalty of the merchant's buyers",
    r"merchant_|share_of_merchant_": "The merchant's size and trade",
    r"buyer_(clicks|carts|favourites)": "Clicks, carts and favourites",
    r"buyer_(spend|typical)": "Spend and size of purchases",
    r"buyer_(items|categories|brands|buys_per)": "Variety of items",
    r"buyer_(.*recency|age|days_7|days_30|buys_30)": "How recently they were active",
    r"buyer_": "How often they have bought",
    r"log_age": "When they first bought",
}
_SHUFFLES = 3
_SHOWN = 8
_LEAST = 0.001


def find_drivers(model: Model, rows: pd.DataFrame, labels: Floats) -> tuple[Driver, ...]:
    themes = defaultdict(list, {name.capitalize(): [column] for column, name in model.schema.categories.items()})
    for feature in model.encoder.numbers:
        themes[next(theme for start, theme in _THEMES.items() if re.match(start, feature))].append(feature)
    whole, random = auc(model.probabilities(rows), labels) or 0.5, np.random.default_rng(0)

    def shuffled(columns: list[str]) -> float:
        order = random.permutation(len(rows))
        mixed = rows.assign(**{column: rows[column].to_numpy()[order] for column in columns})
        return auc(model.probabilities(mixed), labels) or 0.5

    drivers = [
        Driver(theme, whole - sum(shuffled(columns) for _ in range(_SHUFFLES)) / _SHUFFLES)
        for theme, columns in themes.items()
    ]
    return tuple(
        sorted((driver for driver in drivers if driver.auc_lost >= _LEAST), key=lambda d: -d.auc_lost)[:_SHOWN]
    )
