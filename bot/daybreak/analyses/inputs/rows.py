"""A file's or DataFrame's rows, in local time and under the standard column names."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from daybreak.analyses.inputs.options import ReadOptions, folded, names_in, refuse_taken_names, spelling_of
from daybreak.config.settings import Settings
from daybreak.core.arrays import Floats
from daybreak.core.errors import InputError
from daybreak.core.forecast import COLUMNS
from daybreak.core.metric import MOST_DRIVERS
from daybreak.core.period import MONTHS, Grain
from daybreak.warehouse.files import (
    Table,
    column_names,
    describe,
    fits_in_memory,
    is_large,
    key,
    read_in_parts,
    read_large,
    read_table,
)
from daybreak.warehouse.grid import check_size
from daybreak.warehouse.rows import localize
from daybreak.warehouse.zones import Zones

_RESERVED = ("date", "value", "per", *COLUMNS)
_RATE = re.compile(r"(?i)%|率|(?<![a-z])(rate|ratio|share|percent|percentage|pct|ctr|cvr|conversion)(?![a-z])")
_WIDE = "series"
"""The dimension that holds a wide file's column names, unless `by` names another."""
log = logging.getLogger(__name__)


class Rows:
    def __init__(self, table: Table, reading: ReadOptions, settings: Settings) -> None:
        self.where, self.by = describe(table), names_in(reading.get("by"))
        refuse_taken_names(self.by, _RESERVED)
        self._table, self._settings, self._spelling = table, settings, spelling_of(reading)
        self._date = reading.get("date") or "date"
        self._measures = [reading.get("value") or "value", *filter(None, [reading.get("per")])]
        self._names = ["date", "value", "per"][: 1 + len(self._measures)]
        self.drivers = {name: f"driver {place}" for place, name in enumerate(names_in(reading.get("drivers")))}
        """Each driver's column in the standard rows."""
        if clashes := [name for name in self.drivers if key(name) in map(key, [self._date, *self._measures, *self.by])]:
            raise InputError(f"--drivers cannot name '{clashes[0]}', which is already the date, value or a segment.")
        if len(self.drivers) > MOST_DRIVERS:
            raise InputError(f"--drivers takes at most {MOST_DRIVERS} columns.")
        self._measures += self.drivers
        self._keeps_own_zone = not (reading.get("timezone") or reading.get("config"))
        self._later: Iterator[pd.DataFrame] | None = None
        # Asking also refuses a file that is past a limit, before its header is read.
        if (
            isinstance(table, Path)
            and is_large(table, [*self._measures, *self.by], self._spelling, settings.limits)
            and self.by
            and not fits_in_memory(table, settings.limits)
        ):
            self.count, self._later = read_in_parts(
                table, self.by, settings.limits, dates=[self._date], numbers=self._measures, spelling=self._spelling
            )
            self._first = next(self._later)
        else:
            self._first = self._read(self.by) if self.by else self._read_lone_or_wide()
            self.count = len(self._first[list(self.by)].drop_duplicates()) if self.by else 1
            _warn_of_respellings(self._first, self.by)
        self.grain = infer_grain(self._first[self._date], self.where, reading.get("grain"))

    def whole(self) -> pd.DataFrame:
        return self._standard(self._read(self.by) if self._later else self._first)

    def parts(self) -> Iterator[pd.DataFrame]:
        """Tables that each hold all the rows of some series. A large file can be gone through once."""
        check_size(self.where, self.count, 1, self._settings.limits)
        return map(self._standard, chain([self._first], self._later or ()))

    def are_rates(self) -> bool:
        """Whether the values have a percent sign, or are fractions under the name of a rate, as in a workbook."""
        name = self._measures[0]
        if name in self._first.attrs.get("percentages", ()):
            return True
        values = self._first[name]
        return bool(_RATE.search(name)) and bool(values.abs().max() <= 1 and (values % 1 > 0).any())

    def telling_columns(self) -> list[str]:
        """If rows share a date and segment, the file's other columns, provided that those tell all such rows apart."""
        identity = [self._date, *self.by]
        if not self._first.duplicated(identity).any():
            return []
        named = [*identity, *self._measures]
        header = column_names(self._table, named, self._spelling)
        others = [name for name in header if name and key(name) not in map(key, named)]
        if not others or key(self._measures[0]) not in map(key, header):
            return []
        return [] if self._read([*self.by, *others]).duplicated([*identity, *others]).any() else others

    def _read(self, texts: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
        table, limits = self._table, self._settings.limits
        if isinstance(table, Path) and is_large(table, [*self._measures, *texts], self._spelling, limits):
            return read_large(table, texts, limits, dates=[self._date], numbers=self._measures, spelling=self._spelling)
        return read_table(
            self._table,
            dates=[self._date],
            numbers=self._measures,
            texts=texts,
            optional=optional,
            spelling=self._spelling,
            limits=self._settings.limits,
            wide=True,
        )

    def _read_lone_or_wide(self) -> pd.DataFrame:
        header = column_names(self._table, [self._date, *self._measures], self._spelling)
        if self.drivers or key(self._measures[0]) in map(key, header):
            return self._read(())
        rows = self._read([_WIDE], optional=[_WIDE])
        self.by = (_WIDE,) if rows[_WIDE].nunique() > 1 else ()
        return rows

    def _standard(self, part: pd.DataFrame) -> pd.DataFrame:
        names = [*self._names, *self.drivers.values(), *self.by]
        rows = part[[self._date, *self._measures, *self.by]].set_axis(names, axis=1)
        if self.grain == "hour":
            rows = _with_repeated_hour(rows, self.by, None if self._keeps_own_zone else self._settings.timezone)
        if not self._keeps_own_zone:
            rows = localize(rows, Zones(self._settings.timezone, self._settings.source_timezone), self.grain)
        if self.grain in MONTHS:
            days = rows["date"].dt.tz_localize(None)
            # A quarter that is dated by its last day began two months before that day's month.
            earlier = MONTHS[self.grain] - 1 if days.dt.is_month_end.all() else 0
            return rows.assign(date=(days.dt.to_period("M") - earlier).dt.start_time)
        return whole_hours(rows) if self.grain == "hour" else rows


def _with_repeated_hour(rows: pd.DataFrame, by: Sequence[str], named: str | None) -> pd.DataFrame:
    """Times that come twice just when some zone's clocks go back are in such a zone. Other rows stay as they are."""
    times = rows["date"]
    if times.dt.tz or not (is_second := rows.duplicated(["date", *by])).any():
        return rows
    twice = times[is_second].drop_duplicates().dt.to_pydatetime()
    for zone in map(ZoneInfo, [named] if named else sorted(available_timezones())):
        if all(zone.utcoffset(time) != zone.utcoffset(time.replace(fold=1)) for time in twice):
            zoned = times.dt.tz_localize(zone, ambiguous=~is_second.to_numpy(), nonexistent="NaT")
            if zoned.notna().all():
                return rows.assign(date=zoned)
    return rows


def _warn_of_respellings(rows: pd.DataFrame, dimensions: Sequence[str]) -> None:
    for name in dimensions:
        labels = pd.Series(rows[name].cat.categories, dtype=str)
        plain = folded(labels)
        if (repeats := plain.duplicated()).any():
            first, second, *_ = labels[plain == plain[repeats].iloc[0]]
            log.warning(
                "Note: %s has both %r and %r, which are kept apart. Respell one to join them.", name, first, second
            )


def infer_grain(times: pd.Series, name: str, rolled_to: Grain | None = None) -> Grain:
    """Hours for readings on the clock, days for scattered events, and longer grains only if every gap agrees.

    Another regular spacing is refused, since the dates between would be forecast too, unless it is `rolled_to` a grain.
    """
    moments = pd.DatetimeIndex(times.unique()).tz_localize(None).sort_values()
    days = moments.normalize().unique()
    _refuse_stray(days, name)
    if len(moments) > 1.5 * len(days):
        if not ((moments == moments.floor("5min")).all() or moments.minute.nunique() == 1):
            return "day"
        hours = np.diff(moments.to_numpy()) / np.timedelta64(1, "h")
        if hours.min() >= 2 and _is_regular(hours) and rolled_to in (None, "hour"):
            raise InputError(f"{name} has values {np.median(hours):.0f} hours apart. Roll them up with --grain day.")
        return "hour"
    gaps = np.diff(days.to_numpy()) / np.timedelta64(1, "D")
    if len(gaps) < 2:
        return "day"
    if gaps.min() >= 28 and (days.day.nunique() == 1 or days.is_month_end.all() or (gaps % 7).any()):
        months = np.diff(12 * days.year + days.month)
        step = int(np.gcd.reduce(months))
        if step in (1, 3) and months.min() <= 3:
            return "month" if step == 1 else "quarter"
        raise InputError(f"{name} has values {months.min()} months apart. Give one for each month or quarter.")
    grain: Grain = "day" if (gaps % 7).any() else "week"
    # Values on the same few weekdays are daily, with the other weekdays closed.
    is_weekly_round = gaps.min() < 7 and days.day_of_week.nunique() * gaps.mean() < 9
    if gaps.min() >= (14 if grain == "week" else 2) and _is_regular(gaps) and not is_weekly_round:
        if rolled_to in MONTHS or (rolled_to == "week" and np.median(gaps) <= 7):
            return "day"
        raise InputError(
            f"{name} has values about {np.median(gaps):.0f} days apart. Give one for each day, week, month or quarter, "
            "or roll them up with --grain month."
        )
    return grain


def _is_regular(gaps: Floats) -> bool:
    """Four in five gaps are within a third of the usual one, as between the 1st and the 15th of each month."""
    return len(gaps) >= 3 and bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 1 / 3) >= 0.8)


def whole_hours(rows: pd.DataFrame) -> pd.DataFrame:
    """Of readings taken several times an hour, leave out a first or last hour that has only some of them."""
    moments = pd.DatetimeIndex(rows["date"].unique()).sort_values()
    step, (first, last) = (moments[1:] - moments[:-1]).min(), moments[[0, -1]].tz_localize(None)
    if not step < pd.Timedelta(hours=1):
        return rows
    hours = rows["date"].dt.tz_localize(None).dt.floor("h")
    return rows[(hours > (first - step).floor("h")) & (hours < (last + step).floor("h"))]


def _refuse_stray(days: pd.DatetimeIndex, name: str) -> None:
    """A mistyped year would start the forecast decades late, and a placeholder such as 1970 would pad the history."""
    if len(days) < 4:
        return
    furthest = max(days[-2] - days[1], pd.Timedelta(days=366))
    for lone, neighbour in ((days[0], days[1]), (days[-1], days[-2])):
        if abs(lone - neighbour) > furthest:
            raise InputError(f"{name} has a stray date: {lone:%Y-%m-%d} is far from all others. Correct or remove it.")
