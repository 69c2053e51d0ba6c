"""Active users, cohorts and growth accounting from a log of events."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

import pandas as pd

from daybreak.config.settings import Settings
from daybreak.config.sources import ACTIVITY_METRICS, ActivitySettings
from daybreak.core.errors import TooLittleHistory
from daybreak.core.observed import Snapshot
from daybreak.core.period import local_time, midnight
from daybreak.core.segment import Segment
from daybreak.warehouse.activity.counts import count_log
from daybreak.warehouse.activity.panels import Panels
from daybreak.warehouse.activity.plan import CountRequest
from daybreak.warehouse.log import open_log
from daybreak.warehouse.metrics import activity_metric


def read_activity(
    source: ActivitySettings,
    settings: Settings,
    *,
    now: datetime,
    as_of: date | None = None,
    segments: Sequence[Segment] = (),
    every_segment: bool = False,
    frame: pd.DataFrame | None = None,
) -> Snapshot:
    """Count a whole log, with no cache. Days run through `as_of`, or else to the latest event. Today is incomplete."""
    local = local_time(now, settings.timezone)
    end = min(as_of + timedelta(days=1), local.date()) if as_of else local.date()
    request = CountRequest(end, local, settings.calendar.week_start, tuple(segments), every_segment)
    with open_log(source, settings, frame) as log:
        panels = Panels(count_log(log, request), request, settings, to_the_end=as_of is not None)
    snapshot = activity_snapshot(panels, source, settings, midnight(end), now)
    return replace(snapshot, end=panels.dates[-1].to_pydatetime() + timedelta(days=1))


def activity_snapshot(
    panels: Panels, source: ActivitySettings, settings: Settings, end: datetime, read_at: datetime
) -> Snapshot:
    metrics, failures = {}, {}
    for name in ACTIVITY_METRICS:
        try:
            metrics[name] = panels.metric(activity_metric(name, source, settings))
        except TooLittleHistory as error:
            failures[name] = f"{name} has too little history. {error}"
    return Snapshot(end, read_at, metrics, failures, panels.activity(), too_young=frozenset(failures))
