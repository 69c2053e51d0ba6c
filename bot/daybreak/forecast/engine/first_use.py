"""The first forecast on a machine compiles the engine. It says so, and has a second process do half of the work.

Numba compiles one kernel at a time, as each is first called. So the other process starts from the last stage, and the
first finds those kernels in the cache by the time that it reaches them.
"""

import logging
import os
import subprocess
from threading import Thread

import numpy as np
import pandas as pd
from numba.core import event

from daybreak.core.calendar import Calendar
from daybreak.core.memory import tune_memory
from daybreak.core.panel import Panel
from daybreak.core.processes import python_command
from daybreak.forecast import tuning
from daybreak.forecast.engine.bands import CountingNoise, counting_noise, track_bands
from daybreak.forecast.engine.correction import correct, level_regressors
from daybreak.forecast.engine.cycles import year_effects
from daybreak.forecast.engine.filters import build_bank, run_filters
from daybreak.forecast.engine.profile import profile_series
from daybreak.forecast.engine.robust import without_absurd_start
from daybreak.forecast.engine.timeline import lay_out

log = logging.getLogger(__name__)


class _FirstCompile(event.Listener):
    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"] is not without_absurd_start:  # the first kernel of every forecast
            return
        log.warning("Compiling the forecaster for this machine. That takes some seconds, once.")
        if (os.cpu_count() or 1) > 1 and without_absurd_start.stats.cache_path:
            Thread(target=_run_helper, daemon=True).start()

    def on_end(self, compiled: event.Event) -> None:
        pass


def watch_for_first_use() -> None:
    event.register("numba:compile", _FirstCompile())


def _run_helper() -> None:
    """If it fails, this process compiles everything itself."""
    subprocess.run(python_command(compile_last_stages), stdin=subprocess.DEVNULL, capture_output=True)


def compile_last_stages() -> None:
    """Call each with arguments of the types that `series.py` gives it."""
    tune_memory()
    values, grain = np.ones(400), tuning.GRAINS["day"]
    timeline = lay_out(Panel(pd.date_range("2024-01-01", periods=len(values)), values[None]), 1, Calendar())
    grid, pairs = timeline.grid, np.ones(len(timeline.grid.targets))
    noise = CountingNoise(pairs, pairs, pairs, timeline.is_anchor)
    track_bands(values, pairs, pairs, noise, True, False, 7, grain.band_memories, grid)
    correct(values, pairs, dict.fromkeys(tuning.REGRESSOR_PRIORS, pairs), grid)
    filtered = run_filters(values, values, values, 1, 1, build_bank(grain.alphas, ((0, 0),), (), timeline.reach), grid)
    level_regressors(values, filtered, pairs, timeline)
    counting_noise(pairs, 0, 1.0, profile_series(values, values, timeline), values, timeline, timeline.is_anchor)
    year_effects(values, timeline)
