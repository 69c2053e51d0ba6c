"""The incident state machine, which `detect` and the bot both run.

On each date, open incidents are followed first. One may escalate, or close as recovered, accepted or expired. Then
each of the date's signals opens an incident, unless `suppression_reason` names a reason why it should not.

An incident is judged against its baseline, the forecast from before it began, because later forecasts follow it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from daybreak.anomalies import tuning
from daybreak.anomalies.assessment import Observation, overall_change
from daybreak.anomalies.incident import Change, ChangeKind, Incident, incident_id
from daybreak.anomalies.monitor import Monitor, Signal
from daybreak.anomalies.scores import Scores
from daybreak.anomalies.suppression import Suppression, is_due_to_incident, suppression_reason
from daybreak.core.segment import Segment


class Progress(NamedTuple):
    incidents: list[Incident]
    changes: list[Change]
    suppressed: dict[tuple[int, int], Suppression]
    """By row and date, why each signal did not alert. One that is part of a new incident is `known_incident`."""


def advance(
    monitor: Monitor, incidents: Iterable[Incident], columns: range, since: datetime = datetime.min
) -> Progress:
    """The incidents after a run of dates, given those before it, and what changed. Those closed before `since` go."""
    current, dates = list(incidents), monitor.scores.dates
    past: list[Incident] = []
    changes: list[Change] = []
    suppressed: dict[tuple[int, int], Suppression] = {}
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
        signals = [*monitor.signals.get(t, ()), *_relapses(monitor, current, t)]
        reasons = {signal: suppression_reason(monitor, current, signal) for signal in signals}
        opened = _open_incidents(monitor, current, [signal for signal in signals if not reasons[signal]], t)
        suppressed |= {(signal.row, t): reason or "known_incident" for signal, reason in reasons.items()}
        current += opened
        changes += [Change.to(i, kind) for i, kind in followed if kind] + [Change.to(i, "opened") for i in opened]
        busy_until = max((i.baseline_ends if i.closed else datetime.max for i in current), default=datetime.min)
    # Bands cost a forecast for each incident and decide nothing here, so only those that are kept get theirs.
    kept = [reread(monitor.scores, i) for i in past + current if not i.closed or i.closed >= since]
    ids = {incident.id for incident in kept}
    changes = [
        replace(c, incident=reread(monitor.scores, c.incident)) for c in changes if c.incident and c.incident.id in ids
    ]
    return Progress(sorted(kept, key=lambda incident: incident.opened), changes, suppressed)


def reread(scores: Scores, incident: Incident) -> Incident:
    """The incident with each of its values and bands as it now stands."""
    row, origin = scores.panel.row_of.get(incident.segment), scores.column_of.get(incident.origin)
    if row is None or origin is None or incident.state == "corrected":
        return incident

    def now(reading: Observation) -> Observation:
        t = scores.column_of[reading.date]
        plain = scores.observation(row, origin, t, with_bands=False)
        # The same expected value means that nothing before it was restated, so the band holds too.
        is_same = plain.expected and math.isclose(plain.expected, reading.expected or 0, rel_tol=1e-6)
        if is_same and t > origin and reading.lo_80 is not None:
            return replace(reading, value=plain.value)
        return scores.observation(row, origin, t)

    return replace(incident, readings=tuple(map(now, incident.readings)))


def _is_long_closed(incident: Incident, date: datetime) -> bool:
    """Whether it can suppress no more signals. A drift that began in its aftermath may take as long again to show."""
    return incident.closed is not None and date - incident.closed > 2 * tuning.AFTERMATH[incident.grain]


# Following an open incident


def _follow(monitor: Monitor, incident: Incident, t: int) -> tuple[Incident, ChangeKind | None]:
    """The incident after date t, and the change to announce, if any."""
    scores, date, sign = monitor.scores, monitor.scores.dates[t], incident.sign
    row, origin = scores.panel.row_of.get(incident.segment), scores.column_of.get(incident.origin)
    if row is None or origin is None:  # The segment is no longer monitored, or history was cut short.
        return incident.closed_as("expired"), "expired"
    incident = replace(incident, readings=(*incident.readings, scores.observation(row, origin, t, with_bands=False)))
    threshold = monitor.threshold_passed(t, sign) if row == monitor.rows[0] else None
    rows = {row, scores.panel.row_of.get(incident.focus, row)} if incident.trigger != "threshold" else set()
    strength = max((sign * scores.score(r, origin, t) / monitor.limit(r, sign, t) for r in rows), default=0)
    if threshold is not None or strength >= tuning.STILL_ABNORMAL or _goes_on(incident):
        incident = replace(incident, abnormal=(*incident.abnormal, date))
        residual = sign * scores.residual(row, origin, t)
        is_much_worse = incident.harmful and strength >= 1 and residual >= tuning.ESCALATION * incident.announced > 0
        if is_much_worse or (threshold is not None and incident.threshold is None):
            return replace(incident, announced=residual, threshold=threshold), "escalated"
    elif _can_show_recovery(incident) and all(_has_recovered(scores, incident, r, origin, t) for r in rows):
        return incident.closed_as("recovered"), "recovered"
    if threshold is not None or incident.trigger == "threshold":
        return incident, None
    if not incident.harmful and date - incident.opened >= tuning.ACCEPT_AFTER[incident.grain]:
        return incident.closed_as("accepted"), "accepted"
    if date - incident.opened >= tuning.EXPIRE_AFTER[incident.grain]:
        return incident.closed_as("expired"), "expired"
    return incident, None


def _goes_on(incident: Incident) -> bool:
    """Whether a small hourly series is as far off as when it opened, which no single hour's score can show."""
    if incident.grain != "hour" or incident.trigger != "drift":
        return False
    return all(_share_left(incident, hours) >= tuning.GOES_ON_SHARE for hours in (incident.readings, [incident.latest]))


