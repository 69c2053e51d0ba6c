"""Cohorts from three aggregate tables, for teams that have no event log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.cohorts import Cohorts
from daybreak.core.errors import InputError
from daybreak.core.segment import TOTAL, Segment
from daybreak.growth import tuning
from daybreak.growth.retention import extend_curve
from daybreak.growth.triangle import by_day, calendar_days, delayed, from_day

_OLDEST_AGE = 36_500


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    rows: pd.DataFrame
    """Indexed by the row numbers that the user sees."""

    @property
    def measure(self) -> str:
        """The column in which a retention table gives its values."""
        return "count" if "count" in self.rows else "rate"

    def split(self, by: Sequence[str]) -> dict[Segment, "Table"]:
        if not by:
            return {TOTAL: self}
        return {
            Segment.of({name: None if pd.isna(value) else value for name, value in zip(by, key, strict=True)}): Table(
                self.name, rows
            )
            for key, rows in self.rows.groupby(list(by), dropna=False, observed=True)
        }

    def refuse(self, is_bad: pd.Series, column: str, cause: str) -> None:
        if is_bad.any():
            row = is_bad.idxmax()
            value = self.rows.loc[row, column]
            shown = "blank" if pd.isna(value) else value.date() if isinstance(value, pd.Timestamp) else f"{value:g}"
            raise InputError(f"{self.name}, row {row}: {column} is {shown}. {cause}")


def check_new_users(table: Table, by: Sequence[str]) -> None:
    _check_days(table, by)
    table.refuse(~(table.rows["new_users"] >= 0), "new_users", "Give a number of users, 0 or more.")


def check_retention(table: Table, new_users: Table, by: Sequence[str]) -> None:
    rows = table.rows
    if table.measure not in rows:
        raise InputError(f"{table.name} needs a column `rate` or a column `count`, beside `cohort` and `age`.")
    table.refuse(rows["age"] < 0, "age", "An age counts the days since the cohort's first, so it cannot be negative.")
    table.refuse(~rows["age"].between(0, _OLDEST_AGE) | (rows["age"] % 1 != 0), "age", "Give a whole number of days.")
    if not (rows["age"] > 0).any():
        raise InputError(f"{table.name} has no rows past age 0, so it says nothing of who returns.")
    kept = Table(table.name, rows.drop_duplicates([*by, "cohort", "age"], keep="last"))
    sizes = kept.rows.merge(new_users.rows, "left", left_on=[*by, "cohort"], right_on=[*by, "date"])["new_users"]
    sizes, values = sizes.set_axis(kept.rows.index), kept.rows[table.measure]
    is_due = kept.rows["cohort"] <= new_users.rows["date"].max()
    kept.refuse(is_due & sizes.isna() & (values > 0), "cohort", f"Add that day to {new_users.name}.")
    if table.measure == "rate":
        _check_rates(kept)
    else:
        kept.refuse(values < 0, "count", "A number of users cannot be negative.")
        kept.refuse(values > sizes, "count", f"That is more than the cohort's new users in {new_users.name}.")


def check_old_users(table: Table, by: Sequence[str]) -> None:
    _check_days(table, by)
    _check_rates(table)
    table.refuse(~(table.rows["size"] >= 0), "size", "Give the number of users in the pool, 0 or more.")


def _check_days(table: Table, by: Sequence[str]) -> None:
    cause = "An earlier row has that day. Keep one, or name the column that tells them apart with `by`."
    table.refuse(table.rows.duplicated([*by, "date"]), "date", cause)


def _check_rates(table: Table) -> None:
    rates = table.rows["rate"]
    table.refuse(rates < 0, "rate", "A rate cannot be negative.")
    table.refuse(rates > 1, "rate", "A rate lies from 0 to 1. If these are percentages, write 45% or 0.45 and not 45.")


@dataclass(frozen=True, eq=False)
class Tables:
    """Each has the `by` columns too."""

    new_users: Table
    """`date`, `new_users`."""
    retention: Table
    """`cohort`, `age`, and `rate` or `count`."""
    old_users: Table | None
    """`date`, `rate`, `size`."""
    by: tuple[str, ...] = ()


def cohorts_from(tables: Tables, last_day: date, max_cells: int) -> tuple[dict[Segment, Cohorts], list[str]]:
    """The cohorts of each combination of the dimensions, all on the same days, and notes on what was assumed."""
    check_new_users(tables.new_users, tables.by)
    check_retention(tables.retention, tables.new_users, tables.by)
    if tables.old_users:
        check_old_users(tables.old_users, tables.by)
    days, notes = _shared_days(tables, pd.Timestamp(last_day))
    ages = int(min(tables.retention.rows["age"].max() + 1, len(days)))
    new_users, retention = tables.new_users.split(tables.by), tables.retention.split(tables.by)
    old_users = tables.old_users.split(tables.by) if tables.old_users else {}
    segments = sorted({*new_users, *old_users}, key=str)
    if len(segments) * len(days) * ages > max_cells:
        raise InputError(
            f"{len(segments):,} segments of {len(days):,} days and {ages:,} ages pass limits.max_cells ({max_cells:,})."
        )
    leaves = {}
    for segment in segments:
        sizes = np.nan_to_num(_daily(new_users.get(segment), "new_users", days))
        active = _triangle(retention.get(segment), sizes, days, ages)
        _refuse_holes(tables.retention.name, segment, days, sizes, active)
        active = np.where(calendar_days(active) < len(days), np.nan_to_num(active), np.nan)
        leaves[segment] = Cohorts(days, sizes, active, *_pool(old_users.get(segment), days, active))
    if ages < len(days) and not any(np.ptp(leaf.old_sizes) for leaf in leaves.values()):
        notes.append(
            f"No table counts users past age {ages - 1}, as the old pool does not grow. The curve is extended for them."
        )
        leaves = {segment: _extended(leaf) for segment, leaf in leaves.items()}
    start = _first_day_with_pool(tables.old_users, total_of(list(leaves.values())), ages)
    return {segment: from_day(leaf, start) for segment, leaf in leaves.items()}, notes


def total_of(parts: Sequence[Cohorts]) -> Cohorts:
    arrays = ("sizes", "active", "old_active", "old_sizes")
    return Cohorts(parts[0].days, *(np.sum([getattr(part, name) for part in parts], axis=0) for name in arrays))


def _shared_days(tables: Tables, last_day: pd.Timestamp) -> tuple[pd.DatetimeIndex, list[str]]:
    """From the first cohort with retention to the last day that all of the tables reach."""
    new_users, retention = tables.new_users.rows, tables.retention.rows
    reached = retention["cohort"] + pd.to_timedelta(retention["age"], unit="D")
    ends = {tables.new_users.name: new_users["date"].max(), tables.retention.name: reached.max()}
    if tables.old_users:
        ends[tables.old_users.name] = tables.old_users.rows["date"].max()
    last, notes = min(*ends.values(), last_day), []
    if last < min(max(ends.values()), last_day):
        notes.append(f"Days after {last:%Y-%m-%d} are left out, since {min(ends, key=ends.__getitem__)} ends there.")
    unfollowed = new_users["new_users"][new_users["date"] < retention["cohort"].min()].sum()
    first = retention["cohort"].min() if unfollowed >= tuning.UNLIKELY_ZERO else new_users["date"].min()
    if last < first:
        raise InputError(f"The cohorts begin on {first:%Y-%m-%d}, but the days to use end on {last:%Y-%m-%d}.")
    return pd.date_range(first, last), notes


def _daily(table: Table | None, column: str, days: pd.DatetimeIndex) -> Floats:
    if not table:
        return np.zeros(len(days))
    values: Floats = table.rows.set_index("date")[column].reindex(days).to_numpy(float)
    return values


def _triangle(table: Table | None, sizes: Floats, days: pd.DatetimeIndex, ages: int) -> Floats:
    """NaN where there is no row. Everyone is active on their first day unless a row says otherwise."""
    active = np.full((len(days), ages), np.nan)
    active[:, 0] = sizes
    if table:
        rows = table.rows.drop_duplicates(["cohort", "age"], keep="last").dropna(subset=table.measure)
        cohort, age = (rows["cohort"] - days[0]).dt.days.to_numpy(), rows["age"].to_numpy(int)
        seen = cohort + age < len(days)
        values = rows[table.measure].to_numpy(float)[seen]
        # Rounding gives back the whole users that a rate was made from.
        active[cohort[seen], age[seen]] = (values * sizes[cohort[seen]]).round(6) if table.measure == "rate" else values
    return active


def _refuse_holes(name: str, segment: Segment, days: pd.DatetimeIndex, sizes: Floats, active: Floats) -> None:
    """A query leaves out the cells in which nobody returned. Refuse an absent cell or age where 0 is not credible."""
    day_of = calendar_days(active)
    due = (day_of < len(days)) & _open_days(days, active)[day_of.clip(max=len(days) - 1)]
    absent, users = np.isnan(active) & due, sizes @ due
    where = f" of {segment}" if segment else ""
    given = pd.Series(divide(np.nansum(active, axis=0), users)).where(np.isfinite(active).any(axis=0))
    skipped = given.isna() & (np.minimum(given.ffill(), given.bfill()) * users >= tuning.UNLIKELY_ZERO)
    if skipped.any():
        raise InputError(
            f"{name} has no rows{where} for age {skipped.idxmax()}. DAU adds up every age, so give them all."
        )
    # Retention drifts, so a cell's expected rate is that of the cohorts within four weeks, or else of all cohorts.
    nearby = pd.DataFrame(divide(np.nan_to_num(active), sizes[:, None] * due)).rolling(57, 1, center=True).mean()
    expected = sizes[:, None] * np.fmax(nearby.to_numpy(), np.where(nearby == 0, given, np.nan))
    if len(holes := np.argwhere(absent & (expected >= tuning.UNLIKELY_ZERO))):
        cohort, age = holes[0]
        raise InputError(
            f"{name} has a hole: the cohort{where} from {days[cohort]:%Y-%m-%d} has no value at age {age}, where about "
            f"{expected[cohort, age]:,.0f} users are expected. Add the row, with 0 if nobody returned."
        )


def _open_days(days: pd.DatetimeIndex, active: Floats) -> Flags:
    """False on a weekday on which nobody is ever active."""
    flags: Flags = np.isin(days.day_of_week, days.day_of_week[by_day(active) > 0])
    return flags


def _pool(table: Table | None, days: pd.DatetimeIndex, active: Floats) -> tuple[Floats, Floats]:
    """The old users who were active, and their number."""
    rates, sizes = _daily(table, "rate", days), pd.Series(_daily(table, "size", days)).ffill().fillna(0).to_numpy()
    users = (rates * sizes).round(6)
    holes = np.isnan(users) & (sizes > 0) & _open_days(days, active)
    if table and (holes := holes & (pd.Series(users).ffill().to_numpy() >= tuning.UNLIKELY_ZERO)).any():
        raise InputError(
            f"{table.name} has no rate for {days[holes.argmax()]:%Y-%m-%d}. Add the row, with 0 if nobody was active."
        )
    return np.nan_to_num(users), sizes


def _first_day_with_pool(table: Table | None, cohorts: Cohorts, ages: int) -> int:
    """Days before the old users' table begins have no DAU, unless the pool was still empty then."""
    first = int(np.argmax(cohorts.old_sizes > 0))
    is_only_cohorts = cohorts.old_sizes[first] <= cohorts.sizes[: max(first - ages + 1, 0)].sum()
    return 0 if not table or is_only_cohorts else first


def _extended(cohorts: Cohorts) -> Cohorts:
    """Estimate the users who are older than the triangle's last age, and count them in the old pool."""
    days, ages = cohorts.active.shape
    seen = np.isfinite(cohorts.active)
    curve = np.nan_to_num(divide(np.nansum(cohorts.active, axis=0), cohorts.sizes @ seen))[1:]
    tail = np.concatenate([np.zeros(ages), extend_curve(curve, days - 1)[ages - 1 :]])
    ordinary = np.convolve(cohorts.sizes, np.concatenate([[0], curve]))[:days]
    effects = np.nan_to_num(divide(by_day(cohorts.active) - cohorts.active[:, 0], ordinary), nan=1)
    return replace(
        cohorts,
        old_active=cohorts.old_active + np.convolve(cohorts.sizes, tail)[:days] * effects,
        old_sizes=cohorts.old_sizes + delayed(np.cumsum(cohorts.sizes), ages),
    )
