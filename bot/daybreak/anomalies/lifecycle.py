"""The incident state machine, which `detect` and the bot both run.

On each date, open incidents are followed first. One may escalate, or close as recovered, accepted or expired. Then
each of the date's signals opens an incident, unless `suppression_reason` names a reason why it should not.

An incident is judged against its baseline, the forecast from before it began, because later forecasts follow it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import median
from typing import Literal

import numpy as np
import pandas as pd

from daybreak.anomalies import tuning
from daybreak.anomalies.incident import Change, ChangeKind, Incident, incident_id
from daybreak.anomalies.monitor import Monitor, Signal
from daybreak.anomalies.noise import DATES_A_WEEK
from daybreak.anomalies.scores import Scores
from daybreak.core.calendar import Event
from daybreak.core.segment import Segment

Suppression = Literal[
    "known_incident",
    "rebound",
    "below_min_change",
    "new_segment",
    "inside_band",
    "declared_event",
    "forecast_moved",
]
"""Why a signal opens no incident."""


def advance(monitor: Monitor, incidents: Iterable[Incident], columns: range) -> tuple[list[Incident], list[Change]]:
    """The incidents after a run of dates, given those before it, and what changed."""
    current, dates = list(incidents), monitor.scores.dates
    past: list[Incident] = []
    changes: list[Change] = []
    has_thresholds = monitor.metric.alert_below is not None or monitor.metric.alert_above is not None
    busy_until = datetime.max
    for t in columns if monitor.metric.alerts else ():
        if not has_thresholds:  # For speed, skip dates on which nothing can happen, and set old incidents aside.
            if t not in monitor.signals and dates[t] > busy_until:
                continue
            past += [incident for incident in current if _is_long_closed(incident, dates[t])]
            current = [incident for incident in current if not _is_long_closed(incident, dates[t])]
        followed = [_follow(monitor, i, t) if i.state == "open" else (i, None) for i in current]
        current = [incident for incident, _ in followed]
        opened = _open_incidents(monitor, current, t)
        current += opened
        changes += [Change.to(i, kind) for i, kind in followed if kind] + [Change.to(i, "opened") for i in opened]
        busy_until = max((i.baseline_ends if i.closed else datetime.max for i in current), default=datetime.min)
    return sorted(past + current, key=lambda incident: incident.opened), changes


def _is_long_closed(incident: Incident, date: datetime) -> bool:
    """Whether it can suppress no more signals. A drift that began in its aftermath may take as long again to show."""
    return incident.closed is not None and date - incident.closed > 2 * tuning.AFTERMATH


# Following an open incident


def _follow(monitor: Monitor, incident: Incident, t: int) -> tuple[Incident, ChangeKind | None]:
    """The incident after date t, and the change to announce, if any."""
    scores, date, sign = monitor.scores, monitor.scores.dates[t], incident.sign
    row, origin = scores.panel.row_of.get(incident.segment), scores.column_of.get(incident.origin)
    if row is None or origin is None:  # The segment is no longer monitored, or history was cut short.
        return incident.closed_as("expired"), "expired"
    incident = replace(incident, readings=(*incident.readings, scores.observation(row, origin, t)))
    threshold = monitor.threshold_passed(t, sign) if row == monitor.rows[0] else None
    rows = {row, scores.panel.row_of.get(incident.focus, row)} if incident.trigger != "threshold" else set()
    strength = max((sign * scores.score(r, origin, t) / monitor.limit(r, sign, t) for r in rows), default=0)
    if threshold is not None or strength >= tuning.STILL_ABNORMAL:
        incident = replace(incident, abnormal=(*incident.abnormal, date))
        residual = sign * scores.residual(row, origin, t)
        is_much_worse = incident.harmful and strength >= 1 and residual >= tuning.ESCALATION * incident.announced > 0
        if is_much_worse or (threshold is not None and incident.threshold is None):
            return replace(incident, announced=residual, threshold=threshold), "escalated"
    elif _can_show_recovery(incident) and all(_has_recovered(scores, incident, r, origin, t) for r in rows):
        return incident.closed_as("recovered"), "recovered"
    if threshold is not None or incident.trigger == "threshold":
        return incident, None
    if not incident.harmful and date - incident.opened >= tuning.ACCEPT_AFTER:
        return incident.closed_as("accepted"), "accepted"
    if date - incident.opened >= tuning.EXPIRE_AFTER:
        return incident.closed_as("expired"), "expired"
    return incident, None


def _can_show_recovery(incident: Incident) -> bool:
    """A missing date cannot end an incident, nor can a brief lull. A closed Sunday cannot end a drop."""
    latest, usual = incident.latest, incident.headline.expected
    if latest.value is None or latest.date - incident.last_abnormal < tuning.RECOVERY_WAIT:
        return False
    return incident.sign > 0 or not usual or abs(latest.expected or 0) >= tuning.QUIET_DATE * abs(usual)


def _has_recovered(scores: Scores, incident: Incident, row: int, origin: int, t: int) -> bool:
    """A score falls as the baseline ages, even if the value stays down. So the residual must have shrunk too."""
    score = incident.sign * scores.score(row, origin, t)
    opening = abs(scores.residual(row, origin, scores.column_of[incident.opened]))
    has_shrunk = incident.sign * scores.residual(row, origin, t) <= tuning.RECOVERED_SHARE * opening
    return math.isnan(score) or (has_shrunk and score < tuning.NORMAL_SCORE)


# Opening incidents


def _open_incidents(monitor: Monitor, incidents: Sequence[Incident], t: int) -> list[Incident]:
    """The widest series that signals gets the incident. Segments within it that moved the same way are part of it."""
    signals = [*monitor.signals.get(t, ()), *_relapses(monitor, incidents, t)]
    signals = [signal for signal in signals if not suppression_reason(monitor, incidents, signal)]
    opened: list[Incident] = []
    while signals:
        lead = min(signals, key=lambda s: (len(monitor.segment(s.row)), -abs(s.score)))
        widest = monitor.segment(lead.row)
        inside = [s for s in signals if s.sign == lead.sign and monitor.segment(s.row).is_within(widest)]
        focus = max(inside, key=lambda s: abs(s.score))
        opened.append(_new_incident(monitor, lead, monitor.segment(focus.row)))
        signals = [s for s in signals if s not in inside and not _is_due_to_incident(monitor, opened[-1], s)]
    return opened + list(_threshold_incidents(monitor, [*incidents, *opened], t))


def _relapses(monitor: Monitor, incidents: Sequence[Incident], t: int) -> Iterator[Signal]:
    """Signals against the baseline of an incident that just recovered. The current forecast may still be too low."""
    scores = monitor.scores
    for incident in incidents:
        row, origin = scores.panel.row_of.get(incident.segment), scores.column_of.get(incident.origin)
        if incident.latest.date < scores.dates[t] <= incident.baseline_ends and row is not None and origin is not None:
            score = scores.score(row, origin, t)
            if incident.sign * score >= monitor.limit(row, incident.sign, t):
                yield Signal(row, t, t, origin, score)


def _threshold_incidents(monitor: Monitor, incidents: Sequence[Incident], t: int) -> Iterator[Incident]:
    """A passed threshold opens an incident, unless one is open, or was accepted and the value has not come back."""
    for sign in (-1, 1):
        if monitor.threshold_passed(t, sign) is None:
            continue
        own = [i for i in incidents if i.segment == monitor.scope and i.sign == sign]
        if not any(i.state == "open" or (i.state == "accepted" and _stayed_past(monitor, i, t)) for i in own):
            incident = _new_incident(monitor, Signal(monitor.rows[0], t, t, t, sign), monitor.scope)
            yield replace(incident, trigger="threshold", harmful=True)


def _stayed_past(monitor: Monitor, incident: Incident, t: int) -> bool:
    since = monitor.scores.column_of.get(incident.latest.date, 0)
    values = monitor.scores.panel.values[monitor.rows[0], since:t]
    return incident.threshold is not None and not (incident.sign * (values - incident.threshold) <= 0).any()


def _new_incident(monitor: Monitor, signal: Signal, focus: Segment) -> Incident:
    scores, metric, segment = monitor.scores, monitor.metric, monitor.segment(signal.row)
    opened = scores.dates[signal.t]
    name = incident_id(metric, monitor.scope, segment, opened, signal.sign)
    return Incident(
        id=name,
        group=name,
        metric=metric.name,
        grain=scores.panel.grain,
        segment=segment,
        direction="up" if signal.sign > 0 else "down",
        harmful=monitor.is_harmful(signal.sign),
        trigger="jump" if signal.start == signal.t else "drift",
        start=scores.dates[signal.start],
        opened=opened,
        origin=scores.dates[signal.origin],
        focus=focus,
        readings=tuple(scores.observation(signal.row, signal.origin, t) for t in range(signal.start, signal.t + 1)),
        abnormal=(opened,),
        announced=max(0.0, signal.sign * scores.residual(signal.row, signal.origin, signal.t)),
        scope=monitor.scope,
        threshold=monitor.threshold_passed(signal.t, signal.sign) if segment == monitor.scope else None,
    )


# Suppression rules


def suppression_reason(monitor: Monitor, incidents: Iterable[Incident], signal: Signal) -> Suppression | None:
    """The first reason why the signal should open no incident, given the open and recent ones. None if it should."""
    for incident in incidents:
        if _is_due_to_incident(monitor, incident, signal):
            return "known_incident" if signal.sign == incident.sign else "rebound"
    return next((reason for reason, applies in SUPPRESSION_RULES.items() if applies(monitor, signal)), None)


def _is_due_to_incident(monitor: Monitor, incident: Incident, signal: Signal) -> bool:
    """Whether the signal is part of this incident, or only the series' return from it."""
    scores, segment, start = monitor.scores, monitor.segment(signal.row), monitor.scores.dates[signal.start]
    origin, focus = scores.column_of.get(incident.origin), scores.panel.row_of.get(incident.focus)
    if origin is None or focus is None or incident.state == "corrected" or not segment.overlaps(incident.segment):
        return False
    if incident.closed and start - incident.closed > tuning.AFTERMATH:
        return False
    if signal.sign != incident.sign:
        # When an outage ends, the series jumps above a forecast that had followed it down. That is a rebound, unless
        # it is also above the baseline: by the full limit while the baseline is in use, and by less afterwards.
        is_in_use = incident.state != "recovered" or start <= incident.baseline_ends
        needed = monitor.limit(signal.row, signal.sign, signal.t) if is_in_use else tuning.NORMAL_SCORE
        return start > incident.start and not signal.sign * scores.score(signal.row, origin, signal.t) >= needed
    if incident.state == "recovered":
        return start <= incident.last_abnormal
    if incident.closed:
        return _is_the_new_level(monitor, incident, signal)
    if segment.is_within(incident.focus) or segment == incident.segment:
        return True
    if start <= incident.opened and segment.is_within(incident.segment):
        return True
    # A drop in country=US belongs to an incident in platform=ios only if that incident is at least half its size.
    gap = scores.gap(signal.row, signal.origin, signal.t)
    return segment.overlaps(incident.focus) and abs(gap) <= 2 * abs(scores.gap(focus, origin, signal.t))


