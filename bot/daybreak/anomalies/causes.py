"""Attaches its explanation to an incident."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from daybreak.anomalies.explain import explain
from daybreak.anomalies.incident import Incident
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.period import Period


def with_explanation(incident: Incident, panel: Panel, metrics: Mapping[str, Observed], calendar: Calendar) -> Incident:
    """Split the gap from the incident's start to its last abnormal date. `panel` holds its series."""
    end = Period.containing(incident.last_abnormal, incident.grain, incident.start.weekday()).end
    readings = [r for r in incident.readings if r.date < end and r.gap is not None]
    if not readings or incident.segment not in panel.row_of:
        return incident
    expected = np.array([reading.expected for reading in readings], float)
    if panel.denominators is not None:
        columns = panel.dates.get_indexer([reading.date for reading in readings])
        overall = np.average(expected, weights=panel.denominators[panel.row_of[incident.segment], columns])
    else:
        kind = metrics[incident.metric].metric.kind
        overall = expected.sum() if kind == "sum" else expected[-1] if kind == "level" else expected.mean()
    try:
        found = explain(
            metrics, incident.metric, incident.start, end, calendar, expected=float(overall), within=incident.segment
        )
    except InputError:  # Too little came before it. The alert still goes out.
        return incident
    return replace(incident, explanation=found)
