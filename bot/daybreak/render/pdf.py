"""HTML to PDF, with no way to read a file or an address.

WeasyPrint runs in a process of its own, the printer, which can load while the report is still being worked out. It ends
when its parent does.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import IO, cast

from daybreak.core.errors import DaybreakError, describe
from daybreak.core.memory import tune_memory
from daybreak.core.processes import python_command

_LOCK = Lock()  # the printer takes one page at a time
_NO_PANGO = (
    "PDFs need Pango, which did not load. On Debian or Ubuntu, install libpango-1.0-0 libpangoft2-1.0-0 "
    "libharfbuzz-subset0 and fonts-dejavu-core. On macOS, run `brew install pango`."
)


def start_printer() -> None:
    """Call it well before `pdf_of`, to spare that the wait."""
    with _LOCK, suppress(OSError):  # `pdf_of` tries again, and tells of the failure
        _printer(os.getpid())


def pdf_of(html: str, meanwhile: Callable[[], object] | None = None) -> bytes:
    """`meanwhile` is called while the printer works."""
    with _LOCK:
        if _printer(os.getpid()).poll() is not None:
            _discard()
        printer = _printer(os.getpid())
        pages, answers = cast(IO[bytes], printer.stdin), cast(IO[bytes], printer.stdout)
        try:
            pickle.dump(html, pages)
            pages.flush()
            if meanwhile:
                meanwhile()
            answer: bytes | str = pickle.load(answers)
        except BaseException as error:  # after an interruption, the next caller would get this page
            _discard()
            if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise DaybreakError("The process that prints PDFs crashed. Is memory short?") from None
            raise
    if isinstance(answer, str):
        raise DaybreakError(answer)
    return answer


@cache
def _printer(parent: int) -> "subprocess.Popen[bytes]":
    """A forked process must not talk to its parent's."""
    return subprocess.Popen(
        python_command(_serve), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def _discard() -> None:
    with suppress(OSError), _printer(os.getpid()) as printer:
        printer.kill()
    _printer.cache_clear()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints would garble them
    tune_memory()
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        _print("<p>A page loads the libraries and the fonts.")
        while True:
            pickle.dump(_print(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
    os._exit(0)


def _print(html: str) -> bytes | str:
    """The PDF, or why there is none."""
    try:
        from weasyprint import HTML
        from weasyprint.urls import URLFetcher
    except OSError:
        return _NO_PANGO
    try:
        return bytes(HTML(string=html, url_fetcher=URLFetcher(allowed_protocols={"data"})).write_pdf())
    except Exception as error:
        return describe(error)
