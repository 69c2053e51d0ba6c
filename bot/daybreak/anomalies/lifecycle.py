"""The incident state machine."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import median

import numpy as np
import pandas as pd

from daybreak.anomalies.incident import Change, ChangeKind, Incident
from daybreak.anomalies.monitor import AFTERMATH, Monitor, Signal
from daybreak.anomalies.noise import WARM_UP
from daybreak.anomalies.scores import Scores
from daybreak.core.calendar import Event
from daybreak.core.period import Grain
from daybreak.core.segment import Segment


def step(monitor: Monitor, incidents: Iterable[Incident], t: int) -> tuple[list[Incident], list[Change]]:
    """The incidents after date t, given those before it, and what changed."""
    after, changes = [], []
    for incident in incidents:
        followed, kind = follow(monitor, incident, t) if incident.state == "open" else (incident, None)
        after.append(followed)
        if kind:
            changes.append(Change.to(followed, kind))
    for incident in open_incidents(monitor, after, t):
        after.append(incident)
        changes.append(Change.to(incident, "opened"))
    return after, changes


def advance(monitor: Monitor, incidents: Iterable[Incident], columns: range) -> tuple[list[Incident], list[Change]]:
    """Take the step on each of a run of dates, skipping those on which nothing can happen."""
    current, dates, signals = list(incidents), monitor.scores.dates, monitor.signals
    over: list[Incident] = []
    changes: list[Change] = []
    has_thresholds = monitor.metric.alert_below is not None or monitor.metric.alert_above is not None
    busy_until = datetime.max
    for t in columns if monitor.metric.alerts else ():
        if not has_thresholds:
            if t not in signals and dates[t] > busy_until:
                continue
            over += [incident for incident in current if _is_over(incident, dates[t])]
            current = [incident for incident in current if not _is_over(incident, dates[t])]
        current, changed = step(monitor, current, t)
        changes += changed
        busy_until = max((i.baseline_ends if i.closed else datetime.max for i in current), default=datetime.min)
    return sorted(over + current, key=lambda incident: incident.opened), changes


def _is_over(incident: Incident, date: datetime) -> bool:
    """Whether it can explain no more signals. A drift that began in its aftermath may take as long again to show."""
    return incident.closed is not None and date - incident.closed > 2 * AFTERMATH


LONGEST_OPEN = timedelta(days=14)
NEW_NORMAL = timedelta(days=3)
"""How long a welcome shift stays open."""
CALM_HOURS = timedelta(hours=6)
"""An hourly incident must stay away this long, or it would flap."""
STILL = 0.7
"""A date is still abnormal from this share of the score that opens an incident."""
BAND = 2.0
"""The score at the edge of the 95% band."""
GONE = 0.5
"""A recovery leaves at most this share of the miss that opened the incident."""
WORSE = 2.0
"""An incident escalates when its miss is this many times the one last announced."""
AS_BEFORE = 0.2
"""A series is as it was when less than this share of its miss shows against its own past."""
TRICKLE = 0.2
"""A date that expects less than this share of the incident's usual, such as a closed day, proves no recovery."""


def follow(monitor: Monitor, incident: Incident, t: int) -> tuple[Incident, ChangeKind | None]:
    """The incident after date t, and the change worth telling, if any."""
    scores, date = monitor.scores, monitor.scores.dates[t]
    row, origin = scores.panel.row_of.get(incident.segment), scores.column_of.get(incident.origin)
    if row is None or origin is None:  # The segment was folded away, or history was cut short.
        return incident.closed_as("expired"), "expired"
    incident = replace(incident, readings=(*incident.readings, scores.reading(row, origin, t)))
    threshold = monitor.threshold_passed(t, incident.sign) if row == monitor.rows[0] else None
    rows = {row, scores.panel.row_of.get(incident.focus, row)} if incident.trigger != "threshold" else set()
    rows = {r for r in rows if not _is_as_before(scores, r, origin, t)}
    strength = max(
        (incident.sign * scores.score(r, origin, t) / monitor.limit(r, incident.sign, t) for r in rows), default=0
    )
    if threshold is not None or strength >= STILL:
        incident = replace(incident, abnormal=(*incident.abnormal, date))
        miss = incident.sign * scores.miss(row, origin, t)
        is_much_worse = incident.harmful and strength >= 1 and miss >= WORSE * incident.announced > 0
        if is_much_worse or (threshold is not None and incident.threshold is None):
            return replace(incident, announced=miss, threshold=threshold), "escalated"
    elif _can_tell(incident) and all(_is_back(monitor, incident, r, origin, t) for r in rows):
        return incident.closed_as("recovered"), "recovered"
    if threshold is not None or incident.trigger == "threshold":
        return incident, None
    if not incident.harmful and date - incident.opened >= NEW_NORMAL:
        return incident.closed_as("accepted"), "accepted"
    if date - incident.opened >= LONGEST_OPEN:
        return incident.closed_as("expired"), "expired"
    return incident, None


