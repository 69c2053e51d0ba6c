"""Makes a Reading of phrases. A word can only choose among known names and dates, so none reaches a query."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from daybreak.core.errors import InputError, suggest
from daybreak.service.slack.grammar.periods import Days, Periods
from daybreak.service.slack.grammar.phrases import LONGEST_PHRASE, Part, Phrase, correction, phrases_of, plain
from daybreak.service.slack.grammar.reading import Ambiguous, Reading
from daybreak.service.slack.grammar.vocabulary import CUES, DOWN, Vocabulary

_ALL: tuple[Part, ...] = ("metric", "days", "length", "segment", "by", "against")
_TAKES: dict[str, tuple[Part, ...]] = {
    **dict.fromkeys(("show", "why", "forecast", "retention"), _ALL),
    "whatif": ("days", "length", "segment"),
    "targets": ("metric", "days", "segment"),
    "incidents": ("metric", "days"),
    "mute": ("metric", "days", "length"),
    "unmute": ("metric",),
    "report": ("report",),
}
_NEEDS_METRIC = ("show", "why", "forecast", "mute", "unmute")
_EDITS = ("mute", "unmute", "note", "unnote")
_POLITE = ("please", "pls", "hey", "hi", "can", "could", "you")
# To leave out a word such as these, or the word after one, would answer another question.
_NARROWING = ("in", "for", "on", "by", "per", "from", "among", "since", "until", "vs", "versus", "against")
_NEGATING = ("not", "non", "no", "without", "except", "excluding", "outside", "minus", "before", "after")
_MULTIPLES = {"double": "+100%", "doubles": "+100%", "doubled": "+100%", "halve": "-50%", "halved": "-50%"}
_MOST_TYPOS = 3
_ONE_VALUE_EACH = "Give each dimension one value, as in country=US platform=iOS."


@dataclass(frozen=True)
class Grammar:
    commands: Collection[str]
    vocabulary: Vocabulary
    periods: Periods

    def read(self, typed: Sequence[str]) -> Reading:
        words = list(typed)
        while words and plain(words[0]).lower() in _POLITE:
            del words[0]
        first = plain(words[0]).lower() if words else "help" if typed else "digest"
        first = {"snooze": "mute", "silence": "mute"}.get(first, first)
        if first == "note":
            return self._note(words[1:])
        if first == "unnote" or not words:
            return Reading(first, words=tuple(words[1:]))
        if first == "compare":
            joint = next((i for i, word in enumerate(words) if word.lower() in ("to", "with", "and")), None)
            words = [("vs" if index == joint else word) for index, word in enumerate(words)]
        # A change is made only when it is asked for first and by name, and never on a guess.
        named = first if first in self.commands and first not in ("show", "today") else None
        corrected = () if named in (*_EDITS, "report") else self._correct(words)
        command = named or self._command(phrases_of(words, self.vocabulary, self.periods))
        periods = replace(
            self.periods, lean="future" if command in ("forecast", "whatif", "mute", "targets") else "past"
        )
        skipped = bool(named)
        phrases = phrases_of(words[skipped:], self.vocabulary, periods, command)
        sentence = _Sentence(words[:skipped], words[skipped:], phrases)
        return self._settled(replace(self._reading(command, sentence), corrected=corrected))

    def _correct(self, words: list[str]) -> tuple[str, ...]:
        unknown = [p for p in phrases_of(words, self.vocabulary, self.periods) if p.part == "unknown"]
        fixes = {p.start: fix for p in unknown[:_MOST_TYPOS] if (fix := correction(p.text, self.vocabulary))}
        for index, fix in fixes.items():
            words[index] = fix
        return tuple(fixes.values())

    def _command(self, phrases: list[Phrase]) -> str:
        parts = {phrase.part: phrase.meanings[0] for phrase in phrases if phrase.meanings}
        cues = {phrase.meanings[0] for phrase in phrases if phrase.part == "cue"}
        if "report" in parts:
            return "report"
        if "metric" in parts or "segment" in parts:
            cues -= {"digest"}
        if "metric" in parts:
            cues -= {"retention", "report", "status", "help"}
        elif "retention" in cues and "whatif" not in cues:
            return "retention"
        if parts.get("against") == "target" and "why" not in cues:
            return "targets"
        if cues:
            return next(command for command in CUES if command in cues).replace("report", "digest")
        if any(p.part == "length" and re.search("next|coming", p.text.lower()) for p in phrases):
            return "forecast"
        if set(parts) == {"days"} and all(phrase.part != "unknown" for phrase in phrases):
            if parts["days"] == self.periods.read("today")[0]:
                return "today"
            if parts["days"] in (*self.periods.read("today"), *self.periods.read("yesterday")):
                return "digest"
        return "show"

    def _reading(self, command: str, sentence: "_Sentence") -> Reading:
        takes, phrases = _TAKES.get(command, ()), sentence.phrases
        spare = [p for p in phrases if p.part not in (*takes, "filler", "cue")]
        words: tuple[str, ...] = ()
        if command == "whatif":
            words, spare = _changes(phrases), [p for p in spare if p.part in ("by", "against")]
        elif command == "report":
            names = sentence.meanings("report") or [p.text for p in phrases if p.part != "filler"]
            words, spare = tuple(names[:1]), spare if sentence.meanings("report") else []
        elif command in ("digest", "today", "targets"):  # these say what the command says already
            spare = [p for p in spare if p.text.lower() not in ("today", "yesterday") and p.meanings != ("target",)]
        if command in _NEEDS_METRIC and not sentence.meanings("metric"):
            raise self._which_metric(command, sentence)
        if spare and command in _EDITS:
            raise InputError(f"'{spare[0].text[:60]}' makes no sense there.")
        segment, by = sentence.segment() if "segment" in takes else ({}, None)
        sentence.refuse_guessing([p for p in spare if p.part == "unknown" and not (by and p.text.lower() == "vs")])
        found = {part: sentence.one(part) for part in takes if part not in ("segment", "report")}
        if "by" in takes:
            found["by"] = found["by"] or by
        elif by:
            raise InputError(_ONE_VALUE_EACH)
        left_out = tuple(p.text[:40] for p in spare if p.text.lower() != "vs")
        return Reading(command, segment=segment, words=words, left_out=left_out, **found)

    def _settled(self, reading: Reading) -> Reading:
        """The dates decide between what was and what will be."""
        command, days, today = reading.command, reading.days, self.periods.today
        if command in ("show", "why", "retention") and reading.length and not days:
            days = Days(today - max(reading.length, timedelta(days=1)), today - timedelta(days=1))
            reading = replace(reading, days=days, length=None)
        if not days and not reading.length and reading.against in ("last-month", "last-quarter"):
            day = today - timedelta(days=command != "forecast")
            reading = replace(reading, days=self.periods.around(day, str(reading.against).removeprefix("last-")))
        is_judged = reading.against in ("expected", "target")
        if command == "show" and days and days.first > today:
            return replace(reading, command="forecast")
        if (command == "forecast" and days and days.last < today) or (command == "show" and is_judged):
            return replace(reading, command="why")
        if command in ("forecast", "retention") and is_judged:
            return replace(reading, against=None, left_out=(*reading.left_out, f"against {reading.against}"))
        return reading

    def _which_metric(self, command: str, sentence: "_Sentence") -> InputError:
        names = list(dict.fromkeys(name for meant in self.vocabulary.metrics.values() for name in meant))
        if unknown := [phrase.text for phrase in sentence.phrases if phrase.part == "unknown"]:
            what, known = ("command or metric", [*self.commands, *names]) if command == "show" else ("metric", names)
            return InputError(f"There is no {what} '{unknown[0][:60]}' here. {suggest(unknown[0], known)}")
        return Ambiguous("Which metric?", {name: sentence.retyped({}, name) for name in names})

    def _note(self, words: list[str]) -> Reading:
        """The days come first, and all the rest is the note's text."""
        periods = replace(self.periods, lean="nearest")
        for end in range(min(len(words), LONGEST_PHRASE), 0, -1):
            text = " ".join(map(plain, words[:end])).lower()
            if " " in "".join(words[:end]):  # a quoted text
                continue
            # A weekday alone is the last one, since a note usually explains what has happened.
            reader = self.periods if text.isalpha() else periods
            if days := reader.read(re.sub("^(?:on|for|from) ", "", text)):
                sentence = _Sentence(["note"], words, [Phrase("days", 0, end, text, tuple(days))])
                return Reading("note", days=sentence.one("days"), words=tuple(words[end:]))
        return Reading("note", words=tuple(words))


