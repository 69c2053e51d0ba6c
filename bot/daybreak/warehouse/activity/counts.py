"""Counts a log in the database, all of it or only its recent days, and keeps the small tables that result."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.config.sources import ActivitySettings, LogSource
from daybreak.core.cohorts import AGES
from daybreak.core.errors import InputError
from daybreak.core.period import Grain, Period, midnight
from daybreak.core.segment import OTHER
from daybreak.warehouse.activity import queries as sql
from daybreak.warehouse.activity import tuning
from daybreak.warehouse.activity.codes import Codes
from daybreak.warehouse.activity.events import EventQueries
from daybreak.warehouse.activity.measures import Measures
from daybreak.warehouse.activity.plan import GRAINS, CountRequest, Window
from daybreak.warehouse.activity.steps import EARLIER, has_dimensions
from daybreak.warehouse.activity.totals import (
    by_segment,
    distinct_counts,
    in_whole_periods,
    period_starts,
    rolling_counts,
)
from daybreak.warehouse.log import Log, Types
from daybreak.warehouse.zones import DAY, date_of, day_number

_MOST_CODES = 2**31  # a code and a time share one 64-bit number


@dataclass(frozen=True)
class Counts:
    """In each table `code` is a segment, and `day` a day number or a period's first.

    hours: events by `slot`. day, week, month: `active`, `retained` and `new` users. rolling: `wau` and `mau`.
    sizes: `n` new users. returns: `n` users at each `age`. origins: a file's per-user cache of first days.
    totals: counts and sums. distinct_GRAIN: `n` ids for each `kind` of row. returns_GRAIN and funnels: as
    the queries in `events.py` give them.
    """

    tables: dict[str, pd.DataFrame]
    codes: Codes
    types: list[Types]
    """The log's, then its sign-ups'."""
    since: int
    """The first day for which the tables are whole."""
    end: int
    future_events: int
    settled_rows: int = 0
    """A file's rows from before `restart`. Another number next time means that it was replaced or rewritten."""
    has_curves: bool = False
    """Whether returns_GRAIN has every age of the heat map."""

    @property
    def facts(self) -> dict[str, Any]:
        """All but the tables, fit for JSON."""
        return {name: value for name, value in asdict(replace(self, tables={})).items() if name != "tables"}

    @classmethod
    def restore(cls, facts: dict[str, Any], tables: dict[str, pd.DataFrame]) -> Self:
        types = [Types.restore(each) for each in facts["types"]]
        numbers = (facts[name] for name in ("since", "end", "future_events", "settled_rows", "has_curves"))
        return cls(tables, Codes(**facts["codes"]), types, *numbers)

    @property
    def active_days(self) -> np.ndarray:
        return _active_days(self.tables["hours"])

    def restart(self, log: Log) -> int:
        """The first day that the next read counts again."""
        return min(self.end, int(self.active_days[-1]) + 1) - log.database.settings.warehouse.restatement_days


def count_log(log: Log, request: CountRequest, previous: Counts | None = None) -> Counts:
    """Given `previous`, only what may have changed since is counted, where that is enough."""
    logs = with_signups(log, request.measures)
    if previous and log.is_file and previous.settled_rows != log.rows_before(date_of(previous.restart(log))):
        previous = None
    if previous and not log.is_file:
        for each, types in zip(logs, previous.types, strict=True):
            each.types = types
    counts = (previous and _count_recent(logs, request, previous)) or _count_all(logs, request)
    if log.is_file and request.will_keep:
        return replace(counts, settled_rows=log.rows_before(date_of(counts.restart(log))))
    return counts


def with_signups(log: Log, measures: Measures) -> list[Log]:
    """The log, made ready for these measures, and then its table of sign-ups if it has one."""
    named = [log.event] if log.event and measures.event_names else []
    log.expect(numbers=measures.summed_columns, texts=[*named, *measures.id_columns])
    first_seen = log.source.first_seen if isinstance(log.source, ActivitySettings) else None
    return [log, Log(first_seen, log.database)] if isinstance(first_seen, LogSource) else [log]


def _count_all(logs: Sequence[Log], request: CountRequest) -> Counts:
    hours, future = _hours(logs[0], request, None)
    days = _active_days(hours)
    if not len(days) or days[0] >= day_number(request.end):
        first = f" Its first is on {date_of(days[0])}." if len(days) else " Check `where`, and that the data is loaded."
        raise InputError(f"{logs[0].name} has no events with a user id before {request.end}.{first}")
    for name in request.measures.summed_columns:
        logs[0].check_numbers(name)
    queries = _queries(logs, find_codes(logs, request, None, None), request, None)
    since = _history_start(logs[0], request, days)
    tables, has_curves = _run(queries, max(since, days[0]), None)
    types, end = [log.types for log in logs], day_number(request.end)
    return Counts(tables | {"hours": hours}, queries.codes, types, since, end, future, has_curves=has_curves)