def _share_left(incident: Incident, hours: Sequence[Observation]) -> float:
    """The gap over the last of `hours`, as many as opened the incident or six, as a share of the opening gap."""
    opening = [reading for reading in incident.readings if reading.date <= incident.opened]
    recent = hours[-max(len(opening), tuning.RECOVERY_WAIT // timedelta(hours=1)) :]
    return overall_change(recent) / at_opening if (at_opening := overall_change(opening)) else 0.0


def _can_show_recovery(incident: Incident) -> bool:
    """A missing date cannot end an incident, nor can a brief lull. A closed Sunday cannot end a drop."""
    latest, usual = incident.latest, incident.headline.expected
    if latest.value is None or latest.date - incident.last_abnormal < tuning.RECOVERY_WAIT:
        return False
    is_by_hours = incident.grain == "hour" and incident.trigger != "threshold"
    if is_by_hours and _share_left(incident, incident.readings) > tuning.RECOVERED_SHARE:
        return False
    return incident.sign > 0 or not usual or abs(latest.expected or 0) >= tuning.QUIET_DATE * abs(usual)


def _has_recovered(scores: Scores, incident: Incident, row: int, origin: int, t: int) -> bool:
    """A score falls as the baseline ages, even if the value stays down. So the residual must have shrunk too."""
    score = incident.sign * scores.score(row, origin, t)
    opening = abs(scores.residual(row, origin, scores.column_of[incident.opened]))
    has_shrunk = incident.sign * scores.residual(row, origin, t) <= tuning.RECOVERED_SHARE * opening
    return math.isnan(score) or (has_shrunk and score < tuning.NORMAL_SCORE)


# Opening incidents


def _open_incidents(
    monitor: Monitor, incidents: Sequence[Incident], signals: Sequence[Signal], t: int
) -> list[Incident]:
    """The widest series that signals gets the incident. Segments within it that moved the same way are part of it."""
    opened: list[Incident] = []
    while signals:
        lead = min(signals, key=lambda s: (len(monitor.segment(s.row)), -abs(s.score)))
        widest = monitor.segment(lead.row)
        inside = [s for s in signals if s.sign == lead.sign and monitor.segment(s.row).is_within(widest)]
        focus = max(inside, key=lambda s: abs(s.score))
        opened.append(_new_incident(monitor, lead, monitor.segment(focus.row)))
        signals = [s for s in signals if s not in inside and not is_due_to_incident(monitor, opened[-1], s)]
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
        readings=tuple(
            scores.observation(signal.row, signal.origin, t, with_bands=False)
            for t in range(signal.start, signal.t + 1)
        ),
        abnormal=(opened,),
        announced=max(0.0, signal.sign * scores.residual(signal.row, signal.origin, signal.t)),
        scope=monitor.scope,
        threshold=monitor.threshold_passed(signal.t, signal.sign) if segment == monitor.scope else None,
    )
