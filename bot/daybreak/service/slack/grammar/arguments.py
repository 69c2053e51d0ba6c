"""Splits what people type on a phone into words, and hands out those that the grammar leaves to a command."""

import re
from collections.abc import Iterable

from daybreak.core.errors import InputError, suggest
from daybreak.service.slack.grammar.vocabulary import spelling

_PLAIN = str.maketrans("“”„‘’–—−\u00a0", '"""\'\'--- ')
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_WORD = re.compile(r"""(?:"[^"]*"?|(?<![^\s=])'[^']*'(?!\S)|[^\s"])+""")
_QUOTED = re.compile(r""""([^"]*)"?|(?<![^=])'([^']*)'$""")
_LONGEST_TEXT = 1000


def split(text: str) -> tuple[list[str], bool]:
    """The words without their quotes, and whether `share` came after them."""
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"That is longer than the {_LONGEST_TEXT:,} characters that a command may have.")
    for entity, character in _ENTITIES.items():
        text = text.replace(entity, character)
    words = _WORD.findall(text.translate(_PLAIN))
    shared = bool(words) and words[-1].lower() == "share"
    return [_QUOTED.sub(lambda m: m[1] or m[2] or "", word) for word in words[: len(words) - shared]], shared


class Arguments:
    """Each method takes its words out, and `finish` refuses any that are left."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._words = list(words)

    def __bool__(self) -> bool:
        return bool(self._words)

    def word(self, what: str) -> str:
        if not self._words:
            raise InputError(f"Name the {what}.")
        return self._words.pop(0)

    def choice(self, what: str, known: Iterable[str]) -> str:
        """The next word, or the next two for a name such as `new users`. Only `known` names are ever suggested."""
        by_spelling = {spelling(name): name for name in known}
        for count in (2, 1):
            if len(self._words) >= count and (name := by_spelling.get(spelling(" ".join(self._words[:count])))):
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

    def rest(self) -> str:
        text, self._words = " ".join(self._words), []
        return text

    def finish(self) -> None:
        if self._words:
            raise InputError(f"'{self._words[0][:60]}' makes no sense there.")
