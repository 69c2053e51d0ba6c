"""What a question was taken to mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from daybreak.core.errors import InputError
from daybreak.core.segment import Segment
from daybreak.service.slack.grammar.periods import Days


@dataclass(frozen=True)
class Reading:
    command: str
    metric: str | None = None
    days: Days | None = None
    length: timedelta | None = None
    """How far ahead, as in `30d`."""
    segment: Mapping[str, str] = field(default_factory=dict)
    """As typed. `Access.segment` checks it."""
    by: str | None = None
    against: str | Days | None = None
    """`expected`, `target`, `last-week`, `last-month`, `last-quarter`, `last-year`, or other days."""
    words: tuple[str, ...] = ()
    """What is left for the command itself, such as a note's text."""
    corrected: tuple[str, ...] = ()
    """The words that typos were taken for."""
    left_out: tuple[str, ...] = ()

    def is_about(self, metric: str, segment: Segment) -> bool:
        """Whether a target or an incident is among those asked for."""
        values = {dimension.lower(): str(value).casefold() for dimension, value in segment}
        is_within = all(values.get(dimension) == value.casefold() for dimension, value in self.segment.items())
        return self.metric in (None, metric) and is_within


class Ambiguous(InputError):
    """It is answered with buttons."""

    def __init__(self, question: str, choices: Mapping[str, str]) -> None:
        super().__init__(question)
        self.choices = choices
        """For each button's label, the question that it asks."""
