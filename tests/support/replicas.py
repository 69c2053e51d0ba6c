"""`daybreak serve` as a real process, on a calendar that the caller moves."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil

from daybreak.state.runs import scheduled_since

ROOT = Path(__file__).parents[2]


def set_calendar(folder, moment):
    """For every replica of the project in `folder`. Time runs on from there."""
    _write(folder / "shift", moment - datetime.now(UTC))


def set_clock(folder, ahead):
    """Moves the replicas' whole clock. Call it once before they start."""
    _write(folder / "jump", ahead)


def _write(file, span):
    file.with_suffix(".new").write_text(str(span.total_seconds()))
    file.with_suffix(".new").replace(file)


def is_watched(project, job):
    """Whether a replica has begun to follow the job's schedule. It owes nothing from before then."""
    with project.state.connect() as connection:
        return scheduled_since(connection, job)


class Replica:
    def __init__(self, folder, name="replica"):
        self.folder, self._log = folder, folder / f"{name}.log"

    def __enter__(self):
        environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        # The host's zone is an odd one, to show that nothing depends on it.
        environment |= {"SHIFT_FOLDER": str(self.folder), "TZ": "Pacific/Chatham"}
        command = [sys.executable, "-m", "tests.support.shifted", "serve", "--config", self.folder / "config.toml"]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(command, cwd=ROOT, env=environment, stderr=log)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def crash(self):
        """`kill -9`, and start again as a supervisor would."""
        self.__exit__()
        self.__enter__()

    @contextmanager
    def full_disk(self):
        """No file can be written, by a limit on this replica and its workers alone."""

        def limit(size):
            for process in (parent := psutil.Process(self.process.pid), *parent.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

        limit(0)
        try:
            yield
        finally:
            limit(psutil.RLIM_INFINITY)

    def logged(self, text=""):
        """The log's entries whose message holds `text`. Every whole line must be JSON."""
        entries = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [entry for entry in entries if text in entry["message"]]
