"""Cuts a question into phrases. At each word, the longest phrase that means something is taken."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches
from typing import Any, Literal

from daybreak.service.slack.grammar.periods import COUNT, WORDS, Periods, count_of
from daybreak.service.slack.grammar.vocabulary import CUES, FILLER, Vocabulary, spelling

Part = Literal["cue", "report", "metric", "days", "length", "segment", "by", "against", "filler", "unknown"]

LONGEST_PHRASE = 9  # words
_COMMAND_OF = {phrase: command for command, phrases in CUES.items() for phrase in phrases}
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24}
_LENGTH = re.compile(rf"(for )?(?:the )?(next |coming )?{COUNT}[ -]?((?<=\d)[hdwm]|(?:hour|day|week|month)s?)")
_VERSUS = re.compile(
    r"(?:vs|v|versus|against|(?:compared?|relative) (?:to|with)|than|behind|below|above|ahead of) (.+)"
)
_EARLIER = re.compile(
    r"(?:same \w+ )?(?:(?:last|previous|prior|prev) (week|month|quarter|year)|(?:a )?(week|month|quarter|year) "
    r"(?:ago|before|earlier)|l([wy]))"
)
_OVER = re.compile(r"([wmqy])[o/]\1|(week|month|quarter|year) (?:over|on) \2")
_UNITS = {"w": "last-week", "m": "last-month", "q": "last-quarter", "y": "last-year"}
_BASELINES = dict.fromkeys(("target", "plan", "goal", "budget"), "target")
_BASELINES |= dict.fromkeys(("expected", "expectations", "forecast", "normal", "usual"), "expected")


@dataclass(frozen=True)
class Phrase:
    part: Part
    start: int
    end: int
    text: str
    meanings: tuple[Any, ...] = ()
    """More than one makes it ambiguous."""


def plain(word: str) -> str:
    """Without the punctuation and the possessive around it."""
    if "=" in word:
        return word.rstrip("?")
    return re.sub("'s$|'", "", word.strip("?!,.;:()")) or word


def phrases_of(typed: Sequence[str], vocabulary: Vocabulary, periods: Periods, command: str = "") -> list[Phrase]:
    words, found, start = [plain(word) for word in typed], [], 0
    names_report = any(_COMMAND_OF.get(word.lower()) in ("report", "digest") for word in (command, *words))
    while start < len(words):
        for end in range(min(start + LONGEST_PHRASE, len(words)), start, -1):
            text = " ".join(words[start:end])
            if "=" in text and end > start + 1:
                continue
            part, meanings = _meaning(text, vocabulary, periods)
            if names_report and spelling(text) in vocabulary.reports:
                part, meanings = "report", (vocabulary.reports[spelling(text)],)
            if part != "unknown":
                break
        found.append(Phrase(part, start, end, text, meanings))
        start = end
    return found


def correction(word: str, vocabulary: Vocabulary) -> str | None:
    """The word that a typo stands for."""
    known = {*vocabulary.metrics, *vocabulary.dimensions, *WORDS, *CUES, "explain"}
    known |= {phrase for phrase in list(vocabulary.values)[:2000] if " " not in phrase}
    close = get_close_matches(word.lower(), known, n=1, cutoff=0.82) if word.isalpha() and len(word) > 3 else []
    return close[0] if close and abs(len(close[0]) - len(word)) < 2 else None


def _meaning(text: str, vocabulary: Vocabulary, periods: Periods) -> tuple[Part, tuple[Any, ...]]:
    said, lower = spelling(text), text.lower()
    if m := re.fullmatch(r"([^\s=]+)=(.*)", text, re.DOTALL):
        return "segment", ((m[1], m[2]),)
    if said in vocabulary.metrics:
        return "metric", vocabulary.metrics[said]
    if against := _baseline(lower, periods):
        return "against", against
    if (m := re.fullmatch("(?:by|per|each|across|which|what|top) (.+)", said)) and m[1] in vocabulary.dimensions:
        return "by", (vocabulary.dimensions[m[1]],)
    if days := periods.read(lower):
        return "days", tuple(days)
    if (m := _LENGTH.fullmatch(lower)) and (m[1] or m[2] or m[3] not in ("a", "an")):
        return "length", (timedelta(hours=count_of(m[3]) * _HOURS[m[4][0]]),)
    # A country's code may be a word too. IN is India, and "show US dau" is not "show us dau".
    if said in vocabulary.values and (said not in FILLER or (text.isupper() and len(text) > 1)):
        return "segment", vocabulary.values[said]
    if said in _COMMAND_OF:
        return "cue", (_COMMAND_OF[said],)
    if said in vocabulary.dimensions:
        return "by", (vocabulary.dimensions[said],)
    is_filler = (said in FILLER and not text.endswith(" US")) or not text.strip("?!,.;:-")
    return "filler" if is_filler else "unknown", ()


def _baseline(text: str, periods: Periods) -> tuple[Any, ...]:
    if m := _OVER.fullmatch(spelling(text)):
        return (_UNITS[(m[1] or m[2])[0]],)
    if not (versus := _VERSUS.fullmatch(text)):
        return ()
    what = re.sub("^(?:the|our) ", "", spelling(versus[1]))
    if m := _EARLIER.fullmatch(what):
        return (_UNITS[(m[1] or m[2] or m[3])[0]],)
    return (_BASELINES[what],) if what in _BASELINES else tuple(periods.read(versus[1]))