@dataclass(frozen=True)
class _Sentence:
    command: list[str]
    words: list[str]
    phrases: list[Phrase]

    def meanings(self, part: Part) -> list[Any]:
        found = [phrase for phrase in self.phrases if phrase.part == part]
        if part == "metric":  # in "dau for android users", the vague word adds nothing
            found = [phrase for phrase in found if len(phrase.meanings) == 1] or found
        return list(dict.fromkeys(meaning for phrase in found for meaning in phrase.meanings))

    def one(self, part: Part) -> Any:
        if len(meanings := self.meanings(part)) < 2:
            return meanings[0] if meanings else None
        choices, without = {}, {phrase: "" for phrase in self.phrases if phrase.part == part}
        for meaning in meanings:
            typed = f"{meaning // timedelta(hours=1)}h" if part == "length" else str(meaning)
            typed = {"by": "by ", "against": "vs "}.get(part, "") + typed
            choices[typed] = self.retyped(without | {next(iter(without)): typed})
        raise Ambiguous("Which do you mean?", choices)

    def segment(self) -> tuple[dict[str, str], str | None]:
        """Two values of one dimension, as in `ios vs android`, ask for a split by it."""
        values: dict[str, set[str]] = {}
        for phrase in (phrase for phrase in self.phrases if phrase.part == "segment"):
            if len(phrase.meanings) > 1:
                pairs = [f"{dimension}={value}" for dimension, value in phrase.meanings]
                raise Ambiguous("Which do you mean?", {pair: self.retyped({phrase: _quoted(pair)}) for pair in pairs})
            values.setdefault(phrase.meanings[0][0].lower(), set()).add(phrase.meanings[0][1])
        several = [dimension for dimension, found in values.items() if len(found) > 1]
        if len(several) > 1:
            raise InputError(_ONE_VALUE_EACH)
        return {name: min(found) for name, found in values.items() if name not in several}, next(iter(several), None)

    def refuse_guessing(self, unknown: list[Phrase]) -> None:
        """An unknown word is left out, and the answer says so, unless it seems to narrow the question."""
        metrics = {phrase.start for phrase in self.phrases if phrase.part == "metric"}
        for phrase in unknown:
            before = [word.lower() for word in self.words[: phrase.start] if word.lower() != "the"][-1:]
            problem = f"'{phrase.text[:60]}' makes no sense there."
            if phrase.text.lower() in _NEGATING or re.search(r"\d", phrase.text):
                raise InputError(problem)
            if phrase.end in metrics or {*before, phrase.text.lower()} & {*_NARROWING}:
                raise Ambiguous(problem, {"Answer without it": self.retyped(dict.fromkeys(unknown, ""))})

    def retyped(self, changes: Mapping[Phrase, str], *more: str) -> str:
        words = [_quoted(word) for word in self.words]
        for phrase, text in changes.items():
            words[phrase.start : phrase.end] = [text] + [""] * (phrase.end - phrase.start - 1)
        return " ".join(filter(None, [*self.command, *words, *more]))


