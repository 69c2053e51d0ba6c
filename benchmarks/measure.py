"""Times a command and watches its memory."""

import contextlib
import os
import subprocess
import time
from dataclasses import dataclass

import psutil


@dataclass
class Usage:
    seconds: float
    megabytes: float
    """The peak memory of the command and its child processes together. On Linux, pages that they share count once."""
    cpu_seconds: float


def _memory(process):
    usage = process.memory_full_info()
    return getattr(usage, "pss", usage.rss)


def _cpu_of_children():
    return os.times().children_user + os.times().children_system


def run_command(*command, stdout=subprocess.DEVNULL, watch_memory=True):
    """Watching the memory takes a little of the cores from the command."""
    start, cpu, peak = time.perf_counter(), _cpu_of_children(), 0
    process = psutil.Popen([str(part) for part in command], stdout=stdout, stderr=subprocess.PIPE, text=True)
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(map(_memory, (process, *process.children(recursive=True)))))
        with contextlib.suppress(subprocess.TimeoutExpired):
            _, errors = process.communicate(timeout=0.1 if watch_memory else None)
            break
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{errors}")
    return Usage(time.perf_counter() - start, peak / 1e6, _cpu_of_children() - cpu)
