"""The cohorts as a reader sees them: a heat map, curves, and DAU stacked by cohort."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, divide, known
from daybreak.core.cohorts import PeriodCohorts
from daybreak.core.period import MONDAY, Grain, Period
from daybreak.growth.findings import CohortRow, CohortStack, RetentionGrid, StackLayer
from daybreak.growth.outlook import Outlook
from daybreak.growth.retention import extend_curve
from daybreak.growth.triangle import by_day, delayed

HEAT_MAP_AGES = (1, 3, 7, 14, 21, 30, 60, 90)
_HEAT_MAP_ROWS, _CURVES, _LAYER_MONTHS = 12, 5, 4


def retention_heat_map(
    outlook: Outlook, grain: Grain = "week", week_start: int = MONDAY, rows: int = _HEAT_MAP_ROWS
) -> RetentionGrid:
    return _grid(outlook, grain, week_start, rows, HEAT_MAP_AGES)


def retention_curves(outlook: Outlook, grain: Grain = "month", week_start: int = MONDAY) -> RetentionGrid:
    return _grid(outlook, grain, week_start, _CURVES, range(1, HEAT_MAP_AGES[-1] + 1))


def period_heat_map(cohorts: PeriodCohorts, metric: str, week_start: int = MONDAY) -> RetentionGrid:
    ages = HEAT_MAP_AGES if cohorts.grain == "day" else range(1, cohorts.back.shape[1] + 1)
    grain = "week" if cohorts.grain == "day" else cohorts.grain
    return _period_grid(cohorts, metric, grain, week_start, _HEAT_MAP_ROWS, ages)


def period_curves(cohorts: PeriodCohorts, metric: str, week_start: int = MONDAY) -> RetentionGrid:
    return _period_grid(cohorts, metric, "month", week_start, _CURVES, range(1, cohorts.back.shape[1] + 1))


def _period_grid(
    cohorts: PeriodCohorts, metric: str, grain: Grain, week_start: int, rows: int, ages: Sequence[int]
) -> RetentionGrid:
    """The latest `rows` weeks or months of cohorts that have reached age 1, each as far as all its members have."""
    members: dict[Period, list[int]] = {}
    for place, start in enumerate(cohorts.starts[:-1]):
        members.setdefault(Period.containing(start, grain, week_start), []).append(place)
    pooled = []
    for places in list(members.values())[-rows:]:
        size, back = float(cohorts.sizes[places].sum()), cohorts.back[places].sum(axis=0)[np.array(ages) - 1]
        first, last = (Period.containing(cohorts.starts[places[end]], cohorts.grain, week_start) for end in (0, -1))
        rates = tuple(known(users / size) if size else None for users in back)
        pooled.append(CohortRow(first.first_day, last.last_day, size, rates, int(np.isfinite(back).sum())))
    reached = max((row.observed for row in pooled), default=0)
    rows_shown = tuple(replace(row, rates=row.rates[:reached]) for row in pooled)
    return RetentionGrid(grain, tuple(ages[:reached]), rows_shown, cohorts.grain, metric)


def _grid(outlook: Outlook, grain: Grain, week_start: int, rows: int, wanted: Sequence[int]) -> RetentionGrid:
    """The latest `rows` cohorts. The first and last may hold only some days of their week or month."""
    cohorts, completed = outlook.projection.cohorts, outlook.projection.completed
    ages = [age for age in wanted if age < completed.shape[1]]
    period, pooled = Period.containing(cohorts.days[-1], grain, week_start), list[CohortRow]()
    while len(pooled) < rows and (members := (cohorts.days >= period.start) & (cohorts.days < period.end)).any():
        days, size = cohorts.days[members], float(cohorts.sizes[members].sum())
        rates = tuple(float(users) / size if size else None for users in completed[members][:, ages].sum(axis=0))
        observed = sum(age <= (cohorts.days[-1] - days[-1]).days for age in ages)
        pooled.append(CohortRow(days[0].date(), days[-1].date(), size, rates, observed))
        period = period.previous()
    return RetentionGrid(grain, tuple(ages), tuple(reversed(pooled)))


def dau_by_cohort(outlook: Outlook, past_days: int = 180) -> CohortStack:
    """Old users, then the cohorts of each of the last months, then the users still to come."""
    days = outlook.projection.cohorts.days
    months = pd.date_range(end=days[-1], periods=_LAYER_MONTHS, freq="MS").date
    starts = sorted({max(month, days[0].date()) for month in months})
    ends = [*(start - timedelta(days=1) for start in starts[1:]), days[-1].date()]
    spans = list(zip(starts, ends, strict=True))
    layers = _layers(outlook, [(days.date >= start) & (days.date <= end) for start, end in spans])

    total = np.concatenate([outlook.history.dau[-len(days) :], outlook.dau.expected[0]])
    total = np.where(np.isnan(total), layers.sum(axis=0), total)  # a lost day shows what was recorded
    layers *= np.nan_to_num(divide(total, layers.sum(axis=0)))
    layers[0] = (total - layers[1:].sum(axis=0)).clip(min=0)
    labels: list[tuple[date | None, date]] = [(None, starts[0] - timedelta(days=1)), *spans]
    labels.append((outlook.dates[0].date(), outlook.dates[-1].date()))
    shown = slice(max(len(days) - past_days, 0), None)
    return CohortStack(
        tuple(days.append(outlook.dates)[shown].date),
        tuple(StackLayer(*label, tuple(row[shown].tolist())) for label, row in zip(labels, layers, strict=True)),
        days[-1].date(),
    )


def _layers(outlook: Outlook, groups: Sequence[Flags]) -> Floats:
    """(groups + 2, past and future days) active users: everyone else, each group of cohorts, the cohorts to come.

    Past the last age a cohort is part of the old pool. Its extended curve estimates that part for its layer.
    """
    projection, horizon = outlook.projection, len(outlook.dates)
    completed = np.pad(projection.completed, ((0, horizon), (0, 0)))
    length, ages = completed.shape
    pool = np.concatenate([projection.cohorts.old_active, projection.old])
    young, aged = np.zeros((2, len(groups), length))
    for row, members in enumerate(groups):
        cells = completed * np.pad(members, (0, horizon))[:, None]
        young[row] = by_day(cells)
        if users := projection.cohorts.sizes[members].sum():
            tail = extend_curve(cells[:, 1:].sum(axis=0) / users, length)[ages - 1 :]
            aged[row] = delayed(np.convolve(projection.cohorts.sizes * members, np.pad(tail, (0, ages)))[:length], ages)
    aged *= np.nan_to_num(divide(pool, aged.sum(axis=0))).clip(max=1)
    future = np.pad(by_day(projection.future_cells(outlook.new_users.expected[0])), (length - horizon, 0))
    return np.vstack([by_day(completed) + pool - (young + aged).sum(axis=0), young + aged, future])
