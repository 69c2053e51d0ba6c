"""A page of classical diagnostics for one series."""

from pathlib import Path
from typing import Unpack

import pandas as pd

from daybreak.analyses.inputs import Data, ReadOptions, open_input
from daybreak.core.errors import InputError
from daybreak.forecast import diagnostics
from daybreak.render.diagnosis import findings, save_diagnosis


def diagnose(data: Data, *, out: Path | str | None = None, **reading: Unpack[ReadOptions]) -> pd.DataFrame:
    """Test one series for stationarity, season and spread, and its one-step errors for leftover pattern.

    `data` and `reading` are as in `forecast`. With `by`, the segments' total is examined. The result has a row per
    check, with `statistic`, `p_value` and a sentence of `meaning`. `out` names an HTML or PDF file for the page,
    which adds rolling statistics, the decomposition, and the ACF and PACF.
    """
    source = open_input(data, **reading)
    if source.by and not reading.get("by"):
        raise InputError("The data has a column for each of several series. Choose one with --value.")
    series = source.dataset.series(source.metric.name)
    found = diagnostics.diagnose(series.panel, series.calendar)
    if out:
        save_diagnosis(found, source.metric, source.settings.name, Path(out), source.settings.style)
    return findings(found, source.metric, source.settings.style)
