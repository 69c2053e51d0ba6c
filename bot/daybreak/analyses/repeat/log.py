"""Presents a file or a warehouse's log as the two tables that the feature queries read, and runs them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from daybreak.config.repeat import Action, RepeatSettings
from daybreak.config.settings import Settings
from daybreak.core.errors import InputError, suggest
from daybreak.repeat.features import ACTIONS, COLUMNS, NUMBERS, Schema, feature_sql, repeaters_sql
from daybreak.repeat.task import Task
from daybreak.warehouse.connection import spelling_of
from daybreak.warehouse.database import placeholder
from daybreak.warehouse.files import column_names, read_table
from daybreak.warehouse.files.layout import key
from daybreak.warehouse.log import Log, open_log
from daybreak.warehouse.zones import day_number

_USUAL_NAMES: dict[Action, tuple[str, ...]] = {
    "buy": ("buy", "purchase", "order"),
    "click": ("click", "view"),
    "cart": ("cart", "add_to_cart"),
    "favourite": ("favourite", "favorite", "wishlist"),
}
_RESERVED = ("user_id", "merchant", "probability", "first_purchase", "repeated")


@dataclass
class BuyerLog:
    log: Log
    schema: Schema
    first_day: int
    end: int
    """The day after the last one that has rows."""
    tables: dict[str, str]
    values: list[str]
    _steps: str = ""

    def features(self, task: Task, cuts: Sequence[int]) -> pd.DataFrame:
        steps, select = feature_sql(self.schema, task, cuts, self.log.database.dialect)
        self._steps = self.log.database.share(self.tables | steps, self.values)
        rows = self._query(select)
        numbers = [
            name for name in rows if name not in ("cut", "first_day", *self.schema.keys, *self.schema.categories)
        ]
        rows = rows.astype(dict.fromkeys(numbers, "float32"))
        rows = rows.assign(**{name: _labels(rows[name]) for name in self.schema.categories})
        return rows.sort_values(["cut", *self.schema.keys], ignore_index=True)

    def repeaters(self, task: Task, cut: int) -> pd.DataFrame:
        """Call it after `features`, whose steps it reads."""
        return self._query(repeaters_sql(self.schema, task, cut))

    def _query(self, select: str) -> pd.DataFrame:
        rows = self.log.database.query(self._steps + select, self.values)
        if self.log.has_text_ids:
            rows["user_id"] = _labels(rows["user_id"])
        if self.schema.has_merchants:
            # A column of whole numbers with nulls is often stored as floats.
            rows["merchant"] = _labels(rows["merchant"]).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        return rows


@contextmanager
def open_buyer_log(
    source: RepeatSettings, settings: Settings, as_of: date, frame: pd.DataFrame | None, users: pd.DataFrame | None
) -> Iterator[BuyerLog]:
    """`frame` and `users` stand for the source's two tables. No row after `as_of` is read."""
    with open_log(_with_text_ids(source, frame), settings, frame) as log:
        dialect, end = log.database.dialect, as_of + timedelta(days=1)
        found = _find_columns(source, log.columns)
        people, attributes = _people(source, log, users)
        schema = Schema(tuple(found), tuple(name for name in source.by if name.lower() != "merchant"), attributes)
        names = [name.lower() for name in (*_RESERVED, *schema.categories.values())]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"'{twice[0]}' would name two columns of the result. Give that segment another name.")

        columns = {name: log.column(column) for name, column in found.items()}
        first_day, last_day, actions = _survey(log, columns, end)
        code, values = _action_code(source, log, columns.pop("action", None), actions)
        if "merchant" in columns:
            columns["merchant"] = f"COALESCE({dialect.text(columns['merchant'])}, '')"
        columns |= {f"segment_{place}": dialect.text(log.column(name)) for place, name in enumerate(schema.segments)}
        tables = {"step_events": log.events(end=end, computed=columns | {"action_code": code})} | people
        yield BuyerLog(log, schema, first_day, min(last_day + 1, day_number(end)), tables, values)


def _with_text_ids(source: RepeatSettings, frame: pd.DataFrame | None) -> RepeatSettings:
    """A file's segments are read as text, and so must its ids be, or the merchant 007 would become 7."""
    data = source.file if frame is None else frame
    if data is None:
        return source
    found = _find_columns(source, column_names(data, [source.time, source.user], spelling_of(source)))
    return source.model_copy(update={"by": (*source.by, *(found[name] for name in found if name not in NUMBERS))})