def _is_the_new_level(monitor: Monitor, incident: Incident, signal: Signal) -> bool:
    """Whether the series has stayed where an accepted or expired incident left it, and has gone no further."""
    scores, row = monitor.scores, signal.row
    origin, last = scores.column_of[incident.origin], scores.column_of[incident.latest.date]
    level, now = (signal.sign * scores.residual(row, origin, t) for t in (last, signal.t))
    between = (signal.sign * scores.residual(row, origin, t) for t in range(last + 1, signal.t))
    if any(residual <= tuning.RECOVERED_SHARE * level for residual in between):  # It came back, so this is new.
        return scores.dates[signal.start] <= incident.last_abnormal
    return not now - level >= monitor.limit(row, signal.sign, signal.t) * scores.deviation(row, origin)


def _is_below_min_change(monitor: Monitor, signal: Signal) -> bool:
    expected = monitor.scores.expected(signal.row, signal.origin, signal.t)
    gap = monitor.scores.panel.values[signal.row, signal.t] - expected
    return bool(abs(gap) < monitor.metric.min_change * abs(expected))


def _is_new_segment(monitor: Monitor, signal: Signal) -> bool:
    """A segment that has only just had its first values, such as a new country, has no normal yet."""
    panel = monitor.scores.panel
    active_dates = np.count_nonzero(np.abs(panel.values[signal.row, : signal.start]) > 0)
    return signal.row != monitor.rows[0] and bool(active_dates < tuning.WARM_UP[panel.grain])


