"""The tables that `growth` prints."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from daybreak.analyses.inputs.options import refuse_taken_names
from daybreak.analyses.inputs.users import Rows, UserInput
from daybreak.core.cohorts import WINDOWS
from daybreak.core.errors import InputError
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.panel import segment_columns
from daybreak.core.period import Grain
from daybreak.core.rollup import narrow
from daybreak.core.segment import Segment
from daybreak.core.target import Target
from daybreak.dataset.targets import judge_targets
from daybreak.growth.metrics import RollingActives, retention_forecasts
from daybreak.growth.outlook import Outlook
from daybreak.growth.scenario import Scenario, WhatIf, what_if
from daybreak.growth.tables import check_new_users
from daybreak.growth.triangle import left_censored_days, with_usual_ages
from daybreak.growth.views import retention_heat_map

log = logging.getLogger(__name__)


def outlooks(source: UserInput, model: str | None, horizon: int) -> Iterator[Outlook]:
    most = source.settings.limits.max_horizon
    if not 1 <= horizon <= most:
        raise InputError(f"The horizon must be from 1 to limits.max_horizon = {most:,} days, and is {horizon:,}.")
    if not source.segments:
        raise InputError("Cohorts are kept by one, two or all of the dimensions. Change --by.")
    _note_unsure_days(source)
    for segment in source.segments:
        yield source.dataset.outlook(segment, horizon, model)


def _note_unsure_days(source: UserInput) -> None:
    cohorts = source.dataset.history().cohorts
    if days := left_censored_days(with_usual_ages(cohorts)):
        log.warning(
            "Users first seen before %s return more than later ones, so they may not have been new. "
            "They count as old users. With sign-up dates (first_seen) there is no such doubt.",
            f"{cohorts.days[days]:%Y-%m-%d}",
        )


def scenarios(source: UserInput, changes: Scenario, plan: Rows | None) -> dict[Segment, Scenario]:
    """Each segment's scenario. A segment that the plan leaves out keeps its forecast of new users."""
    found = dict.fromkeys(source.segments, changes)
    if plan is None:
        return found
    table = source.read("plan", plan)
    check_new_users(table, source.by)
    for segment, part in table.split(source.by).items():
        if segment not in found:
            raise InputError(f"{table.name}, row {part.rows.index[0]}: there are no users in {segment}.")
        days = dict(zip(part.rows["date"].dt.date, part.rows["new_users"], strict=True))
        found[segment] = replace(changes, new_users=days)
    return found


def forecast_table(source: UserInput, outlook: Outlook, case: WhatIf | None) -> pd.DataFrame:
    """A row for each metric and day. With a scenario, `forecast` holds it and `baseline` what it departs from."""
    metrics, history = source.dataset.metrics, outlook.history
    reach = None
    if all(name in metrics for name in WINDOWS):
        past = {name: narrow(metrics[name], history.segment).total.series() for name in WINDOWS}
        reach = RollingActives(
            outlook, {name: values.reindex(history.cohorts.days).to_numpy() for name, values in past.items()}
        )
    table = _rows(outlook, what_if(outlook, Scenario()), reach)
    if case:
        table = _rows(outlook, case, reach).assign(baseline=table["forecast"])
    columns = ["metric", "date", *COLUMNS, *["baseline"] * bool(case), "model"]
    return _named(table[columns], history.segment)


def _rows(outlook: Outlook, case: WhatIf, reach: RollingActives | None) -> pd.DataFrame:
    def with_bands(forecasts: dict[str, Forecast]) -> list[pd.DataFrame]:
        return [forecast.to_frame().assign(metric=name) for name, forecast in forecasts.items()]

    # With sign-up dates, not every new user is active on the first day.
    parts = {"dau_new": case.parts.new, "dau_retained": case.parts.retained, "dau_old": case.parts.old}
    model = outlook.projection.model
    tables = [
        *with_bands({"dau": case.dau}),
        *(
            pd.DataFrame({"metric": name, "date": outlook.dates, "forecast": users, "model": model})
            for name, users in parts.items()
        ),
        *with_bands({"new_users": case.new_users} | (reach.forecasts(case) if reach else {})),
        *with_bands(retention_forecasts(outlook, case)),
    ]
    return pd.concat(tables, ignore_index=True)


def retention_table(source: UserInput, outlook: Outlook, grain: Grain, rows: int) -> pd.DataFrame:
    """The heat map's cells, a row each."""
    grid = retention_heat_map(outlook, grain, source.dataset.calendar.week_start, rows)
    cells = [
        (pd.Timestamp(row.first_day), row.size, age, np.nan if rate is None else rate, place >= row.observed)
        for row in grid.rows
        for place, (age, rate) in enumerate(zip(grid.ages, row.rates, strict=True))
    ]
    return _named(
        pd.DataFrame(cells, columns=["cohort", "users", "age", "rate", "is_forecast"]), outlook.history.segment
    )


def accounting_table(source: UserInput, grain: Grain) -> pd.DataFrame:
    activity = source.dataset.activity
    if not activity or not activity.accounting:
        raise InputError("Growth accounting follows each user, so it needs a log. Aggregate tables cannot give it.")
    tables = (
        _named(activity.accounting[segment][grain].rename_axis("date").reset_index(), segment)
        for segment in source.segments
    )
    return pd.concat(tables, ignore_index=True)


def target_table(source: UserInput, targets: Sequence[Target]) -> pd.DataFrame:
    rows = [
        {
            "metric": status.target.metric,
            "segment": str(status.target.segment),
            "target": status.target.value,
            "since": status.target.first_day,
            "by": status.target.last_day,
        }
        | {name: value for name, value in asdict(status).items() if name != "target"}
        for status in judge_targets(source.dataset, targets)
    ]
    figures = ["current", "progress", "expected", "lo_80", "hi_80", "chance", "pace", "needed_pace", "forecast_pace"]
    types = dict.fromkeys([*figures, "extra_new_users", "retention_lift", "lost_amount"], "float64")
    return pd.DataFrame(rows).astype(types | dict.fromkeys(["since", "by"], "datetime64[us]"))


def _named(table: pd.DataFrame, segment: Segment) -> pd.DataFrame:
    """With the segment's dimensions as the first columns."""
    refuse_taken_names(segment.dimensions, table.columns)
    return pd.concat([segment_columns([segment], len(table)), table], axis=1)