def _is_as_before(scores: Scores, row: int, origin: int, t: int) -> bool:
    """Whether the series is where the weeks before the incident, and their growth, would put it.

    If the baseline still says otherwise, it was a bad forecast, and must not keep the incident open for weeks.
    """
    if not abs(scores.score(row, origin, t)) >= BAND:
        return False
    shares = own_shares(scores, row, origin, t, weekly_lags(scores.panel.grain, origin, t))
    return len(shares) > 1 and median(net for _, net in shares) < AS_BEFORE


def _can_tell(incident: Incident) -> bool:
    latest, usual = incident.latest, incident.headline.expected
    if latest.value is None or latest.date - incident.last_abnormal < CALM_HOURS:
        return False
    return incident.sign > 0 or not usual or abs(latest.expected or 0) >= TRICKLE * abs(usual)


def _is_back(monitor: Monitor, incident: Incident, row: int, origin: int, t: int) -> bool:
    """A band widens with time, so being inside it is not enough: most of the gap must have gone too."""
    scores, sign = monitor.scores, incident.sign
    opening_miss = scores.miss(row, origin, scores.column_of[incident.opened])
    if math.isnan(scores.score(row, origin, t)):
        return True
    has_shrunk = sign * scores.miss(row, origin, t) <= GONE * abs(opening_miss)
    return has_shrunk and sign * scores.score(row, origin, t) < BAND


def open_incidents(monitor: Monitor, incidents: Sequence[Incident], t: int) -> list[Incident]:
    """The incidents that date t opens, given the open and the recent ones."""
    signals = [*monitor.signals.get(t, ()), *_repeats(monitor, incidents, t)]
    news = [s for s in signals if not (any(_explains(monitor, i, s) for i in incidents) or is_excused(monitor, s))]
    opened: list[Incident] = []
    while news:
        lead = min(news, key=lambda s: (len(monitor.segment(s.row)), -abs(s.score)))
        widest = monitor.segment(lead.row)
        inside = [s for s in news if s.sign == lead.sign and monitor.segment(s.row).is_within(widest)]
        focus = max(inside, key=lambda s: abs(s.score))
        opened.append(_incident(monitor, lead, monitor.segment(focus.row)))
        news = [s for s in news if s not in inside and not _explains(monitor, opened[-1], s)]
    return opened + list(_threshold_incidents(monitor, [*incidents, *opened], t))


def _repeats(monitor: Monitor, incidents: Sequence[Incident], t: int) -> Iterator[Signal]:
    """The forecast may have followed an incident down, so a quick repeat is judged against the older one."""
    scores = monitor.scores
    for incident in incidents:
        row, origin = scores.panel.row_of.get(incident.segment), scores.column_of.get(incident.origin)
        is_bent = incident.latest.date < scores.dates[t] <= incident.baseline_ends
        if is_bent and row is not None and origin is not None:
            score = scores.score(row, origin, t)
            if incident.sign * score >= monitor.limit(row, incident.sign, t):
                yield Signal(row, t, t, origin, score)


def _explains(monitor: Monitor, incident: Incident, signal: Signal) -> bool:
    """Whether the signal is a part of this incident, or its echo."""
    scores, segment = monitor.scores, monitor.segment(signal.row)
    origin, focus = scores.column_of.get(incident.origin), scores.panel.row_of.get(incident.focus)
    if origin is None or focus is None or incident.state == "corrected" or not segment.overlaps(incident.segment):
        return False
    if incident.closed and scores.dates[signal.start] - incident.closed > AFTERMATH:
        return False
    start = scores.dates[signal.start]
    if signal.sign != incident.sign:  # A return to the old forecast is no news, least of all while the new one is bent.
        is_bent = incident.state != "recovered" or start <= incident.baseline_ends
        needed = monitor.limit(signal.row, signal.sign, signal.t) if is_bent else BAND
        return start > incident.start and not signal.sign * scores.score(signal.row, origin, signal.t) >= needed
    if incident.state == "recovered" or (incident.closed and _came_back(monitor, incident, signal)):
        return start <= incident.last_abnormal
    if incident.closed:
        return _is_no_worse(monitor, incident, signal)
    if segment.is_within(incident.focus) or segment == incident.segment:
        return True
    if start <= incident.opened and segment.is_within(incident.segment):
        return True
    # An overlapping series is explained only if the focus makes up half of its gap.
    gap = scores.gap(signal.row, signal.origin, signal.t)
    return segment.overlaps(incident.focus) and abs(gap) <= 2 * abs(scores.gap(focus, origin, signal.t))


