"""Writes what was found in a log as a short config, with comments."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from daybreak.starter import roles
from daybreak.starter.source import Located
from daybreak.starter.survey import Purchases, Survey

URL_VARIABLE = "WAREHOUSE_URL"
_COMMENT_COLUMN = 35
_COUNTED_EVENTS = 3
_COMMENTS = {
    "timezone": 'where a day begins and ends, such as "America/New_York"',
    "currency": "what the amounts are in",
    "event": "the column that names each event",
    "by": "the columns that explain a change",
    "retention": "day N exactly (dN), or calendar week or month N (wN, mN)",
    "first_seen": "when each user first came",
}


def can_be_written(url: str) -> bool:
    """A password or token may also hide among a URL's options, under any name."""
    login = url.partition("://")[2].rpartition("@")[0]
    return ":" not in login and not any(mark in url for mark in ("?", ";", "${"))


def config_text(folder: Path, log: Located, found: Survey, retention: Sequence[str], channels: str) -> str:
    """`channels` is the commented text that ends every starter config."""
    name = folder.resolve().name.replace("_", " ").replace("-", " ").replace("${", "")
    activity: dict[str, Any] = log.activity | {"event": found.event, "by": found.by, "retention": retention}
    if (file := activity.get("file")) and file.is_relative_to(folder.absolute()):
        activity["file"] = file.relative_to(folder.absolute())
    signup = None if "first_seen" in activity else roles.likeliest(log.sample.columns, roles.FIRST_SEEN)
    currency = "USD" if found.purchases and found.purchases.amount else None
    parts = [
        "# Written by `daybreak init` from a look at the log. Correct its guesses, then run `daybreak check`.",
        _lines(
            {"name": name[:1].upper() + name[1:] or "My product", "timezone": "UTC", "currency": currency}, _COMMENTS
        )
        + "\n"
        + _commented('# country = "US"', "whose public holidays apply"),
        log.url and _table("warehouse", {"url": log.url if can_be_written(log.url) else f"${{{URL_VARIABLE}}}"}),
        _commented("[activity]", "yields DAU, WAU, MAU, stickiness, new users and retention")
        + f"\n{_lines(activity, _COMMENTS)}"
        + (f"\n{_commented(f'# first_seen = {_toml(signup)}', _COMMENTS['first_seen'])}" if signup else ""),
        *(_sales(found.purchases, activity["user"]) if found.purchases else _counts(found)),
        found.funnel and _funnel(found),
        channels,
    ]
    return "\n\n".join(part for part in parts if part)


def _sales(purchases: Purchases, user: str) -> Iterator[str]:
    """Each formula is one branch of the tree: revenue = DAU × conversion × orders per buyer × order value."""
    rows = {"event": purchases.event or "*"}
    if purchases.amount:
        yield _table("metrics.revenue", rows | {"value": purchases.amount, "unit": "currency"}, "the sum of a column")
    orders = "purchases" if purchases.event else "orders"
    counted = "each order once, however many rows it has" if purchases.order else "a count of rows"
    yield _table(f"metrics.{orders}", rows | {"distinct": purchases.order}, counted)
    if purchases.amount:
        formula = {"formula": f"revenue / {orders}"}
        yield _table("metrics.order_value", formula, f"so a move in revenue splits into {orders} and this")
    if purchases.event:
        yield _table("metrics.buyers", rows | {"distinct": user}, "each user once")
        yield _table("metrics.conversion", {"formula": "buyers / dau", "unit": "percent"})
    buyers = "buyers" if purchases.event else "dau"
    yield _table("metrics.orders_per_buyer", {"formula": f"{orders} / {buyers}"})


def _counts(found: Survey) -> Iterator[str]:
    """With nothing for sale, the funnel's goal and the commonest events that mean something."""
    telling = [event for event in found.events if not roles.matching([event], roles.AMBIENT)]
    names = {_name_of(event): event for event in dict.fromkeys([*found.funnel[-1:], *telling]) if _name_of(event)}
    for name, event in list(names.items())[:_COUNTED_EVENTS]:
        yield _table(f"metrics.{name}_events", {"event": event}, "a count of rows")
    if not names:
        yield _table("metrics.events", {"event": "*"}, "a count of all rows")
        yield _table("metrics.events_per_user", {"formula": "events / dau"})


def funnel_name(found: Survey) -> str:
    return "checkout" if found.purchases else f"{_name_of(found.funnel[-1]) or 'main'}_funnel"


def _funnel(found: Survey) -> str:
    name = funnel_name(found)
    keys = _lines({"steps": found.funnel, "within_days": 0}, {"within_days": "0 is the same day"})
    return f"{_commented(f'[funnels.{name}]', 'what most users do on their way to the last step')}\n{keys}"


def _name_of(event: str) -> str:
    return re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", event.lower())).strip("_")


def _table(title: str, keys: Mapping[str, Any], comment: str = "") -> str:
    return f"{_commented(f'[{title}]', comment)}\n{_lines(keys, {})}"


def _lines(keys: Mapping[str, Any], comments: Mapping[str, str]) -> str:
    given = {key: value for key, value in keys.items() if value not in (None, ())}
    return "\n".join(_commented(f"{key} = {_toml(value)}", comments.get(key, "")) for key, value in given.items())


def _commented(line: str, comment: str) -> str:
    return f"{line:<{_COMMENT_COLUMN - 1}} # {comment}" if comment else line


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists are also TOML's."""
    if isinstance(value, str) and value.startswith("select") and "\n" in value and "'''" not in value:
        return f"'''\n{value}\n'''"
    return json.dumps(value, default=str, ensure_ascii=False)
