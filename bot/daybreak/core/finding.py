"""One line of what `check` prints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from daybreak.core.errors import DaybreakError
from daybreak.core.secrets import redact


@dataclass(frozen=True)
class Finding:
    outcome: Literal["ok", "note", "failed"]
    subject: str
    detail: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "detail", redact(self.detail))

    @property
    def ok(self) -> bool:
        return self.outcome != "failed"


def try_out(subject: str, test: Callable[[], object], success: str = "") -> Finding:
    """If the test passes, the detail is `success`, or else the sentence that the test returns."""
    try:
        said = test()
    except DaybreakError as error:
        return Finding("failed", subject, str(error))
    return Finding("ok", subject, success or str(said))
