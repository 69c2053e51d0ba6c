"""Assesses one date of a series, or every date of a panel."""

from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from daybreak.anomalies.assessment import Assessment, Status
from daybreak.anomalies.incident import Incident
from daybreak.anomalies.scores import Scores
from daybreak.anomalies.suppression import Suppression
from daybreak.core.panel import long_table
from daybreak.core.segment import Segment


def assess(scores: Scores, incidents: Iterable[Incident], row: int, t: int) -> Assessment:
    """Series `row` on date t. `incidents` are the metric's, oldest first."""
    date, segment = scores.dates[t], scores.panel.segments[row]
    current = [i for i in incidents if i.opened <= date <= i.baseline_ends and _is_affected(scores, i, row)]
    own = [incident for incident in current if segment in (incident.segment, incident.focus)]
    origin = scores.column_of.get(current[-1].origin, t) if current else t
    reading, value = scores.observation(row, origin, t), scores.panel.values[row, t]
    status: Status
    if reading.value is not None and any(i.state != "recovered" or date < i.latest.date for i in own):
        status = "alert"
    elif reading.value is None or reading.lo_95 is None or reading.hi_95 is None:
        status = "unjudged"
    else:
        status = "normal" if reading.lo_95 <= value <= reading.hi_95 else "unusual"
    return Assessment(reading, status, scores.shortfall.share if t == len(scores.dates) - 1 else 0.0)


def _is_affected(scores: Scores, incident: Incident, row: int) -> bool:
    """Whether the series is the incident's own, or a wider one that the incident moved by a standard deviation.

    Such a series is shown against the incident's baseline, so that a total does not get used to its segment's outage.
    """
    segment, own_row = scores.panel.segments[row], scores.panel.row_of.get(incident.segment)
    if segment in (incident.segment, incident.focus):
        return True
    origin, t = scores.column_of.get(incident.origin), scores.column_of.get(incident.opened)
    if own_row is None or origin is None or t is None or not incident.segment.is_within(segment):
        return False
    weight = 1 if scores.panel.denominators is None else scores.panel.denominators[row, t]
    noise = scores.deviation(row, origin) * scores.expected(row, origin, t) * weight
    return bool(abs(scores.gap(own_row, origin, t)) >= abs(noise))


def assessment_table(
    scores: Scores, incidents: Iterable[Incident], suppressed: Mapping[tuple[int, int], Suppression]
) -> pd.DataFrame:
    """A row per series and date, from the series' first value on, indexed by the series' row in the panel."""
    panel, past = scores.panel, scores.replay.past
    forecasts = np.stack([past.expected, past.lo_95, past.hi_95])
    alert, names = np.zeros(panel.values.shape, bool), np.full(panel.values.shape, None)
    reasons = np.array(["too_little_history", "below_limit"], object)[scores.can_alert.astype(int)]
    for incident in sorted(incidents, key=lambda incident: incident.opened):
        first, origin = scores.column_of[incident.opened], scores.column_of[incident.origin]
        last = int(panel.dates.searchsorted(incident.baseline_ends, "right")) - 1
        for row in {panel.row_of[incident.segment], panel.row_of[incident.focus]}:
            alert[row, [scores.column_of[date] for date in incident.abnormal]] = True
            names[row, first : scores.column_of[incident.latest.date] + (incident.state != "recovered")] = incident.id
        wider = (
            Segment(pairs)
            for size in range(len(incident.segment) + 1)
            for pairs in combinations(incident.segment, size)
        )
        rows = {panel.row_of[segment] for segment in (incident.focus, *wider) if segment in panel.row_of}
        for row in (row for row in rows if _is_affected(scores, incident, row)):
            reasons[row, first : scores.column_of[incident.latest.date] + 1] = "known_incident"
            for t in range(first, last + 1):
                reading = scores.observation(row, origin, t)
                forecasts[:, row, t] = np.array([reading.expected, reading.lo_95, reading.hi_95], float)
    expected, lo_95, hi_95 = forecasts
    unusual = (panel.values < lo_95) | (panel.values > hi_95)
    for cell, reason in suppressed.items():
        reasons[cell] = reason
    reasons[alert | ~unusual] = None
    columns = {"expected": expected, "lo_95": lo_95, "hi_95": hi_95, "alert": alert, "unusual": unusual}
    table = long_table(panel.segments, panel.dates, value=panel.values, **columns, incident=names, reason=reasons)
    has_begun = np.logical_or.accumulate(~np.isnan(panel.values), axis=1)
    table.index //= len(panel.dates)
    return table[has_begun.ravel()].astype({"incident": "str", "reason": "str"})
