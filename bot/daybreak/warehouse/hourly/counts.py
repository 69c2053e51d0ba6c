"""Counts a log's hours in the database, and keeps the small tables that result."""

from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.core.errors import DaybreakError, InputError
from daybreak.core.secrets import redact
from daybreak.warehouse.activity.codes import Codes
from daybreak.warehouse.activity.counts import find_codes, typed, with_signups
from daybreak.warehouse.activity.plan import CountRequest
from daybreak.warehouse.hourly import tuning
from daybreak.warehouse.hourly.known_users import KnownUsers, hashed
from daybreak.warehouse.hourly.queries import HourlyQueries
from daybreak.warehouse.log import Log, Types
from daybreak.warehouse.zones import EPOCH, HOUR, day_number, seconds_of


@dataclass(frozen=True)
class HourlyCounts:
    """Every table has a segment's `code` and an hour's `slot`.

    totals, distinct_N, funnel_N and new: as `queries.py` gives them. newcomers: the `hash` of each user in `new`.
    """

    tables: dict[str, pd.DataFrame]
    codes: Codes
    types: list[Types]
    new_users_failure: str = ""

    @property
    def facts(self) -> dict[str, Any]:
        return {"codes": asdict(self.codes), "types": list(map(asdict, self.types)), "failure": self.new_users_failure}

    @classmethod
    def restore(cls, facts: dict[str, Any], tables: dict[str, pd.DataFrame]) -> Self:
        return cls(tables, Codes(**facts["codes"]), list(map(Types.restore, facts["types"])), facts["failure"])

    @property
    def last_event(self) -> datetime:
        return EPOCH + timedelta(seconds=int(self.tables["totals"]["latest"].max()))

    @property
    def rows(self) -> pd.Series:
        """By slot, for those that have any."""
        return self.tables["totals"].groupby("slot")["n"].sum()

    def restart(self, now: datetime) -> date:
        """The first day that the next read counts again: that of the overlap, or of an hour that may be backfilled."""
        rows, newest = self.rows, seconds_of(self.last_event) // HOUR
        recent = np.arange(seconds_of(now - tuning.BACKFILL) // HOUR, newest)
        was_busy = rows.reindex(recent - 7 * 24).to_numpy(float) >= tuning.BUSY_ROWS
        empty = [EPOCH + timedelta(hours=int(slot)) for slot in recent[was_busy & ~np.isin(recent, rows.index)]]
        return min([self.last_event - tuning.OVERLAP, *empty]).date()


def count_hours(log: Log, request: CountRequest, previous: HourlyCounts | None, users_file: Path) -> HourlyCounts:
    """The hours up to the request's `now`. Given `previous`, only those since its `restart` are counted."""
    logs, measures = with_signups(log, request.measures), request.measures
    oldest = request.now.date() - tuning.HISTORY
    if previous and (previous.last_event > request.now or previous.restart(request.now) <= oldest):
        previous = None
    for place, each in enumerate(logs):
        each.scans_narrowly = True
        each.types = previous.types[place] if previous and not log.is_file else each.types
    for name in () if previous else measures.summed_columns:
        log.check_numbers(name)
    since = previous.restart(request.now) if previous else oldest
    codes = previous.codes if previous else find_codes(logs, request, since, None, tuning.MOST_VALUES)
    queries = HourlyQueries(log, logs[1] if logs[1:] else None, codes, request, None, since=since)
    shared = log.database.share(queries.steps(), queries.bound_values)

    def ask(sql: str) -> pd.DataFrame:
        return typed(log.database.query(shared + sql, queries.bound_values))

    kept = {
        name: table[table["slot"].between(day_number(oldest) * 24, day_number(since) * 24 - 1)]
        for name, table in (previous.tables if previous else {}).items()
    }
    tables = {"totals": ask(queries.totals())}
    for place, column in enumerate([None, *measures.id_columns]):
        tables[f"distinct_{place}"] = ask(queries.distinct(column))
    for place, funnel in enumerate(measures.funnels.values()):
        tables[f"funnel_{place}"] = ask(queries.funnel(funnel))
    failure = previous.new_users_failure if previous else ""
    if log.signup or logs[1:]:
        tables["new"] = ask(queries.new_users())
    elif not failure:
        try:
            known = _known_users(queries, users_file, is_first=not previous)
            users = ask(queries.first_events())
        except DaybreakError as error:
            failure = redact(f"The log's users could not be listed. Set activity.first_seen. {error}")
        else:
            users = users.assign(hash=hashed(users.pop("user_id")))
            is_old = known.seen_before(users["hash"].to_numpy(), day_number(since))
            tables["newcomers"] = users[~is_old & ~users["hash"].isin(kept["newcomers"]["hash"] if kept else [])]
            tables["new"] = tables["newcomers"].groupby(["code", "slot"]).size().reset_index(name="n")
    if kept:
        tables = {name: pd.concat([kept[name], table], ignore_index=True) for name, table in tables.items()}
    if tables["totals"].empty:
        raise InputError(
            f"{log.name} has no events since {oldest}. Check `where`, and that the data is loaded. "
            "For a log that ended earlier, add --as-of."
        )
    return HourlyCounts(tables, codes, [each.types for each in logs], failure)


def _known_users(queries: HourlyQueries, file: Path, *, is_first: bool) -> KnownUsers:
    """With the newcomers in the kept hours it covers all history, so it is listed again before those hours pass it."""
    request, known = queries.request, KnownUsers.load(file)
    reconciles = queries.log.database.settings.warehouse.reconcile_days
    age = day_number(request.now.date()) - known.end if known else 0
    if known and age < (min(reconciles, tuning.HISTORY.days) if is_first else tuning.HISTORY.days):
        return known
    today = request.now.date()
    known = KnownUsers.of(queries.log.database.query(queries.first_days(today)), day_number(today))
    if request.will_keep:
        known.save(file)
    return known