def _is_inside_band(monitor: Monitor, signal: Signal) -> bool:
    """A jump must lie outside its printed 95% band. A drift need not: its evidence is several dates added up."""
    if signal.start != signal.t:
        return False
    seen = monitor.scores.observation(signal.row, signal.origin, signal.t)
    value = monitor.scores.panel.values[signal.row, signal.t]
    return seen.lo_95 is None or seen.hi_95 is None or not (value < seen.lo_95 or value > seen.hi_95)


def _is_due_to_an_event(monitor: Monitor, signal: Signal) -> bool:
    return any(_is_due_to_event(monitor, event, signal) for event in monitor.scores.replay.calendar.events)


def _is_due_to_event(monitor: Monitor, event: Event, signal: Signal) -> bool:
    """During a declared event, these do not alert: any move on its first day, more of that move, and good news.

    Nor does a return to the level from before it. An outage in the middle of a campaign is none of these.
    """
    scores, row, sign, t = monitor.scores, signal.row, signal.sign, signal.t
    began, day = scores.dates[signal.start].date(), scores.dates[t].date()
    if day < event.first_day or began > event.last_day + tuning.AFTERMATH:
        return False
    edges = (event.first_day, event.first_day + timedelta(days=1), event.last_day + timedelta(days=1))
    first, second_day, end = scores.panel.dates.searchsorted(pd.DatetimeIndex(edges)).tolist()

    def has_moved(way: int, until: int) -> bool:
        least = tuning.EVENT_SCORE * scores.deviation(row, first)
        return any(way * scores.residual(row, first, column) >= least for column in range(first, min(until, t + 1)))

    if began <= event.last_day and (t < second_day or has_moved(sign, second_day) or monitor.is_welcome(sign)):
        return True
    return has_moved(-sign, end) and not sign * scores.score(row, first, t) >= tuning.EVENT_SCORE


