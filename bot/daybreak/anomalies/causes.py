"""Explains incidents, and groups those that have one cause."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby

import numpy as np
import pandas as pd

from daybreak.anomalies import tuning
from daybreak.anomalies.explain import cost_of, explain
from daybreak.anomalies.incident import Incident
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.period import Period
from daybreak.core.segment import Segment
from daybreak.core.tree import tree_of


def with_explanation(incident: Incident, panel: Panel, metrics: Mapping[str, Observed], calendar: Calendar) -> Incident:
    """Split the gap from the incident's onset to its last abnormal date. `panel` holds its series."""
    start, end = incident.onset, Period.starting(incident.last_abnormal, incident.grain).end
    readings = [r for r in incident.readings if start <= r.date < end and r.gap is not None]
    if not readings or incident.segment not in panel.row_of:
        return incident
    series = panel.select([incident.segment]).between(readings[0].date, end)
    expected = pd.Series({r.date: r.expected for r in readings}, dtype=float).reindex(series.dates).to_numpy()[None]
    judged = replace(series, values=np.where(np.isnan(expected), np.nan, series.values))
    overall = metrics[incident.metric].metric.arithmetic.combine(expected, judged)[0]
    try:
        found = explain(
            metrics, incident.metric, start, end, calendar, expected=float(overall), within=incident.segment
        )
    except InputError:  # Too little came before it. The alert still goes out.
        return incident
    return replace(incident, explanation=replace(found, cost=cost_of(found, metrics, calendar)))


def join_groups(new: Iterable[Incident], known: Iterable[Incident], metrics: Mapping[str, Metric]) -> list[Incident]:
    """Each new incident, in the group of the earliest one with the same cause.

    Of those that are noticed together, the top of the tree comes first. Other ties go by the order of `metrics`.
    """
    order = {name: place for place, name in enumerate(metrics)}
    earlier, joined = [incident for incident in known if incident.metric in metrics], []
    in_order = sorted(new, key=lambda i: (_noticed(i, metrics), not i.harmful, order[i.metric]))
    for _, together in groupby(in_order, lambda i: _noticed(i, metrics)):
        for incident in top_first(list(together), metrics):
            match = next((other for other in earlier if _share_a_cause(incident, other, metrics)), incident)
            joined.append(replace(incident, group=match.group))
            earlier.append(joined[-1])
    return joined


def top_first(incidents: Sequence[Incident], metrics: Mapping[str, Metric]) -> list[Incident]:
    """The incidents, with the one whose tree holds most of the others first. Otherwise their order stands."""
    names = {incident.metric for incident in incidents}
    below = {name: len(tree_of(name, metrics).parts & names) for name in names}
    return sorted(incidents, key=lambda incident: -below[incident.metric])


def _share_a_cause(new: Incident, other: Incident, metrics: Mapping[str, Metric]) -> bool:
    """Whether one segment is named for both, or they opened together or were traced to one factor.

    In the last two cases, they must not have been put down to disjoint segments.
    """
    noticed = _noticed(new, metrics)
    lag = timedelta(days=metrics[other.metric].lag_days)
    if "gap" in (new.trigger, other.trigger):  # Lost dates are one story, and no part of any other.
        return (new.trigger, new.scope) == (other.trigger, other.scope) and noticed == _noticed(other, metrics)
    if new.scope != other.scope or (other.closed and other.closed + lag <= noticed):
        return False
    ours, theirs = _causes(new), _causes(other)
    if any(a.is_within(b) or b.is_within(a) for a in ours for b in theirs):
        return True
    has_same_factor = bool(_moved(new) & _moved(other))
    if not has_same_factor and abs(noticed - _noticed(other, metrics)) > tuning.SAME_CAUSE_WITHIN:
        return False
    return not ours or not theirs or any(a.overlaps(b) for a in ours for b in theirs)


def _noticed(incident: Incident, metrics: Mapping[str, Metric]) -> datetime:
    """Day-7 retention is dated by its cohort, but an outage hurts it seven days after that."""
    return incident.opened + timedelta(days=metrics[incident.metric].lag_days)


def _moved(incident: Incident) -> set[tuple[str, bool]]:
    """Its metric and the main factors below it, each with whether it rose."""
    factors = incident.explanation.main_factors if incident.explanation else ()
    return {(incident.metric, incident.sign > 0), *((each.name, each.actual > each.expected) for each in factors)}


def _causes(incident: Incident) -> list[Segment]:
    named = [cause.segment for cause in incident.explanation.causes] if incident.explanation else []
    return [segment for segment in named or [incident.segment] if segment != incident.scope]