def _count_recent(logs: Sequence[Log], request: CountRequest, previous: Counts) -> Counts | None:
    log, end = logs[0], day_number(request.end)
    start = min(previous.restart(log), end - log.database.settings.warehouse.restatement_days)
    start -= request.measures.lag_days
    has_checksums = bool(log.database.dialect.row_hash) and not logs[1:]  # they do not cover a table of sign-ups
    if request.doubts_cache and not has_checksums:
        return None
    hours, future = _hours(log, request, None if request.doubts_cache else date_of(start))
    if not request.doubts_cache:
        hours = pd.concat([previous.tables["hours"].query(f"slot < {start * 24}"), hours], ignore_index=True)
    days, changed = _active_days(hours), _first_change(previous.tables["hours"], hours)
    if not len(days) or not days[0] < start <= days[-1] or changed < start:
        return None
    if has_checksums:  # The last run's newest day is counted anyway, in case it was being rewritten then.
        start = max(start, int(min(changed, previous.end - 1, end - 1, days[-1])) - request.measures.lag_days)
    window = Window.of(date_of(start), request, has_signups=bool(log.signup or logs[1:]))
    codes = find_codes(logs, request, window.start, previous.codes)
    if _history_start(log, request, days) < previous.since or codes.folded != previous.codes.folded:
        return None

    older = {name: table for name, table in previous.tables.items() if name != "hours"}
    if codes != previous.codes:
        older = {n: t.assign(code=codes.translate(t["code"].to_numpy(), previous.codes)) for n, t in older.items()}
    queries = _queries(logs, codes, request, window)
    cuts = {name: _recounted_from(name, queries) for name in older}
    kept = {name: table[table["day"] < cuts[name]] for name, table in older.items()}
    if queries.needs_earlier and log.is_file:
        log.register(EARLIER, kept["origins"].rename(columns={"day": "first_day", "code": "first_leaf"}))
    tables = {"hours": hours}
    recent, has_curves = _run(queries, day_number(window.scan), previous.has_curves)
    for name, table in recent.items():
        tables[name] = pd.concat([kept[name], table[table["day"] >= cuts[name]]], ignore_index=True)
    return Counts(tables, codes, [log.types for log in logs], previous.since, end, future, has_curves=has_curves)


def _queries(logs: Sequence[Log], codes: Codes, request: CountRequest, window: Window | None) -> EventQueries:
    return EventQueries(logs[0], logs[1] if logs[1:] else None, codes, request, window)


def _recounted_from(table: str, queries: sql.Queries) -> int:
    """The first day of a table that this read replaces."""
    if queries.window is None:
        return 1
    # With a column of sign-up times, a user's first event can add to a cohort from before the window.
    if table == "origins" or (table == "sizes" and queries.log.signup):
        return day_number(queries.window.scan)
    grain: Grain = next((grain for grain in GRAINS if table.endswith(grain)), "day")
    return day_number(Period.containing(midnight(queries.window.start), grain, queries.request.week_start).first_day)


def _run(queries: EventQueries, first_day: int, has_curves: bool | None) -> tuple[dict[str, pd.DataFrame], bool]:
    """The tables, and `has_curves`, which a read of everything decides."""
    log, codes, request, measures = queries.log, queries.codes, queries.request, queries.measures
    shared = log.database.share(
        queries.steps() | (queries.later_steps() if measures.funnels else {}), queries.bound_values
    )

    def ask(text: str) -> pd.DataFrame:
        return typed(log.database.query(shared + text, queries.bound_values))

    actives = by_segment(ask(queries.actives()), codes)
    tables = distinct_counts(actives, request)
    days = range(first_day, day_number(request.end))
    tables["rolling"] = rolling_counts(actives, days, log.name, log.database.settings.limits)
    if request.has_cohorts:
        tables["returns"] = ask(queries.returns())
        tables["sizes"] = ask(queries.sizes(_recounted_from("sizes", queries)))
        if log.is_file and not log.signup and not queries.signups and request.will_keep:
            tables["origins"] = ask(queries.origins(_recounted_from("origins", queries)))
    if measures.totals or measures.event_names:
        tables["totals"] = typed(log.database.query(queries.totals(), queries.bound_values))
    if measures.funnels:
        tables["funnels"] = ask(queries.funnels())
    if any(map(measures.returning_by, GRAINS)):
        if has_curves is None:
            has_curves = measures.wants_curves or _may_be_sparse(tables)
        tables |= _by_grain("returns", ask(queries.period_returns(has_curves=has_curves)), request)
    if measures.counted_by(None):
        tables |= _by_period("distinct", by_segment(ask(queries.distinct()), codes, "kind"), request)
    for place, column in enumerate(measures.id_columns):
        keyed = EventQueries(
            log.keyed_by(column), None, codes, replace(request, has_cohorts=False), queries.window, column
        )
        shared = log.database.share(keyed.steps(), keyed.bound_values)
        tables |= _by_period(f"distinct_{place}", by_segment(ask(keyed.distinct()), codes, "kind"), request)
    return tables, bool(has_curves)


