"""Makes any text, such as a segment's value or a driver's error, safe to show on one line."""

import re
from unicodedata import east_asian_width

# Control characters are not legal in SVG, and direction overrides would reorder the words around a value.
_UNPRINTABLE = re.compile("[\x00-\x20\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")


def one_line(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip(" ")


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def is_wide(character: str) -> bool:
    """Whether it is a full-width character, as in Chinese, Japanese and Korean."""
    return east_asian_width(character) in "WF"
