"""Reads what people type on a phone."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import get_args

from daybreak.config.settings import Weekday
from daybreak.core.errors import InputError, suggest

_PLAIN = str.maketrans("“”„‘’–—−\u00a0", '"""\'\'--- ')
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_WORD = re.compile(r"""(?:"[^"]*"?|(?<![^\s=])'[^']*'(?!\S)|[^\s"])+""")
_QUOTED = re.compile(r""""([^"]*)"?|(?<![^=])'([^']*)'$""")
_DURATION = re.compile(r"(\d{1,5})(h|hours?|d|days?|w|weeks?|m|months?)")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24}
_LONGEST_TEXT = 1000


class Arguments:
    """Each method takes its words out, wherever they stand, and `finish` refuses any that are left."""

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST_TEXT:
            raise InputError(f"That is longer than the {_LONGEST_TEXT:,} characters that a command may have.")
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
        words = _WORD.findall(text.translate(_PLAIN))
        self.shared = bool(words) and words[-1].lower() == "share"
        self._words = [_QUOTED.sub(lambda m: m[1] or m[2] or "", word) for word in words[: len(words) - self.shared]]

    def __bool__(self) -> bool:
        return bool(self._words)

    def word(self, what: str) -> str:
        if not self._words:
            raise InputError(f"Name the {what}.")
        return self._words.pop(0)

    def choice(self, what: str, known: Iterable[str]) -> str:
        """The next word, or the next two for a name such as `new users`. Only `known` names are ever suggested."""
        by_spelling = {_spelling(name): name for name in known}
        for count in (2, 1):
            if len(self._words) >= count and (name := by_spelling.get(_spelling("_".join(self._words[:count])))):
                del self._words[:count]
                return name
        typed = self._words[0] if self._words else ""
        problem = f"There is no {what} '{typed[:60]}' here." if typed else f"Name the {what}."
        raise InputError(f"{problem} {suggest(typed, by_spelling.values())}")

    def leading(self, known: Iterable[str]) -> str | None:
        """The `choice`, if one comes next."""
        try:
            return self.choice("name", known)
        except InputError:
            return None

    def after(self, keywords: Iterable[str], what: str, known: Iterable[str]) -> str | None:
        """The choice that follows one of the keywords, as in `against target`."""
        for index, word in enumerate(self._words):
            if word.lower() in keywords:
                before, self._words = self._words[:index], self._words[index + 1 :]
                chosen = self.choice(what, known)
                self._words[:0] = before
                return chosen
        return None

    def pairs(self) -> dict[str, str]:
        found = [word.partition("=") for word in self._words if "=" in word]
        self._words = [word for word in self._words if "=" not in word]
        pairs = {name.lower(): value for name, _, value in found}
        if len(pairs) < len(found):
            raise InputError("Give each dimension one value, as in country=US platform=iOS.")
        return pairs

    def duration(self, default: timedelta) -> timedelta:
        for index in range(len(self._words)):
            for count in (1, 2):  # `30d` or `30 days`
                if match := _DURATION.fullmatch("".join(self._words[index : index + count]).lower()):
                    del self._words[index : index + count]
                    return timedelta(hours=int(match[1]) * _HOURS[match[2][0]])
        return default

    def days(self, today: date) -> tuple[date, date]:
        """The next word as a day, or as a range such as `2027-01-04..2027-01-10`."""
        first, _, last = self.word("day, such as 2027-01-12").lower().partition("..")
        if (days := (_day(first, today), _day(last or first, today)))[0] > days[1]:
            raise InputError("Put the earlier day first.")
        return days

    def rest(self) -> str:
        text, self._words = " ".join(self._words), []
        return text

    def finish(self) -> None:
        if self._words:
            raise InputError(f"'{self._words[0][:60]}' makes no sense there.")


def _spelling(name: str) -> str:
    return re.sub(r"[-\s]", "_", name.lower())


def _day(word: str, today: date) -> date:
    named = {"today": today, "yesterday": today - timedelta(days=1), "tomorrow": today + timedelta(days=1)}
    for number, weekday in enumerate(get_args(Weekday)):
        named[weekday] = named[weekday[:3]] = today - timedelta(days=(today.weekday() - number - 1) % 7 + 1)
    try:
        day = named.get(word) or date.fromisoformat(word)
    except ValueError:
        close = suggest(word, named)
        hint = close if close.startswith("Did") else "Write it as 2027-01-12, yesterday or monday."
        raise InputError(f"'{word[:60]}' is not a day. {hint}") from None
    if not 1900 < day.year < 2200:
        raise InputError(f"Check the year in {day}.")
    return day