def _may_be_sparse(tables: dict[str, pd.DataFrame]) -> bool:
    """Whether reports could turn to weekly or monthly retention before everything is next read."""
    back, days = tables["returns"].query("age == 1")["n"].sum(), tables["sizes"]["day"].nunique()
    return bool(back < tuning.CURVES_MARGIN * tuning.FEWEST_BACK_DAILY * days)


def typed(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({name: float if name.startswith("total_") else np.int64 for name in table if name != "user_id"})


def _by_period(name: str, firsts: pd.DataFrame, request: CountRequest) -> dict[str, pd.DataFrame]:
    return {
        f"{name}_{grain}": in_whole_periods(
            firsts[["code", "day", "kind"]].assign(n=firsts[f"{grain}_n"]), grain, request, "kind"
        )
        for grain in GRAINS
    }


def _by_grain(name: str, table: pd.DataFrame, request: CountRequest) -> dict[str, pd.DataFrame]:
    """A table for each grain, whose `day` is the period's first."""
    tables = {}
    for place, grain in enumerate(GRAINS):
        rows = table[table["grain"] == place].drop(columns="grain")
        tables[f"{name}_{grain}"] = rows.assign(day=period_starts(rows["day"].to_numpy(), grain, request.week_start))
    return tables


def _hours(log: Log, request: CountRequest, start: date | None) -> tuple[pd.DataFrame, int]:
    """Events by hour up to now, and how many are later."""
    hours = log.database.query(sql.hours_sql(log, request, start))
    if hours["slot"].isna().any():
        raise InputError(
            f"{log.name}: column '{log.source.time}' holds text that is not a time, such as 2027-01-31 09:30."
        )
    hours = hours.astype(np.int64).sort_values("slot")
    is_future = hours["slot"] == sql.FUTURE
    return hours[~is_future].reset_index(drop=True), int(hours["named"][is_future].sum())


def _first_change(before: pd.DataFrame, now: pd.DataFrame) -> float:
    """The first day that has an hour on which two tables of hours differ."""
    differing = pd.concat([before, now]).drop_duplicates(keep=False)
    return float(differing["slot"].min() // 24) if len(differing) else math.inf


def _active_days(hours: pd.DataFrame) -> np.ndarray:
    return np.unique(hours["latest"][hours["named"] > 0].to_numpy() // DAY)


def _history_start(log: Log, request: CountRequest, active_days: np.ndarray) -> int:
    newest = active_days[active_days < day_number(request.end)][-1]
    return int(newest) + 1 - log.database.settings.warehouse.history_days


def find_codes(
    logs: Sequence[Log], request: CountRequest, start: date | None, known: Codes | None, most: float = math.inf
) -> Codes:
    """Each dimension's values. A folded dimension keeps the ones that it has until everything is read again."""
    log, most = logs[0], int(min(most, logs[0].database.settings.limits.max_values))
    values: dict[str, list[str]] = {}
    folded: list[str] = []

    def named(dimension: str) -> set[str]:
        """The values that reports and targets ask for, which are kept even if no row has them."""
        return {value for pairs in request.segments for key, value in pairs if key == dimension and value is not None}

    for name in log.source.by:
        found = dict.fromkeys(known.values[name] if known else ())
        if known and name in known.folded:
            values[name] = list(found)
            folded.append(name)
            continue
        for each in logs:
            if has_dimensions(each, log):
                since = start if each is log or not start else start - timedelta(days=AGES)
                anonymous = each is log and bool(request.measures.totals or request.measures.id_columns)
                asked = sql.values_sql(each, name, since, request.end, most + 1, anonymous=anonymous)
                labels = log.database.query(asked)["label"]
                found |= dict.fromkeys(label.decode() if isinstance(label, bytes) else label for label in labels)
        values[name] = sorted({*list(found)[:most], *named(name)} - {OTHER})
        folded += [name] * (len(found) > most)
    for name, group in log.groups.items():
        values[name] = sorted({*group.values, *named(name)} - {OTHER})
    codes = Codes(values, folded)
    if codes.count > _MOST_CODES:
        raise InputError(f"{log.name} has too many combinations of `by`. Name fewer, or lower limits.max_values.")
    return codes
