"""Refuses rows of the aggregate tables, or of a plan, that cannot be right. Each error names the row and the cause."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from daybreak.core.errors import InputError
from daybreak.core.segment import TOTAL, Segment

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
