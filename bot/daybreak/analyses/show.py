"""A metric's actual values, by period and segment."""

from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from daybreak.analyses.inputs.base import configured_input
from daybreak.analyses.inputs.options import ReadOptions
from daybreak.core.errors import InputError
from daybreak.core.period import Grain, midnight, read_day


def show(
    metric: str,
    *,
    start: date | str | None = None,
    end: date | str | None = None,
    grain: Grain | None = None,
    by: str | Sequence[str] = (),
    as_of: date | str | None = None,
    config: Path | str = "config.toml",
) -> pd.DataFrame:
    """A row for each complete period that begins from `start` through `end`: `date`, `value` and any `by` columns."""
    first, last = (read_day(day, option) if day else None for day, option in ((start, "--from"), (end, "--to")))
    if first and last and first > last:
        raise InputError(f"--from {first} is later than --to {last}. Swap them.")
    reading: ReadOptions = {"config": config, "by": by}
    if grain:
        reading["grain"] = grain
    if as_of:
        reading["as_of"] = as_of
    source = configured_input(metric, reading)
    observed = source.dataset.metrics[metric]
    whole = observed.leaves if source.by else observed.total
    panel = whole.since(midnight(first)) if first else whole
    panel = panel.before(midnight(last) + timedelta(days=1)) if last and last < date.max else panel
    if panel.dates.empty:
        has = (
            f" Its dates run from {whole.dates[0]:%Y-%m-%d} to {whole.dates[-1]:%Y-%m-%d}." if len(whole.dates) else ""
        )
        raise InputError(f"{metric} has no complete {whole.grain} that begins on those days.{has}")
    return panel.to_frame()[["date", "value", *source.by]].sort_values(["date", *source.by], ignore_index=True)