def _came_back(monitor: Monitor, incident: Incident, signal: Signal) -> bool:
    """Whether the series came back, after its incident was accepted or expired and before this signal."""
    scores = monitor.scores
    origin, last = scores.column_of[incident.origin], scores.column_of[incident.latest.date]
    misses = [incident.sign * scores.miss(signal.row, origin, t) for t in range(last, signal.t)]
    return any(miss <= GONE * misses[0] for miss in misses[1:])


def _is_no_worse(monitor: Monitor, incident: Incident, signal: Signal) -> bool:
    """The incident became the new level, so only a further move is news."""
    scores, row = monitor.scores, signal.row
    origin, last = scores.column_of[incident.origin], scores.column_of[incident.latest.date]
    further = signal.sign * (scores.miss(row, origin, signal.t) - scores.miss(row, origin, last))
    return not further >= monitor.limit(row, signal.sign, signal.t) * scores.spread(row, origin)


def _threshold_incidents(monitor: Monitor, incidents: Sequence[Incident], t: int) -> Iterator[Incident]:
    """A plain threshold opens an incident unless one has been open or accepted ever since it was passed."""
    for sign in (-1, 1):
        if monitor.threshold_passed(t, sign) is None:
            continue
        own = [i for i in incidents if i.segment == monitor.scope and i.sign == sign]
        if not any(i.state == "open" or (i.state == "accepted" and _never_ended(monitor, i, t)) for i in own):
            incident = _incident(monitor, Signal(monitor.rows[0], t, t, t, sign), monitor.scope)
            yield replace(incident, trigger="threshold", harmful=True)


def _never_ended(monitor: Monitor, incident: Incident, t: int) -> bool:
    since = monitor.scores.column_of.get(incident.latest.date, 0)
    values = monitor.scores.panel.values[monitor.rows[0], since:t]
    return incident.threshold is not None and not (incident.sign * (values - incident.threshold) <= 0).any()


def _incident(monitor: Monitor, signal: Signal, focus: Segment) -> Incident:
    scores, metric, segment = monitor.scores, monitor.metric, monitor.segment(signal.row)
    opened = scores.dates[signal.t]
    identity = (metric.name, metric.definition, monitor.scope.key, segment.key, opened.isoformat(), signal.sign)
    name = hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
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
        readings=tuple(scores.reading(signal.row, signal.origin, t) for t in range(signal.start, signal.t + 1)),
        abnormal=(opened,),
        announced=max(0.0, signal.sign * scores.miss(signal.row, signal.origin, signal.t)),
        scope=monitor.scope,
        threshold=monitor.threshold_passed(signal.t, signal.sign) if segment == monitor.scope else None,
    )


OWN_MOVE = 0.4
"""How much of a miss must show in the series itself, and not just in its forecast."""
EVENT_MOVE = 2.0
"""The score from which a declared event is taken to have moved a series."""
PEAK = 8.0
"""How many usual misses a day must lie above the week before to be a peak. Lesser ones repeat by chance."""


def is_excused(monitor: Monitor, signal: Signal) -> bool:
    scores = monitor.scores
    values, reading = scores.panel.values[signal.row], scores.reading(signal.row, signal.origin, signal.t)
    if reading.expected is None or reading.lo_95 is None or reading.hi_95 is None:
        return True
    is_in_band = reading.lo_95 <= values[signal.t] <= reading.hi_95
    is_small = abs(values[signal.t] - reading.expected) < monitor.metric.min_change * abs(reading.expected)
    is_new = np.count_nonzero(np.abs(values[: signal.start]) > 0) < WARM_UP[scores.panel.grain]
    return (
        bool(is_in_band or is_small)
        or (is_new and signal.row != monitor.rows[0])
        or any(_is_due_to(monitor, event, signal) for event in scores.replay.calendar.events)
        or (signal.origin == signal.start and _only_the_forecast_moved(scores, signal))
        or (signal.sign > 0 and any(_is_a_usual_peak(scores, signal, months) for months in (1, 3)))
    )


