"""What a log's columns and events are likely to mean, going by their names. Each list has the likeliest first."""

import re
from collections.abc import Iterable, Sequence

from daybreak.core.columns import is_personal, words_of

_PEOPLE = "user|customer|client|member|buyer|visitor|player|person|account|household|subscriber|actor|author"
_HAPPENED = "event|order|invoice|purchase|transaction|activity|action|session|visit|occurred|created|local|server"
_WHEN = "timestamp|ts|time|datetime|at|on|date|dt|day"

# Each is matched against a whole name in lower case, with nothing between its words.
USER = (
    "userid",
    f"({_PEOPLE})(id|key|uuid|no|number)",
    f"uid|distinctid|userpseudoid|anonymousid|{_PEOPLE}",
    f".*({_PEOPLE})id|deviceid|cookieid",
    f"({_PEOPLE})?(email|name|login)",
)
TIME = (
    "ts|(event)?(timestamp|ts|time|datetime)",
    f"({_HAPPENED})(timestamp|ts|time|datetime|at)(utc|ms)?",
    f"({_HAPPENED})?({_WHEN})(utc|ms)?|when",
)
EVENT = ("event(name|type)?", "(action|activity)(name|type)?", "type|kind|name")
AMOUNT = (
    "(purchase|net|gross|total)?(revenue|sales|gmv)(inusd|usd|eur|gbp)?",
    "(order|purchase|net|total|line)?(amount|total|spend)(inusd|usd|eur|gbp)?|(order|purchase)value|totalprice",
    "(event)?value(inusd|usd)?",
)
PRICE = ("(unit|item)?price(usd|eur|gbp)?",)
QUANTITY = ("quantity|qty|units",)
ORDER = ("(order|transaction|invoice|basket|receipt)(id|no|number)?",)
FIRST_SEEN = (f"(user)?(firstseen|firsttouch|signup|signedup|registered|joined|installed)({_WHEN})?",)
SEGMENTS = (
    ("platform", "device(category|type)?", "os|operatingsystem"),
    ("(geo)?country(code)?", "region|market|continent"),
    ("(acquisition|marketing)?channel", "(utm)?medium", "(utm|traffic)?source"),
    ("plan|tier|(customer|user)(segment|type)",),
)
"""Families of columns. A second column of one family would mostly repeat the first."""
PURCHASE = ("purchased?|order(completed?|placed)?|completedorder|buy", ".*(purchased?|paid|checkoutcompleted?)|payment")
GOAL = (*PURCHASE, "subscri(be|bed|ption(started|created)?)|upgraded?|booking|booked", "signup|signedup|register(ed)?")
AMBIENT = (
    "(page|screen)(view|viewed)?|scroll|click|login|heartbeat|userengagement|firstvisit|firstopen"
    "|session(start|end)|app(open|opened)|(view|select)promotion",
)
"""Events that come with any visit, and so say little as a funnel's steps."""

_ID_WORDS = {"id", "ids", "uuid", "guid", "uid", "key", "hash", "sku", "number", "no"}
_NOT_A_LABEL = re.compile(r"[0-9a-f-]{16,}|[+(]?\d[\d .:()-]{4,}|\D{0,8}\d{4,}", re.IGNORECASE)


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The names that match, the likeliest first."""
    joined = {name: "".join(words_of(name)) for name in names}
    return list(dict.fromkeys(name for each in patterns for name in joined if re.fullmatch(each, joined[name])))


def likeliest(names: Iterable[str], patterns: Sequence[str]) -> str | None:
    return next(iter(matching(names, patterns)), None)


def may_be_segment(column: str) -> bool:
    is_id = bool(_ID_WORDS & set(words_of(column))) or bool(matching([column], (*USER, *ORDER)))
    return not is_id and not is_personal(column) and column not in ("date", "value", "per")


def are_labels(values: Sequence[str]) -> bool:
    """False for a flag or e-mail addresses, and where most values look like ids, dates, phone numbers or IPs."""
    is_flag = {value.lower() for value in values} <= {"true", "false"}
    codes = sum(bool(_NOT_A_LABEL.fullmatch(value)) for value in values)
    return not is_flag and not any("@" in value for value in values) and codes < len(values) / 2
