"""The few things that changed most in a review's period, each with its cause and what it was worth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import sqrt

import numpy as np

from daybreak.brief.figures import Highlight, Reading
from daybreak.brief.model import Story
from daybreak.core.explanation import Explanation, walk
from daybreak.core.period import MONTHS
from daybreak.reporting import tuning
from daybreak.reporting.tree import explain_period
from daybreak.reporting.view import View


def highlights(
    view: View, readings: Sequence[Reading], stories: Sequence[Story], tree: Explanation | None
) -> tuple[Highlight, ...]:
    """The period's incidents, then the lead metric's move, then the moves that are largest for their metric."""
    own = [story for story in stories if story.incidents[0].start < view.period.end and not story.muted]
    found = [Highlight(metric=story.incidents[0].metric, incident=story.incidents[0].id) for story in own]
    told = {incident.metric for story in own for incident in story.incidents}
    moved = [r for r in readings if r.against_previous and r.against_previous.difference and r.is_due]
    moved = [
        r for r in moved if r.metric not in told and r.status != "late" and not view.scored[r.metric].metric.is_echo
    ]
    moved.sort(key=lambda reading: (reading is not readings[0], -_surprise(reading)))
    found = found[: tuning.HIGHLIGHTS]
    return (*found, *_moves(view, moved[: tuning.HIGHLIGHTS - len(found)], tree))


def _surprise(reading: Reading) -> float:
    """The move as a multiple of the metric's median move, times the root of its relative size.

    The first alone would favour a tiny move in a steady metric, and the second alone a noisy metric.
    """
    earlier = np.abs(np.diff(np.array([point.value for point in reading.history[:-1]], dtype=float)))
    earlier, move = earlier[np.isfinite(earlier)], reading.against_previous
    if not move:
        return 0.0
    usual = float(np.median(earlier)) if len(earlier) else 0.0
    return (abs(move.difference) / usual if usual else 1.0) * sqrt(abs(move.change or 1))


def _moves(view: View, readings: Sequence[Reading], tree: Explanation | None) -> Iterator[Highlight]:
    is_money = tree and view.scored[tree.metric].metric.unit == "currency"
    factors = [path[-1] for path in walk(tree.factors)] if tree and is_money else []
    for reading in readings:
        name, period = reading.metric, reading.period or view.period
        if period.grain in MONTHS and reading.status == "expected":
            # A month's causes are those of its gap to the forecast, which say nothing of a move that was foreseen.
            yield Highlight(metric=name)
            continue
        parts = (f.contribution for f in factors if (f.metric, f.role) == (name, "metric") and period == view.period)
        found = tree if tree and tree.metric == name else _in_short(explain_period(view, name, period))
        yield Highlight(metric=name, explanation=found, worth=next(parts, None))


def _in_short(found: Explanation | None) -> Explanation | None:
    """Without a quotient's two parts, which blame nothing, or a mix of segments that is the lesser cause."""
    if found and found.is_quotient:
        found = replace(found, factors=())
    return replace(found, mix=None, rate=None) if found and abs(found.mix or 0) < abs(found.rate or 0) else found
