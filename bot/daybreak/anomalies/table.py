"""A replay's verdicts as a table."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from daybreak.anomalies.incident import Incident
from daybreak.anomalies.judging import bends
from daybreak.anomalies.scores import Scores
from daybreak.core.panel import long_table
from daybreak.core.segment import Segment


def verdict_table(scores: Scores, incidents: Iterable[Incident]) -> pd.DataFrame:
    """A row per series and date, from the series' first value on, indexed by the series' row in the panel."""
    panel, past = scores.panel, scores.replay.past
    forecasts = np.stack([past.expected, past.lo_95, past.hi_95])
    alert, names = np.zeros(panel.values.shape, bool), np.full(panel.values.shape, None)
    for incident in sorted(incidents, key=lambda incident: incident.opened):
        first, origin = scores.column_of[incident.opened], scores.column_of[incident.origin]
        last = scores.column_of.get(incident.baseline_ends, len(scores.dates) - 1)
        for row in {panel.row_of[incident.segment], panel.row_of[incident.focus]}:
            alert[row, [scores.column_of[date] for date in incident.abnormal]] = True
            names[row, first : scores.column_of[incident.latest.date] + (incident.state != "recovered")] = incident.id
        wider = (
            Segment(pairs)
            for size in range(len(incident.segment) + 1)
            for pairs in combinations(incident.segment, size)
        )
        rows = {panel.row_of[segment] for segment in (incident.focus, *wider) if segment in panel.row_of}
        for row in (row for row in rows if bends(scores, incident, row)):
            for t in range(first, last + 1):
                reading = scores.reading(row, origin, t)
                forecasts[:, row, t] = np.array([reading.expected, reading.lo_95, reading.hi_95], float)
    expected, lo_95, hi_95 = forecasts
    unusual = (panel.values < lo_95) | (panel.values > hi_95)
    columns = {"expected": expected, "lo_95": lo_95, "hi_95": hi_95, "alert": alert, "unusual": unusual}
    table = long_table(panel.segments, panel.dates, value=panel.values, **columns, incident=names)
    has_begun = np.logical_or.accumulate(~np.isnan(panel.values), axis=1)
    table.index //= len(panel.dates)
    return table[has_begun.ravel()].astype({"incident": "str"})