def _only_the_forecast_moved(monitor: Monitor, signal: Signal) -> bool:
    """Whether the value is like those of its weekday in earlier weeks, so that it is the forecast which is off."""
    scores, origin, t = monitor.scores, signal.origin, signal.t
    if origin != signal.start:  # A relapse is like the incident's own dates, which proves nothing.
        return False
    week = DATES_A_WEEK.get(scores.panel.grain, 1)
    nearest = math.ceil((t + 1 - origin) / week)
    weekly = _own_moves(scores, signal, [week * (nearest + back) for back in range(tuning.WEEKS_COMPARED)])
    # A drift must also show before growth is allowed for, because growth that stalls is not a leak.
    if not weekly or median(net if origin == t else min(raw, net) for raw, net in weekly) >= tuning.OWN_MOVE:
        return False
    # When a monthly billing run fails, its day looks like any other weekday, but not like that day in earlier months.
    if scores.replay.recurring[signal.row, t]:
        return False
    monthly = _own_moves(scores, signal, _monthly_lags(scores, t))
    return len(monthly) < 2 or min(map(min, monthly)) < tuning.OWN_MOVE


def _monthly_lags(scores: Scores, t: int) -> list[int]:
    """For daily data, how many days before t its day of the month fell the last two times."""
    if scores.panel.grain != "day":
        return []
    date = scores.panel.dates[t]
    step = pd.offsets.MonthEnd() if date.is_month_end else pd.DateOffset(months=1)
    columns = (scores.column_of.get(date - step * times) for times in (1, 2))
    return [t - column for column in columns if column is not None]


def _own_moves(scores: Scores, signal: Signal, lags: Sequence[int]) -> list[tuple[float, float]]:
    """For each lag with a value, the series' change over that lag as a share of the residual: raw, and net of growth.

    A value 30% below both its forecast and last week's has a share of 1. One equal to last week's has 0.
    Growth is the median change over the same lag in the week before the signal's origin.
    """
    row, origin, t = signal.row, signal.origin, signal.t
    residual, week = scores.residual(row, origin, t), DATES_A_WEEK.get(scores.panel.grain, 3)
    shares, columns = [], np.array([*range(origin - week, origin), t])
    for *before, change in scores.changes(row, columns, np.array(lags, int)).tolist():
        growth = median([earlier for earlier in before if not math.isnan(earlier)] or [0.0])
        if residual and not math.isnan(change):
            shares.append((change / residual, (change - growth) / residual))
    return shares


SUPPRESSION_RULES: dict[Suppression, Callable[[Monitor, Signal], bool]] = {
    "below_min_change": _is_below_min_change,
    "new_segment": _is_new_segment,
    "inside_band": _is_inside_band,
    "declared_event": _is_due_to_an_event,
    "forecast_moved": _only_the_forecast_moved,
}
"""The rules that need no earlier incident, in the order in which they are tried."""
