"""Some series of one metric, with all that a model may know of them. Every forecast that a user sees is made here."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from typing import Self

import numpy as np

from daybreak.anomalies.shortfall import NO_SHORTFALL, Shortfall
from daybreak.core.arrays import Flags, Floats, known
from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.kinds import Arithmetic
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.dataset.states import DateState, DateStates
from daybreak.forecast.engine import Replay, replay
from daybreak.forecast.estimate import Estimate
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
        size = self.panel.values if self.panel.denominators is None else self.panel.denominators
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
        return known((arithmetic or self.metric.arithmetic).over_dates(self.panel.since(start).before(end))[0])

    def _in_period(self, start: datetime, end: datetime) -> float | None:
        for panel in self.periods:
            period = panel.since(start).before(end)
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
        earlier, span = self.before(origin or start), self.panel.since(start).before(end)
        steps = len(self.panel.before(end).dates) - len(earlier.panel.dates)
        ahead, is_closed = earlier._if_open(steps, DEFAULT), self.states.are(DateState.CLOSED)
        values = np.where(is_closed[:, len(earlier.panel.dates) :][:, :steps], 0, ahead.expected)[:, -len(span.dates) :]
        (estimate,) = earlier._estimates(span, values, ahead, arithmetic or self.metric.arithmetic)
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
        self, ahead: Forecast, start: datetime, end: datetime, arithmetic: Arithmetic | None = None
    ) -> list[Estimate]:
        """What each series will come to from `start` up to `end`: its values so far, and `ahead` for the rest."""
        panel, values = self.panel, np.hstack([self.panel.values, ahead.expected])
        whole = Panel(panel.dates.append(ahead.dates), values, panel.segments, panel.grain)
        if panel.denominators is not None:
            sizes = forecast_with(DEFAULT, panel.of(panel.denominators), len(ahead.dates), self.calendar, self.mask)
            denominators = np.hstack([panel.denominators, sizes.expected])
            whole = replace(whole, numerators=values * denominators, denominators=denominators)
        span = whole.since(start).before(end)
        return self._estimates(span, span.values, ahead, arithmetic or self.metric.arithmetic)

    def _estimates(self, span: Panel, values: Floats, ahead: Forecast, arithmetic: Arithmetic) -> list[Estimate]:
        """`values` on the dates of `span`, combined, with a band for the part that comes after the panel.

        Only the default engine has a band for a sum over dates. It is scaled to the dates' weights, and centred on
        `values`, so that a period agrees with its days whichever model forecast those.
        """
        weights, centres = arithmetic.weights(span), arithmetic.combine(values, span)
        is_ahead = span.dates >= self.panel.end
        so_far = np.nansum((weights * values)[:, ~is_ahead], axis=1)
        adds_nothing = self.states.on_cycle & arithmetic.accumulates
        sums = replace(self, panel=replace(self.panel, values=np.where(adds_nothing, 0, self.panel.values))).replay()
        estimates = []
        for row, segment in enumerate(self.segments):
            dates, unknown = span.dates[is_ahead & (weights[row] != 0)], weights[row, is_ahead].sum()
            if np.isnan(ahead.expected[row]).all():
                edges = np.full(5, np.nan)
            elif len(dates) > 1:
                edges = np.array(astuple(sums.total(dates[0].date(), dates[-1].date(), segment))) * unknown / len(dates)
            else:
                edges = (
                    np.array(astuple(Estimate.at(ahead, dates[0], segment))) * unknown if len(dates) else np.zeros(5)
                )
            # What cannot be negative on any date cannot end below what is already in.
            floor = so_far[row] if (ahead.lo_95[row] >= 0).all() else -np.inf
            centre = 0.0 if np.isnan(centres[row]) and arithmetic.accumulates and is_ahead.any() else centres[row]
            estimates.append(Estimate(*np.maximum(centre + edges - edges[0], floor).tolist()))
        return estimates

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
            is_odd = is_odd | panel.dates.tz_localize(self.timezone, ambiguous="NaT", nonexistent="NaT").isna()
        return replace(panel, values=np.where(is_odd, np.nan, panel.values)) if is_odd.any() else panel
