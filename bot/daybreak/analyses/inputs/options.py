"""The options with which a user names and describes data."""

import datetime as dt
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import pandas as pd
from pydantic import ValidationError

from daybreak.config.load import reason_of
from daybreak.config.project import load_config
from daybreak.config.settings import Settings
from daybreak.core.calendar import Calendar, Event
from daybreak.core.errors import InputError
from daybreak.core.metric import Kind
from daybreak.core.period import Grain, midnight, read_day
from daybreak.warehouse.files import Spelling, Table, read_table

Data: TypeAlias = str | Path | pd.DataFrame | pd.Series
"""A metric's name, a file's path, or the rows themselves."""


class ReadOptions(TypedDict, total=False):
    """How to read the data. Each is also a command-line option; `docs/files.md` describes them."""

    date: str
    value: str
    per: str
    by: str | Sequence[str]
    drivers: str | Sequence[str]
    kind: Kind
    grain: Grain
    as_of: dt.date | str
    country: str
    timezone: str
    events: Path | str | pd.DataFrame
    config: Path | str
    date_order: Literal["dmy", "mdy"]
    decimal: Literal[".", ","]
    sheet: str
    encoding: str


def is_file(data: Data) -> bool:
    """Whether `data` is a file or a DataFrame. A bare word is a metric's name."""
    return not isinstance(data, str) or not re.fullmatch(r"\w+", data)


def settings_for(config: Path | str | None, **overrides: Any) -> Settings:
    """A config's settings, or the defaults without one, with those `overrides` that are not None."""
    return overridden(load_config(Path(config)).settings if config else Settings(), overrides)


def overridden(settings: Settings, overrides: dict[str, Any]) -> Settings:
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        checked = Settings(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]}: {reason_of(first)}") from None
    return settings.model_copy(update={name: getattr(checked, name) for name in given})


def file_settings(reading: ReadOptions) -> Settings:
    return settings_for(reading.get("config"), country=reading.get("country"), timezone=reading.get("timezone"))


def as_table(data: Data) -> Table:
    if isinstance(data, str | Path):
        return Path(data).expanduser()
    if not isinstance(data, pd.DataFrame | pd.Series):
        raise InputError(f"Give a DataFrame, a Series, a file or a metric's name, not {type(data).__name__}.")
    return data.to_frame("value") if isinstance(data, pd.Series) else data


def spelling_of(reading: Mapping[str, Any]) -> Spelling:
    """Times stay as they are written, unless the user says where a day begins."""
    has_zone = bool(reading.get("timezone") or reading.get("config"))
    return Spelling(
        reading.get("date_order"), reading.get("decimal"), reading.get("sheet"), reading.get("encoding"), not has_zone
    )


def folded(labels: pd.Series) -> pd.Series:
    """Labels without the differences that come from typing them twice."""
    return labels.str.normalize("NFKC").str.lower().str.rstrip(".")


def names_in(listed: str | Sequence[str] | None) -> tuple[str, ...]:
    """The distinct names in a list, or in text with commas between them."""
    names = listed.split(",") if isinstance(listed, str) else listed or ()
    return tuple(dict.fromkeys(filter(None, map(str.strip, names))))


def refuse_taken_names(by: Sequence[str], taken: Container[str]) -> None:
    if clashes := [name for name in by if name in taken]:
        raise InputError(f"--by cannot name a column '{clashes[0]}', because results have one. Rename it.")


def end_of(as_of: dt.date | str | None) -> dt.datetime | None:
    """The local time at which the last day to use ends."""
    if not as_of:
        return None
    if (day := read_day(as_of, "as_of")) == dt.date.max:
        raise InputError(f"as_of: '{as_of}' is not a day that ends. Check the year.")
    return midnight(day) + dt.timedelta(days=1)


def with_events(calendar: Calendar, data: Path | str | pd.DataFrame | None, spelling: Spelling) -> Calendar:
    """Adds the user's events, from rows of `name`, `start` and an optional `end`."""
    if data is None:
        return calendar
    spelling = replace(spelling, sheet=None)
    rows = read_table(as_table(data), dates=["start", "end"], texts=["name"], optional=["end"], spelling=spelling)
    ends = rows.get("end", rows["start"]).fillna(rows["start"])
    if len(wrong := rows.index[rows["name"].isna() | (ends < rows["start"])]):
        raise InputError(f"The events, row {wrong[0]}: an event needs a name, and must not end before it starts.")
    names = rows["name"].astype(str)
    names = names.groupby(folded(names)).transform("first")  # Sale and sale share one effect
    return replace(calendar, events=(*calendar.events, *map(Event, names, rows["start"].dt.date, ends.dt.date)))
