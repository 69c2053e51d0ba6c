"""Some series of one metric, with all that a model may know of them. Every forecast that a user sees is made here."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from daybreak.anomalies.shortfall import NO_SHORTFALL, Shortfall
from daybreak.core.arrays import Flags, Floats, known
from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.kinds import Arithmetic
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel, dates_after
from daybreak.core.segment import Segment
from daybreak.dataset.hours import changes_clocks
from daybreak.dataset.states import DateState, DateStates
from daybreak.forecast.engine import Replay, replay
from daybreak.forecast.estimate import Estimate, Total
from daybreak.forecast.models import DEFAULT, forecast_with
from daybreak.growth.model import COHORT_MODELS, outlook_by
from daybreak.growth.outlook import History

MODEL_FAILURE = "The forecasting model broke down on its values, although there are enough of them."


def own_model(metric: Metric) -> str:
    """The metric's model, for a series that has no cohorts."""
    return DEFAULT if metric.model in COHORT_MODELS else metric.model


@dataclass(frozen=True, eq=False)
class MetricSeries:
    metric: Metric
    panel: Panel
    calendar: Calendar
    timezone: str
    states: DateStates
    mask: Flags
    """(segments, dates): the dates not to learn from."""
    shortfall: Shortfall = NO_SHORTFALL
    histories: Mapping[Segment, History] = field(default_factory=dict)
    """For DAU and new users, the cohorts of the segments that have any."""
    periods: tuple[Panel, ...] = ()
    """For a formula, its values in whole calendar periods, where those are not its dates' combined."""

    @property
    def segments(self) -> tuple[Segment, ...]:
        return self.panel.segments

    def select(self, segments: Sequence[Segment]) -> Self:
        rows = [self.panel.row_of[segment] for segment in segments]
        histories = {segment: self.histories[segment] for segment in segments if segment in self.histories}
        panel, states = self.panel.select(segments), self.states.select(rows)
        return replace(self, panel=panel, states=states, mask=self.mask[rows], histories=histories)

    def before(self, moment: datetime) -> Self:
        """As it stood earlier. A past date's expected value is always the default engine's, so the cohorts go."""
        panel = self.panel.before(moment)
        shortfall = self.shortfall if len(panel.dates) == len(self.panel.dates) else NO_SHORTFALL
        states, mask = self.states.between(0, len(panel.dates)), self.mask[:, : len(panel.dates)]
        return replace(self, panel=panel, states=states, mask=mask, shortfall=shortfall, histories={})

    def forecast(self, horizon: int, model: str | None = None) -> Forecast:
        """The dates after the panel. With no `model`, it is the cohort model if there are cohorts, or the metric's."""
        if model is None and self.histories:
            if len(self.segments) > 1:
                return Forecast.joined([self.select([segment]).forecast(horizon) for segment in self.segments])
            with suppress(TooLittleHistory):
                outlook = outlook_by(self.metric.model, self.histories[self.segments[0]], horizon)
                return self.with_closures(outlook.dau if self.metric.name == "dau" else outlook.new_users)
        return self.with_closures(self._if_open(horizon, model or own_model(self.metric)))

    def with_closures(self, ahead: Forecast) -> Forecast:
        """A closed date is zero. It is blank for a rate or a level, and on a weekday that never has a row."""
        on_cycle, on_calendar = (closed[:, len(self.panel.dates) :] for closed in self.states.closures(ahead.dates))
        if not (on_cycle | on_calendar).any():
            return ahead
        has_no_rows = (self.states.on_cycle & np.isnan(self.panel.values)).any(axis=1, keepdims=True)
        is_flow = self.panel.denominators is None and not self.metric.arithmetic.takes_last
        is_blank = np.isnan(ahead.expected) | (on_cycle & has_no_rows & (self.panel.grain == "day")) | (not is_flow)
        if self.metric.arithmetic.takes_last:  # A level that has values is never closed, whatever was declared.
            on_calendar = np.zeros_like(on_calendar)
        bands = np.where(on_cycle | on_calendar, np.where(is_blank, np.nan, 0.0), ahead.arrays)
        return replace(ahead, **dict(zip(("expected", *COLUMNS[1:]), bands, strict=True)))

    @property
    def gaps(self) -> Flags:
        """(segments, dates): those whose value is unknown, or is short of some of its days."""
        size = self.panel.sizes
        return self.states.are(DateState.GAP) | (
            np.isnan(size) & self.states.are(DateState.VALUE) & (not self.metric.formula)
        )

    def replay(self, leads: int = 0) -> Replay:
        """The default engine's forecast of each date, from the dates before it."""
        return replay(self._as_learnt(), self.calendar, mask=self.mask, leads=leads)

    def actual(self, start: datetime, end: datetime, arithmetic: Arithmetic | None = None) -> float | None:
        """The first series' value from `start` up to `end`. None unless the panel covers all of that."""
        if start < self.panel.dates[0] or end > self.panel.end:
            return None
        if not arithmetic and (value := self._in_period(start, end)) is not None:
            return known(value)
        return known((arithmetic or self.metric.arithmetic).over_dates(self.panel.between(start, end))[0])

    def _in_period(self, start: datetime, end: datetime) -> float | None:
        for panel in self.periods:
            period = panel.between(start, end)
            if (
                len(period.dates) == 1
                and (period.dates[0], period.end) == (start, end)
                and self.segments[0] in panel.row_of
            ):
                return float(period.series(self.segments[0]).iloc[0])
        return None

    def expected(
        self, start: datetime, end: datetime, origin: datetime | None = None, arithmetic: Arithmetic | None = None
    ) -> Estimate:
        """What was forecast before `origin`, by default `start`, for the dates that make up `actual`."""
        earlier, span = self.before(origin or start), self.panel.between(start, end)
        steps = len(self.panel.before(end).dates) - len(earlier.panel.dates)
        ahead, is_closed = earlier._if_open(steps, DEFAULT), self.states.are(DateState.CLOSED)
        values = np.where(is_closed[:, len(earlier.panel.dates) :][:, :steps], 0, ahead.expected)[:, -len(span.dates) :]
        weights = (arithmetic or self.metric.arithmetic).weights(span)
        estimate = earlier._totals(span.dates, values, weights, ahead)[0].estimate
        if not arithmetic and (value := self._in_period(start, end)) is not None:
            # The band is for its dates combined, so it moves as they do when the inputs are rolled up first.
            combined, edges = self.metric.arithmetic.over_dates(span)[0], np.array(astuple(estimate))
            scales = value * combined > 0 and ((span.values > 0).any() != (span.values < 0).any())
            return Estimate(*(edges * value / combined if scales else edges + value - combined).tolist())
        if span.denominators is None or not np.nansum(span.denominators):
            return estimate
        # A rate that stands for under half a user is zero, or a week in which nobody returned would be unusual.
        least = 0.5 / np.nansum(span.denominators)
        return replace(estimate, **{edge: 0.0 for edge in ("lo_80", "lo_95") if 0 < getattr(estimate, edge) < least})

    def outcomes(
        self, ahead: Forecast | None, start: datetime, end: datetime, arithmetic: Arithmetic | None = None
    ) -> list[Total]:
        """What each series will come to from `start` up to `end`: its values so far, and `ahead` for the rest.

        In a sum, a lost date counts as what was expected for it, and a week or month that is only partly inside counts
        in proportion. Other arithmetic leaves lost dates out, and takes every date that it touches whole.
        """
        arithmetic, whole = arithmetic or self.metric.arithmetic, self._followed_by(ahead)
        shares = self.shares(whole.dates, start, end)
        is_lost = np.pad(self.gaps & self.states.begun, ((0, 0), (0, len(shares) - len(self.panel.dates))))
        is_lost &= shares > 0
        values = np.where((is_lost & (not arithmetic.accumulates)) | (shares == 0), np.nan, whole.values)
        weights = arithmetic.weights(replace(whole, values=values))
        if not arithmetic.accumulates:
            totals = self._totals(whole.dates, values, weights, ahead)
            return [replace(total, lost_dates=int(lost.sum())) for total, lost in zip(totals, is_lost, strict=True)]
        totals = self._totals(whole.dates, values, weights * shares, ahead, if_empty=0.0)
        return self._with_lost(totals, (is_lost * shares)[:, : len(self.panel.dates)]) if is_lost.any() else totals

    def shares(self, dates: pd.DatetimeIndex, start: datetime, end: datetime) -> Floats:
        """The share of each of a run of dates that lies from `start` up to `end`."""
        edges = dates.append(dates_after(dates[-1], 1, self.panel.grain)).to_numpy("datetime64[s]")
        return np.asarray(np.diff(edges.clip(np.datetime64(start, "s"), np.datetime64(end, "s"))) / np.diff(edges))

    def _followed_by(self, ahead: Forecast | None) -> Panel:
        panel = self.panel
        if ahead is None:
            return panel
        values = np.hstack([panel.values, ahead.expected])
        whole = Panel(panel.dates.append(ahead.dates), values, panel.segments, panel.grain)
        if panel.denominators is None:
            return whole
        sizes = forecast_with(DEFAULT, panel.of(panel.denominators), len(ahead.dates), self.calendar, self.mask)
        denominators = np.hstack([panel.denominators, sizes.expected])
        return replace(whole, numerators=values * denominators, denominators=denominators)

    def _totals(
        self, dates: pd.DatetimeIndex, values: Floats, weights: Floats, ahead: Forecast | None, if_empty: float = np.nan
    ) -> list[Total]:
        """The weighted sums of `values`, each with a band for the part that comes after the panel.

        Only the default engine has a band for a sum over dates. It is put around `values`, so that a period agrees with
        its days whichever model forecast those. The engine's own sum is raised where the series is clearly skewed.
        """
        is_ahead = dates >= self.panel.end
        terms = np.where(weights != 0, weights * values, 0)
        centres = np.where(weights.any(axis=1), terms.sum(axis=1), if_empty)
        so_far, floors = terms[:, ~is_ahead].sum(axis=1), np.where((self.panel.values < 0).any(axis=1), -np.inf, 0)
        if ahead is None:
            return [
                Total(Estimate(*[centre] * 5), part, part + floor, 0, 0, 0)
                for centre, part, floor in zip(centres.tolist(), so_far.tolist(), floors.tolist(), strict=True)
            ]
        coming = np.zeros(ahead.expected.shape)
        coming[:, ahead.dates.isin(dates)] = weights[:, is_ahead]
        is_closed = np.broadcast_to(self.states.closed_ahead(ahead.dates), coming.shape)
        when_open, engine, totals = coming * ~(is_closed & (ahead.hi_95 == 0)), self.replay(), []
        for row, own in enumerate(when_open):
            if np.isnan(ahead.expected[row]).all() and not is_closed[row].all():
                edges = np.full(5, np.nan)
            elif np.count_nonzero(own) > 1:
                deviations = engine.total_deviations(row, own)
                edges = centres[row] + deviations - deviations[0] * (ahead.models[row] != DEFAULT)
            else:
                bands = np.array([edge[row, own != 0] for edge in ahead.arrays]) @ own[own != 0]
                edges = centres[row] + bands - bands[0]
            # What cannot be negative on any date cannot end below what is already in.
            least = float(so_far[row] + (-np.inf if (ahead.lo_95[row] < 0).any() else floors[row]))
            estimate, left = Estimate(*np.maximum(edges, least).tolist()), coming[row]
            totals.append(
                Total(estimate, float(so_far[row]), least, left.sum(), int(np.count_nonzero(left)), own.sum())
            )
        return totals

    def _with_lost(self, totals: list[Total], weights: Floats) -> list[Total]:
        """Add what lost dates were expected to hold beyond their rows. `weights` is (segments, dates), 0 elsewhere."""
        past, recorded = np.array(self.replay().past.arrays), np.nan_to_num(self.panel.values)
        missing = np.where(np.isnan(self.panel.values), past, np.maximum(past - recorded, 0))
        for row, lost in enumerate(np.nansum(missing * weights, axis=2).T):
            if count := int(np.count_nonzero(weights[row])):
                total, own = totals[row], np.array(astuple(totals[row].estimate))
                edges = own[0] + lost[0] + np.array([0, -1, 1, -1, 1]) * np.hypot(own - own[0], lost - lost[0])
                estimate = Estimate(*np.maximum(edges, total.least).tolist())
                totals[row] = replace(total, estimate=estimate, lost_dates=count, lost_amount=float(lost[0]))
        return totals

    def _if_open(self, horizon: int, model: str) -> Forecast:
        learnt = replace(self, states=self.states.in_hindsight())._as_learnt()
        return forecast_with(model, learnt, horizon, self.calendar, self.mask)

    def _as_learnt(self) -> Panel:
        """The newest date is raised by its usual shortfall, and the dates that say nothing of the others are missing.

        Those are gaps, closures, and the hours that the clocks skip or repeat. The models know of closed weekdays.
        """
        panel, states = self.shortfall.lift(self.panel), self.states
        is_odd = states.are(DateState.GAP, DateState.CLOSED) & ~states.on_cycle | ~states.begun
        if panel.grain == "hour":
            is_odd = is_odd | changes_clocks(panel.dates, self.timezone)
        return replace(panel, values=np.where(is_odd, np.nan, panel.values)) if is_odd.any() else panel