def _find_columns(source: RepeatSettings, names: Sequence[str]) -> dict[str, str]:
    """The log's own name for each of `COLUMNS` that it has."""
    own = {key(name): name for name in names}
    for column, name in source.columns.items():
        if key(name) not in own:
            raise InputError(f"The log has no column '{name}' to use as the {column}. {suggest(name, names)}")
    given = {str(column): [name] for column, name in source.columns.items()}
    spellings = {name: map(key, given.get(name, [name, f"{name}_id"])) for name in COLUMNS}
    return {name: own[match[0]] for name, keys in spellings.items() if (match := [k for k in keys if k in own])}


def _survey(log: Log, columns: dict[str, str], end: date) -> tuple[int, int, list[str]]:
    """The first and last days, and the actions."""
    numbers = {name: columns[name] for name in NUMBERS if name in columns}
    action = log.database.dialect.text(columns["action"]) if "action" in columns else "''"
    events = log.events(end=end, computed=numbers | {"action_name": action})
    largest = "".join(f", MAX({name}) AS {name}" for name in numbers)
    days = "MIN(day) AS first_day, MAX(day) AS last_day"
    survey = log.database.query(f"SELECT action_name, {days}{largest} FROM ({events}) AS e GROUP BY action_name")
    if survey.empty:
        raise InputError(f"{log.name} has no rows up to {end - timedelta(days=1)}. Change --as-of.")
    for name in numbers:
        if texts := [cell for cell in survey[name] if isinstance(cell, str)]:
            raise InputError(f"{log.name}: the {name} must be a number, but one is '{max(texts)}'.")
    actions = list(filter(None, _labels(survey["action_name"])))
    return int(survey["first_day"].min()), int(survey["last_day"].max()), actions


def _action_code(source: RepeatSettings, log: Log, column: str | None, actions: list[str]) -> tuple[str, list[str]]:
    """SQL for an event's place in `ACTIONS`, and the values that it binds. With no actions, every row is a purchase."""
    if column is None:
        if source.actions:
            raise InputError(f"{log.name} has no column of actions. Name it with --column action=NAME.")
        return "1", []
    codes = {
        key(name): ACTIONS.index(action) + 1
        for action, names in _USUAL_NAMES.items()
        if action not in source.actions
        for name in names
    }
    codes |= {key(name): ACTIONS.index(action) + 1 for action, names in source.actions.items() for name in names}
    known = [action for action in actions if key(action) in codes]
    if not any(codes[key(action)] == 1 for action in known):
        raise InputError(
            f"{log.name} has no purchases: its actions are {', '.join(sorted(actions)[:10]) or 'all empty'}. "
            "Name the one that is a purchase with --buy, or with repeat.actions in the config."
        )
    branches = " ".join(f"WHEN {placeholder(place)} THEN {codes[key(action)]}" for place, action in enumerate(known))
    return f"CASE {log.database.dialect.text(column)} {branches} ELSE 0 END", known


def _people(source: RepeatSettings, log: Log, frame: pd.DataFrame | None) -> tuple[dict[str, str], tuple[str, ...]]:
    """The step that gives each user one row of attributes, and their names."""
    if (users := source.users) is None:
        return {}, ()
    dialect, data = log.database.dialect, users.file if frame is None else frame
    if data is None:
        table = Log(users, log.database)
        relation, (user, *attributes) = log.relation(users), map(table.column, (users.user, *users.by))
    else:
        rows = read_table(
            data, texts=[users.user, *users.by], spelling=spelling_of(users), limits=log.database.settings.limits
        )
        log.register(relation := "given_users", rows.astype(str))
        user, *attributes = map(dialect.quote, (users.user, *users.by))
    selected = ", ".join(f"MAX({dialect.text(name)}) AS attribute_{place}" for place, name in enumerate(attributes))
    person, where = dialect.text(user), f" WHERE {users.where}" if users.where else ""
    return {
        "step_people": f"SELECT {person} AS person, {selected} FROM {relation} AS u{where} GROUP BY {person}"
    }, users.by


def _labels(column: pd.Series) -> pd.Series:
    """Unknown is the empty text. MySQL's exact text arrives as bytes."""
    return column.map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell).astype(str).fillna("")