def _quoted(word: str) -> str:
    return f'"{word}"' if " " in word else word


def _changes(phrases: list[Phrase]) -> tuple[str, ...]:
    """A scenario's levers, each with its amount after it: `signups drop 5%` gives `new_users -5%`."""
    levers, amounts, is_down = [], [], False
    # What comes before "if" names the outcome, as in "what happens to revenue if".
    phrases = phrases[next((i for i, phrase in enumerate(phrases) if phrase.meanings == ("whatif",)), 0) :]
    for index, phrase in enumerate(phrases):
        if phrase.part == "metric" and "dau" not in phrase.meanings:
            levers.append(phrase.meanings[0])
        elif phrase.meanings == ("retention",):
            levers.append("retention")
        elif phrase.text.lower() in _MULTIPLES:
            amounts.append(_MULTIPLES[phrase.text.lower()])
        elif phrase.part == "unknown" and re.search(r"\d", phrase.text):
            is_down = is_down or any(p.text.lower() in ("fewer", "less", "lower") for p in phrases[index + 1 :][:1])
            is_value = index > 0 and phrases[index - 1].text.lower() == "to"
            amounts.append("-" * (is_down and not is_value and phrase.text[0] not in "+-") + phrase.text)
            is_down = False
        elif phrase.part == "unknown":
            levers.append(phrase.text)
        is_down = is_down or phrase.text.lower() in DOWN
    paired = [word for pair in zip(levers, amounts, strict=False) for word in pair]
    return (*paired, *levers[len(amounts) :], *amounts[len(levers) :])
