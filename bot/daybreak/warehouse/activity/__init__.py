"""Active users, cohorts and growth accounting from a log of events."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd

from daybreak.catalog.metrics import log_metrics
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.period import Grain, local_time, midnight
from daybreak.core.segment import Segment
from daybreak.warehouse.activity import tuning
from daybreak.warehouse.activity.counts import count_log
from daybreak.warehouse.activity.measures import Measures
from daybreak.warehouse.activity.panels import Panels
from daybreak.warehouse.activity.plan import CountRequest
from daybreak.warehouse.log import open_log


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
    settings = settings.model_copy(update={"activity": source})
    request = CountRequest(
        end, local, settings.calendar.week_start, tuple(segments), every_segment, measures=Measures.of(settings)
    )
    with open_log(source, settings, frame) as log:
        panels = Panels(count_log(log, request), request, settings, to_the_end=as_of is not None, reach=0)
    snapshot = activity_snapshot(panels, settings, midnight(end), now)
    return replace(snapshot, end=panels.dates[-1].to_pydatetime() + timedelta(days=1))


def activity_snapshot(panels: Panels, settings: Settings, end: datetime, read_at: datetime) -> Snapshot:
    metrics, failures, too_young = {}, {}, set()
    for name, metric in log_metrics(settings).items():
        try:
            metrics[name] = panels.metric(metric)
        except TooLittleHistory as error:
            failures[name] = f"{name} has too little history. {error}"
            too_young.add(name)
        except InputError as error:
            failures[name] = f"{name}: {error}"
    activity = replace(panels.activity(), retention_grain=_retention_grain(metrics))
    return Snapshot(end, read_at, metrics, failures, activity, too_young=frozenset(too_young))


def _retention_grain(metrics: Mapping[str, Observed]) -> Grain:
    """It goes by all the cohorts there have been, so that a report does not change its metrics from day to day."""
    back: dict[Grain, float] = {}
    for observed in metrics.values():
        if (retention := observed.metric.retention) and observed.metric.name == retention.name and retention.age == 1:
            users, sizes = observed.total.parts
            back[retention.grain] = users.sum() / max(np.count_nonzero(sizes), 1)
    if "week" not in back or back.get("day", 0) >= tuning.FEWEST_BACK_DAILY:
        return "day"
    return "week" if "month" not in back or back["week"] >= tuning.FEWEST_BACK_WEEKLY else "month"