def _only_the_forecast_moved(scores: Scores, signal: Signal) -> bool:
    """Whether the series went as it did on the same weekday of three earlier weeks, and in the last two months."""
    row, origin, t = signal.row, signal.origin, signal.t
    weekly = own_shares(scores, row, origin, t, weekly_lags(scores.panel.grain, origin, t))
    # A drift must show without the allowance for growth too: growth that stalls is no leak.
    if not weekly or median(net if origin == t else min(plain, net) for plain, net in weekly) >= OWN_MOVE:
        return False
    # A monthly billing run that fails looks like any other weekday.
    monthly = own_shares(scores, row, origin, t, monthly_lags(scores, t, 1))
    return len(monthly) < 2 or min(map(min, monthly)) < OWN_MOVE


def _is_a_usual_peak(scores: Scores, signal: Signal, months: int) -> bool:
    """Whether this day of the month or quarter stood out as much the last two times, as a billing day does.

    The forecast expects less of it at a weekend, and knows nothing of quarters.
    """
    row, t, lags = signal.row, signal.t, monthly_lags(scores, signal.t, months)
    shares = own_shares(scores, row, signal.origin, t, lags)
    if len(shares) < 2 or min(map(min, shares)) >= OWN_MOVE:
        return False
    now, *earlier = scores.changes(row, t - np.array([0, *lags]), np.array([DATES_A_WEEK["day"]]))[0]
    return bool(now >= PEAK * scores.spread(row, t) and (np.array(earlier) >= (1 - OWN_MOVE) * now).all())


def _is_due_to(monitor: Monitor, event: Event, signal: Signal) -> bool:
    """An event may do anything on its first day and go on that way, or bring good news. Then it may wear off."""
    scores, row, sign, t = monitor.scores, signal.row, signal.sign, signal.t
    began, day = scores.dates[signal.start].date(), scores.dates[t].date()
    if day < event.first_day or began > event.last_day + AFTERMATH:
        return False
    edges = (event.first_day, event.first_day + timedelta(days=1), event.last_day + timedelta(days=1))
    first, second_day, end = scores.panel.dates.searchsorted(pd.DatetimeIndex(edges)).tolist()

    def has_moved(way: int, columns: range) -> bool:
        return any(
            way * scores.miss(row, first, c) >= EVENT_MOVE * scores.spread(row, first) for c in columns if c <= t
        )

    if began <= event.last_day and (t < second_day or has_moved(sign, range(first, second_day))):
        return True
    if began <= event.last_day and monitor.is_welcome(sign):
        return True
    return has_moved(-sign, range(first, end)) and not sign * scores.score(row, first, t) >= EVENT_MOVE


DATES_A_WEEK: dict[Grain, int] = {"hour": 168, "day": 7}


def weekly_lags(grain: Grain, origin: int, t: int) -> list[int]:
    """How far back from t its weekday and hour fell in each of the three weeks before `origin`."""
    week = DATES_A_WEEK.get(grain, 1)
    nearest = math.ceil((t + 1 - origin) / week)
    return [week * back for back in range(nearest, nearest + 3)]


def monthly_lags(scores: Scores, t: int, months: int) -> list[int]:
    """How far back from t its day of the month fell the last two times, `months` apart. Only days have any."""
    if scores.panel.grain != "day":
        return []
    date = scores.panel.dates[t]
    step = pd.offsets.MonthEnd(months) if date.is_month_end else pd.DateOffset(months=months)
    columns = (scores.column_of.get(date - step * times) for times in (1, 2))
    return [t - column for column in columns if column is not None]


def own_shares(scores: Scores, row: int, origin: int, t: int, lags: Sequence[int]) -> list[tuple[float, float]]:
    """For each lag with a value, the share of the miss that shows against it: as it is, and net of growth.

    Growth is the median change over that lag in the week before `origin`.
    """
    miss, week = scores.miss(row, origin, t), DATES_A_WEEK.get(scores.panel.grain, 3)
    shares, columns = [], np.array([*range(origin - week, origin), t])
    for *before, change in scores.changes(row, columns, np.array(lags, int)).tolist():
        growth = median([earlier for earlier in before if not math.isnan(earlier)] or [0.0])
        if miss and not math.isnan(change):
            shares.append((change / miss, (change - growth) / miss))
    return shares
