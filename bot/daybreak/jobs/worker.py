"""A child process for work that may hang or crash. It stays warm between calls."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from daybreak.core.errors import DaybreakError, InputError, describe
from daybreak.core.memory import importing, tune_memory
from daybreak.core.secrets import inherit_secrets, known_secrets, redact

if TYPE_CHECKING:
    from daybreak.project import Project

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


class Interrupted(BaseException):
    """The process is shutting down. Not an `Exception`, so that nothing records it as a failure."""


class Worker:
    """Takes one call at a time. `prepare` runs first in each new child, and must be importable."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        self._prepare = prepare
        self._child: tuple[BaseProcess, Connection] | None = None
        self._busy = threading.Lock()
        self._closed = False
        self._last_call = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(
        self,
        seconds: float,
        function: Callable[Concatenate["Project", P], T],
        project: "Project",
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """`function(project, ...)` in the child, which is killed after `seconds`. Failures are `DaybreakError`s."""
        with self._busy:
            try:
                request = (function, project.config, known_secrets(), args, kwargs)
                outcome: T | DaybreakError = self._exchange(seconds, request)
            except BaseException:
                self._discard()
                raise
            finally:
                self._last_call = time.monotonic()
        if isinstance(outcome, DaybreakError):
            raise outcome
        return outcome

    def start(self) -> None:
        """Have the child prepare now, while this process gets on with something else."""
        self._child = self._child or self._start()

    def rest(self, idle_seconds: float) -> None:
        """Give the child's memory back if it has been idle that long."""
        with self._busy:
            if time.monotonic() - self._last_call > idle_seconds:
                self._discard()

    def close(self) -> None:
        """A call in progress, and any later one, raises `Interrupted`."""
        self._closed = True
        if child := self._child:
            _kill(child[0])

    def _exchange(self, seconds: float, request: Any) -> Any:
        if self._closed:
            raise Interrupted
        if self._child and not self._child[0].is_alive():
            self._discard()
        process, pipe = self._child = self._child or self._start()
        try:
            if self._closed:  # while the child was starting
                raise Interrupted
            pipe.send(request)
            if not pipe.poll(seconds):
                raise DaybreakError(f"The work was stopped at its time limit of {seconds:g} seconds.")
            return pipe.recv()
        except (EOFError, OSError):
            if self._closed:
                raise Interrupted from None
            process.join(5)
            raise DaybreakError(f"The worker crashed (exit code {process.exitcode}). Is memory short?") from None

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")  # threads do not survive a fork
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._prepare))
        process.start()
        theirs.close()
        return process, ours

    def _discard(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            _kill(process)
            process.join()
            pipe.close()


def _kill(process: BaseProcess) -> None:
    if sys.platform != "win32" and process.pid and process.is_alive():
        with suppress(ProcessLookupError):  # the child may not have made its group yet
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _serve(pipe: Connection, prepare: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.setsid()  # a process group of its own: `_kill` reaches its children, and Ctrl-C reaches only the parent
    threading.Thread(target=_die_with_parent, daemon=True).start()
    tune_memory()
    with importing():
        from daybreak.project import Project

        prepare()
    project = None
    with suppress(EOFError, ConnectionError):
        while True:
            function, config, secrets, args, kwargs = pipe.recv()
            inherit_secrets(secrets)
            if not project or project.config != config:
                project = Project(config)
            pipe.send(_outcome(function, project, *args, **kwargs))


def _outcome(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except InputError as error:
        return InputError(redact(str(error)))
    except Exception as error:
        if not isinstance(error, DaybreakError):
            log.exception("Unexpected failure")
        return DaybreakError(redact(describe(error)))


def _die_with_parent() -> None:
    """After a `kill -9` the parent's lease goes to another process, so its work must not carry on."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
