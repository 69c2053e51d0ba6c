"""Replays history as the bot would have seen it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, get_args

import pandas as pd

from daybreak.alerting.lookouts import budget_of, watched_panel, without_clock_changes
from daybreak.analyses.source import Data, ReadOptions, Source, open_source
from daybreak.anomalies.incident import Incident
from daybreak.anomalies.judging import assessment_table
from daybreak.anomalies.lifecycle import advance
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.scores import LEADS, Scores, history_needed
from daybreak.anomalies.tuning import SERIES_SENSITIVITY
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory, suggest
from daybreak.core.metric import Direction, Metric
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL
from daybreak.forecast.engine import replay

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
    - `incident`: the id of the incident that is open.

    `by` names independent series, each with its own `sensitivity` (false incidents a year on quiet data).
    With `total`, or for a configured metric, they are segments that share one budget with their total.
    `plot` names a PNG, SVG or PDF file for a chart of up to six series.
    """
    rules = Rules(sensitivity, good, min_change, alert_below, alert_above)
    parts = detections(open_source(data, **reading), rules, total, plot)
    return pd.concat([part.table for part in parts], ignore_index=True)


def detections(source: Source, rules: Rules, total: bool, plot: Path | str | None) -> Iterator[Detection]:
    """`detect`, some series at a time, so that memory does not grow with their number."""
    metric, budget, calendar = rules.applied_to(source.metric), rules.sensitivity or SERIES_SENSITIVITY, source.calendar
    if source.project:
        from daybreak.alerting.feedback import noted_events

        budget = budget_of(source.project, metric.name, rules.sensitivity)
        calendar = replace(calendar, events=calendar.events + noted_events(source.project)).for_metric(metric.name)
    is_shared = total or source.project is not None
    panels = [watched_panel(source.observed())] if is_shared else _batches(source)
    charts: list[Plot] = []
    for panel in _with_enough_history(panels, metric):
        scores = Scores(replay(without_clock_changes(panel, source.settings.timezone), calendar, leads=LEADS))
        rows = range(len(panel.segments))
        lookouts = (Monitor(metric, scores, family, budget) for family in ([rows] if is_shared else zip(rows)))
        incidents = [i for lookout in lookouts for i in advance(lookout, [], range(len(panel.dates)))[0]]
        detection = Detection(assessment_table(scores, incidents), panel, incidents)
        if plot and len(charts) < PLOTTED:  # Saved at once, so that a bad file name is refused before any output.
            from daybreak.render.charts.files import save_chart

            charts += islice(_charts(detection, metric, calendar), PLOTTED - len(charts))
            save_chart(charts, Path(plot), source.settings.style)
        yield detection


def _batches(source: Source) -> Iterator[Panel]:
    for panel in source.independent():
        size = max(VALUES_PER_BATCH // len(panel.dates), 1)
        for start in range(0, len(panel.segments), size):
            yield panel.select(panel.segments[start : start + size])


def _with_enough_history(panels: Iterable[Panel], metric: Metric) -> Iterator[Panel]:
    """Short series pass along with longer ones. If all are too short to alert, silence would mislead."""
    rest, held, longest, needed = iter(panels), [], 0, history_needed(metric.grain)
    for panel in rest:
        held.append(panel)
        longest = max(longest, pd.notna(panel.values).sum(axis=1).max())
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
