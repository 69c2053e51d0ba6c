"""Times a command and watches its memory."""

import contextlib
import subprocess
import time
from dataclasses import dataclass

import psutil


@dataclass
class Usage:
    seconds: float
    megabytes: float
    """The peak of the resident memory of the command and all its child processes, added up."""


def run_command(*command, stdout=subprocess.DEVNULL):
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(part) for part in command], stdout=stdout, stderr=subprocess.PIPE, text=True)
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        with contextlib.suppress(subprocess.TimeoutExpired):
            _, errors = process.communicate(timeout=0.05)
            break
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{errors}")
    return Usage(time.perf_counter() - start, peak / 1e6)
