"""The reasons why a signal opens no incident."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import Literal

import numpy as np
import pandas as pd

from daybreak.anomalies import tuning
from daybreak.anomalies.incident import Incident
from daybreak.anomalies.monitor import Monitor, Signal
from daybreak.anomalies.noise import DATES_A_WEEK, history_before
from daybreak.anomalies.occasions import is_due_to_event, is_due_to_holiday
from daybreak.anomalies.scores import Scores, is_beyond_widening

Suppression = Literal[
    "known_incident",
    "rebound",
    "below_min_change",
    "new_segment",
    "small_segment",
    "holiday",
    "declared_event",
    "inside_band",
    "forecast_moved",
]
"""Why a signal opens no incident."""


def suppression_reason(monitor: Monitor, incidents: Iterable[Incident], signal: Signal) -> Suppression | None:
    """The first reason why the signal should open no incident, given the open and recent ones. None if it should."""
    for incident in incidents:
        if is_due_to_incident(monitor, incident, signal):
            return "known_incident" if signal.sign == incident.sign else "rebound"
    return next((reason for reason, applies in SUPPRESSION_RULES.items() if applies(monitor, signal)), None)


def is_due_to_incident(monitor: Monitor, incident: Incident, signal: Signal) -> bool:
    """Whether the signal is part of this incident, or only the series' return from it."""
    scores, segment, start = monitor.scores, monitor.segment(signal.row), monitor.scores.dates[signal.start]
    origin, focus = scores.column_of.get(incident.origin), scores.panel.row_of.get(incident.focus)
    if origin is None or focus is None or incident.state == "corrected" or not segment.overlaps(incident.segment):
        return False
    if incident.closed and start - incident.closed > tuning.AFTERMATH[incident.grain]:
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
    active_dates = history_before(np.abs(panel.values[[signal.row], : signal.start + 1]) > 0, panel.grain)[0, -1]
    return signal.row != monitor.rows[0] and bool(active_dates < tuning.WARM_UP[panel.grain])


def _is_small_segment(monitor: Monitor, signal: Signal) -> bool:
    """Whether a segment's ratio rests on too few cases to judge, or its gap is too small to matter to the total."""
    scores, total, row, t = monitor.scores, monitor.rows[0], signal.row, signal.t
    if row == total:
        return False
    size = abs(scores.expected(total, signal.origin, t))
    if (denominators := scores.panel.denominators) is not None:
        size *= denominators[total, t]
        cases = np.nan_to_num(denominators[row, : t + 1])
        if (cases % 1 == 0).all() and cases[t] < tuning.FEWEST_CASES:  # Fractions, such as dollars, count no cases.
            return True
    siblings = monitor.segment_counts[tuple(dict(monitor.segment(row)))]
    return abs(scores.gap(row, signal.origin, t)) < size * min(tuning.LEAST_GAP, tuning.LEAST_GAP_OF_MEAN / siblings)


def _is_inside_band(monitor: Monitor, signal: Signal) -> bool:
    """A jump that only just signals must lie outside its printed 95% band. A drift's evidence is several dates."""
    is_strong = abs(signal.score) >= tuning.BAND_OVERRULED * monitor.limit(signal.row, signal.sign, signal.t)
    is_far = is_beyond_widening(monitor.scores.residual(signal.row, signal.origin, signal.t))
    if signal.start != signal.t or is_strong or (is_far and monitor.scores.replay.special[signal.t]):
        return False
    seen = monitor.scores.observation(signal.row, signal.origin, signal.t)
    value = monitor.scores.panel.values[signal.row, signal.t]
    return seen.lo_95 is None or seen.hi_95 is None or not (value < seen.lo_95 or value > seen.hi_95)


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
    "small_segment": _is_small_segment,
    "holiday": is_due_to_holiday,
    "declared_event": is_due_to_event,
    "inside_band": _is_inside_band,
    "forecast_moved": _only_the_forecast_moved,
}
"""The rules that need no earlier incident, in the order in which they are tried."""
