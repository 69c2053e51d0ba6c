"""Replays history as the bot would have seen it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, get_args

import numpy as np
import pandas as pd

from daybreak.alerting.evaluate import score
from daybreak.alerting.scopes import false_alarm_rates
from daybreak.analyses.fitting import pieces
from daybreak.analyses.inputs import Data, Input, ReadOptions, open_input
from daybreak.anomalies.incident import Incident
from daybreak.anomalies.judging import assessment_table
from daybreak.anomalies.lifecycle import advance
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.noise import history_before
from daybreak.anomalies.scores import history_needed
from daybreak.anomalies.tuning import SERIES_SENSITIVITY
from daybreak.core.calendar import Calendar
from daybreak.core.errors import DaybreakError, InputError, TooLittleHistory, suggest
from daybreak.core.metric import Direction, Metric
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL
from daybreak.dataset.series import MODEL_FAILURE, MetricSeries

if TYPE_CHECKING:
    from daybreak.render.charts.plot import Plot

VALUES_PER_BATCH = 300_000
PLOTTED = 6


@dataclass(frozen=True)
class Rules:
    """What to try in place of the metric's own settings. None keeps a setting."""

    sensitivity: float | None = None
    good: Direction | None = None
    min_change: float | None = None
    alert_below: float | None = None
    alert_above: float | None = None

    def __post_init__(self) -> None:
        if self.sensitivity is not None and not 0 < self.sensitivity <= 365:
            raise InputError("The sensitivity is false incidents a year. Give a number above 0, up to 365.")
        if self.min_change is not None and not 0 <= self.min_change <= 1:
            raise InputError("The smallest change is a share of the expected value, from 0 to 1: 0.05 is 5%.")
        if self.good not in (None, *get_args(Direction)):
            raise InputError(f"'{self.good}' is not a direction. {suggest(str(self.good), get_args(Direction))}")

    def applied_to(self, metric: Metric) -> Metric:
        given = {name: value for name, value in vars(self).items() if value is not None and name != "sensitivity"}
        return replace(metric, alerts=True, **given)


@dataclass(frozen=True, eq=False)
class Detection:
    """The verdicts on some of the series."""

    table: pd.DataFrame
    panel: Panel
    incidents: list[Incident]


def detect(
    data: Data,
    *,
    total: bool = False,
    sensitivity: float | None = None,
    good: Direction | None = None,
    min_change: float | None = None,
    alert_below: float | None = None,
    alert_above: float | None = None,
    plot: Path | str | None = None,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Judge each date of a DataFrame, a file or a configured metric from the dates before it.

    Returns the `by` columns, `date`, `value`, `expected`, `lo_95`, `hi_95`, and:

    - `alert`: the date opens an incident, or is still abnormal in one;
    - `unusual`: the value is outside its band;
    - `incident`: the id of the incident that is open;
    - `reason`: why an unusual date did not alert, such as `below_limit` or `holiday`.

    `by` names independent series, each with its own `sensitivity` (false incidents a year on quiet data).
    With `total`, or for a configured metric, they are segments that share one budget with their total.
    `plot` names a PNG, SVG or PDF file for a chart of up to six series.
    """
    rules = Rules(sensitivity, good, min_change, alert_below, alert_above)
    parts = detections(open_input(data, **reading), rules, total, plot)
    return pd.concat([part.table for part in parts], ignore_index=True)


def detections(source: Input, rules: Rules, total: bool, plot: Path | str | None) -> Iterator[Detection]:
    """`detect`, some series at a time, so that memory does not grow with their number."""
    metric, rate = rules.applied_to(source.metric), rules.sensitivity or SERIES_SENSITIVITY
    if source.project:
        rate = false_alarm_rates(source.project.config, [metric.name], rules.sensitivity)[metric.name]
    is_shared = total or source.project is not None
    batches = [source.dataset.monitored(metric.name)] if is_shared else _batches(source)
    charts: list[Plot] = []
    for series in _with_enough_history(batches, metric):
        scores, panel = score(series), series.panel
        if failed := scores.replay.past.failed:
            raise DaybreakError(f"{metric.name}, {min(failed, key=str)}: {MODEL_FAILURE}")
        rows = range(len(panel.segments))
        monitors = (Monitor(metric, scores, family, rate) for family in ([rows] if is_shared else zip(rows)))
        replays = [advance(monitor, [], range(len(panel.dates))) for monitor in monitors]
        incidents = [incident for each in replays for incident in each.incidents]
        suppressed = {cell: reason for each in replays for cell, reason in each.suppressed.items()}
        detection = Detection(assessment_table(scores, incidents, suppressed), panel, incidents)
        if plot and len(charts) < PLOTTED:  # Saved at once, so that a bad file name is refused before any output.
            from daybreak.render.charts.files import save_chart

            charts += islice(_charts(detection, metric, series.calendar), PLOTTED - len(charts))
            save_chart(charts, Path(plot), source.settings.style)
        yield detection


def _batches(source: Input) -> Iterator[MetricSeries]:
    for series in source.independent():
        yield from pieces([series], max(VALUES_PER_BATCH // len(series.panel.dates), 1))


def _with_enough_history(batches: Iterable[MetricSeries], metric: Metric) -> Iterator[MetricSeries]:
    """Short series pass along with longer ones. If all are too short to alert, silence would mislead."""
    rest, held, longest, needed = iter(batches), [], 0, history_needed(metric.grain)
    for series in rest:
        held.append(series)
        has_value = np.pad(~np.isnan(series.panel.values), ((0, 0), (0, 1)))
        longest = max(longest, int(history_before(has_value, metric.grain).max()))
        if longest >= needed or metric.alert_below is not None or metric.alert_above is not None:
            return chain(held, rest)
    raise TooLittleHistory(f"{metric.name} has too little history: {longest} {metric.grain}s. Alerts need {needed}.")


def _charts(detection: Detection, metric: Metric, calendar: Calendar) -> Iterator["Plot"]:
    """The total's, and then those of the series with the most incidents."""
    from daybreak.render.charts.series import series_chart

    segments, counts = detection.panel.segments, Counter(incident.segment for incident in detection.incidents)
    for row in sorted(detection.table.index.unique(), key=lambda r: (segments[r] != TOTAL, -counts[segments[r]])):
        table = detection.table.loc[[row]].set_index("date").rename(columns={"expected": "forecast"})
        count = counts[segments[row]]
        title = f"{segments[row] or metric.title}: {count} incident{'s' * (count != 1)}"
        marked = table.assign(mark=table["alert"].map({True: "alert"}))
        yield series_chart(metric, marked, events=calendar.events, title=title)
