"""The functions behind `daybreak growth`."""

import logging
from dataclasses import replace
from datetime import date
from math import isfinite
from pathlib import Path
from typing import Literal, Unpack

import pandas as pd

from daybreak.analyses import growth_tables as answers
from daybreak.analyses.inputs.users import Rows, UserInput, Users, open_users
from daybreak.core.errors import InputError
from daybreak.core.metric import check_metric_name
from daybreak.core.period import read_day
from daybreak.core.target import Target
from daybreak.dataset.plan import targets_on
from daybreak.growth.outlook import Outlook
from daybreak.growth.scenario import Scenario, WhatIf, what_if
from daybreak.growth.views import dau_by_cohort, retention_curves, retention_heat_map

CohortGrain = Literal["day", "week", "month"]
_PLOTTED_DAYS = 120
log = logging.getLogger(__name__)


def growth(
    data: Rows | None = None,
    *,
    horizon: int = 28,
    model: str | None = None,
    plan: Rows | None = None,
    acquisition_change: float = 0.0,
    extra_new_users: float = 0.0,
    retention_change: float = 0.0,
    start: date | str | None = None,
    plot: Path | str | None = None,
    **users: Unpack[Users],
) -> pd.DataFrame:
    """Forecast DAU from its cohorts, with its parts, new users, WAU, MAU, stickiness and day-N retention.

    `data` is a log with `user_id` and `ts`. Leave it out to give `new_users`, `retention` and `old_users` tables, or
    to use the config. The result has `metric`, `date`, `forecast` and its bands, after the columns of `by`.

    A `plan` of `date` and `new_users`, or a change from `start` on (0.2 is 20% more), makes `forecast` the scenario
    and adds `baseline`.
    """
    first_day = read_day(start, "start") if start else None
    changes = Scenario({}, acquisition_change, extra_new_users, retention_change, first_day)
    has_changes = any((acquisition_change, extra_new_users, retention_change))
    is_scenario = plan is not None or has_changes
    if start and not has_changes:
        raise InputError("--from dates a change in acquisition or retention, and none was given.")
    if plot and users.get("by"):
        raise InputError("--plot draws the total. Leave out --by.")
    source = open_users(data, users)
    scenarios, tables, notes = answers.scenarios(source, changes, plan), [], dict[str, None]()
    for outlook in answers.outlooks(source, model, horizon):
        case = what_if(outlook, scenarios[outlook.history.segment]) if is_scenario else None
        notes |= dict.fromkeys(case.notes if case else ())
        tables.append(answers.forecast_table(source, outlook, case))
        if plot:
            _plot(source, outlook, case, Path(plot))
    for note in notes:
        log.warning(note)
    return pd.concat(tables, ignore_index=True)


def retention_by_cohort(
    data: Rows | None = None, *, grain: CohortGrain = "week", cohorts: int = 12, **users: Unpack[Users]
) -> pd.DataFrame:
    """The completed retention triangle of the latest cohorts: `cohort`, `users`, `age`, `rate` and `is_forecast`."""
    source = open_users(data, users)
    tables = (answers.retention_table(source, outlook, grain, cohorts) for outlook in answers.outlooks(source, None, 1))
    return pd.concat(tables, ignore_index=True)


def growth_accounting(data: Rows | None = None, *, grain: CohortGrain = "week", **users: Unpack[Users]) -> pd.DataFrame:
    """For each complete period, `active` = `new` + `retained` + `resurrected` users, and those who `churned`."""
    return answers.accounting_table(open_users(data, users), grain)


def targets(
    data: Rows | None = None,
    *,
    value: float | None = None,
    deadline: date | str | None = None,
    since: date | str | None = None,
    metric: str = "dau",
    **users: Unpack[Users],
) -> pd.DataFrame:
    """The pace and chance of each configured target, or of `value` by `deadline`, and for DAU what it would take."""
    last_day = read_day(deadline, "deadline") if deadline else None
    first_day = read_day(since, "since") if since else None
    if (value is None) != (last_day is None) or (first_day and not last_day):
        raise InputError("A target needs both its value (--target) and its deadline (--deadline).")
    if first_day and last_day and first_day > last_day:
        raise InputError("--since must not be later than --deadline.")
    source = open_users(data, users, None if value is None else metric)
    if value is None or last_day is None:
        if not source.settings.targets or source.by:
            raise InputError("Give --target and --deadline, or leave out --by and add [[targets]] to the config.")
        return answers.target_table(
            source, targets_on(source.settings.targets, source.dataset, source.dataset.last_day)
        )
    check_metric_name(metric, [*source.dataset.metrics, *source.dataset.failures])
    if not isfinite(value):
        raise InputError("--target must be a number.")
    target = Target(metric, value, last_day, first_day)
    return answers.target_table(source, [replace(target, segment=segment) for segment in source.segments])


def _plot(source: UserInput, outlook: Outlook, case: WhatIf | None, file: Path) -> None:
    from daybreak.render.charts import cohorts
    from daybreak.render.charts.canvas import Chart
    from daybreak.render.charts.files import save_chart
    from daybreak.render.charts.series import series_chart
    from daybreak.render.numbers import Formatter

    style, week_start, dau = source.settings.style, source.dataset.calendar.week_start, source.dataset.metrics["dau"]
    fmt, ahead = Formatter(style.locale), (case.dau if case else outlook.dau).table()
    if case:
        ahead["baseline"] = outlook.dau.expected[0]
    table = ahead.join(dau.total.series().rename("value").tail(_PLOTTED_DAYS), how="outer")
    charts: list[Chart] = [
        series_chart(
            dau.metric, table, events=source.dataset.calendar.for_metric("dau").events, title=dau.metric.title
        ),
        cohorts.cohort_stack(dau_by_cohort(outlook, _PLOTTED_DAYS), fmt),
        cohorts.HeatMap(retention_heat_map(outlook, "week", week_start)),
        cohorts.retention_curves(retention_curves(outlook, "month", week_start), fmt),
    ]
    save_chart(charts, file, style)
