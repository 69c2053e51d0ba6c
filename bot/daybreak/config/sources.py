"""Where values come from: `[warehouse]`, `[activity]`, `[metrics.*]` and `[limits]`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from daybreak.config.base import DatabaseUrl, Name, ProjectPath, Section, TimeZone
from daybreak.core.errors import InputError
from daybreak.core.formula import names_in, parse
from daybreak.core.metric import MOST_DRIVERS, Direction, Kind, Unit
from daybreak.core.period import Grain
from daybreak.core.retention import Retention
from daybreak.core.secrets import names_a_secret, remember_secret, without_credentials

DAILY_RETENTION = ("d1", "d7", "d30")
EVERY_EVENT = "*"


def _event_names(given: Any) -> Any:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names or not all(name and isinstance(name, str) for name in names):
        raise ValueError('give an event\'s name in quotes, or a list of names such as ["purchase", "renewal"]')
    return names


def _retention(code: str) -> str:
    Retention.parse(code)
    return code


def _formula(text: str) -> str:
    parse(text)
    return text


def _mention(text: str) -> str:
    if not re.fullmatch(r"([UWS][A-Z0-9]{8,})?", text):
        raise ValueError("use a Slack member id such as U0123456789, or a user group's id such as S0123456789")
    return text


def _link(url: str) -> str:
    if not re.fullmatch(r"(https?://[^\s<>|/@]+([/?#][^\s<>|]*)?)?", url) or len(url) > 800:
        raise ValueError(
            "use a full address from https:// on, of up to 800 characters, with no password, space or < > |"
        )
    return url


Mention = Annotated[str, AfterValidator(_mention)]
Link = Annotated[str, AfterValidator(_link)]
EventNames = Annotated[tuple[str, ...], BeforeValidator(_event_names)]
RetentionCode = Annotated[str, AfterValidator(_retention)]
Formula = Annotated[str, AfterValidator(_formula)]


def _remember_secrets(arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if isinstance(value, dict):
            _remember_secrets(value)
        elif isinstance(value, str) and names_a_secret(name):
            remember_secret(value)


class WarehouseSettings(Section):
    url: DatabaseUrl | None = Field(None, description="Any SQLAlchemy URL. Without one, SQL runs on embedded DuckDB.")
    connect_args: dict[str, Any] = Field(
        {}, repr=False, description="Arguments for the driver that a URL cannot hold, such as a key file."
    )
    timeout_seconds: float = Field(300, gt=0, description="How long one query may take.")
    history_days: int = Field(1830, ge=100, description="How many days of each metric are kept, back from its newest.")
    restatement_days: int = Field(7, ge=1, description="How many days back each run reads again.")
    reconcile_days: int = Field(30, ge=1, description="How often everything is read again.")
    ready_sql: str | None = Field(
        None,
        description="A query whose first value is true once a day has loaded, for all but hourly metrics.",
    )
    memory_mb: int = Field(2000, ge=250, description="The memory for embedded DuckDB, which spills the rest to disk.")

    _folder: Path = PrivateAttr()

    @field_validator("connect_args")
    @classmethod
    def _are_for_a_driver(cls, arguments: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        url = info.data.get("url")
        if arguments and "url" in info.data and (not url or url.get_secret_value().startswith("duckdb:")):
            raise ValueError("these go to the driver that warehouse.url names, and DuckDB takes none")
        _remember_secrets(arguments)
        folder = (info.context or {}).get("folder", Path())
        files = {name: path for name, path in arguments.items() if name.endswith("_file") and isinstance(path, str)}
        return arguments | {name: str(folder / Path(path).expanduser()) for name, path in files.items()}

    def model_post_init(self, context: Any) -> None:
        self._folder = (context or {}).get("folder", Path())

    @property
    def address(self) -> str:
        """Which warehouse this is, without its password. An argument for the driver may name a database or a role."""
        named = "".join(
            f" {key}={value}" for key, value in sorted(self.connect_args.items()) if not names_a_secret(key)
        )
        return without_credentials(self.url.get_secret_value()) + named if self.url else ""

    @property
    def folder(self) -> Path:
        """Where the config file is. Relative paths in the URL and in DuckDB's queries start from there."""
        return self._folder


class Watching(Section):
    """How a metric is shown and when it alerts."""

    label: str = Field("", description="The name that readers see.")
    good: Direction = Field("up", description="Which direction is good news.")
    alerts: bool = Field(True, description="Whether it can open incidents. Off for WAU, MAU and stickiness unless set.")
    min_change: float = Field(0, ge=0, le=1, description="The smallest gap worth an alert: 0.05 is 5% of expected.")
    alert_below: float | None = Field(None, description="Always alert when the total is below this.")
    alert_above: float | None = Field(None, description="Always alert when the total is above this.")
    model: str = Field("default", description="The model for the outlook.")
    owner: Mention = Field("", description="The id of a Slack member or user group, whom its alerts mention.")
    dashboard: Link = Field("", description="A web address that its alerts link to.")
    drivers: tuple[Name, ...] = Field(
        (), max_length=MOST_DRIVERS, description="Other metrics that move it, such as spend or a price."
    )


class Loading(Section):
    ready_sql: str | None = Field(
        None, description='This source\'s own readiness query, in place of `warehouse.ready_sql`. `""` means none.'
    )


class Source(Section):
    """Rows from a query or a file."""

    sql: str | None = Field(None, description="A query. It may use `:start` and `:end`.")
    sql_file: ProjectPath | None = Field(None, description="A file that holds the query.")
    file: ProjectPath | None = Field(None, description="A CSV, XLSX or Parquet file.")
    by: tuple[str, ...] = Field((), description="The columns to segment by.")
    source_timezone: TimeZone | None = Field(None, description="Overrides the project's `source_timezone`.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How a file means dates such as 01/02/2027.")
    decimal: Literal[".", ","] | None = Field(None, description="A file's decimal mark, where 1,234 is ambiguous.")
    sheet: str | None = Field(None, description="The sheet to read, in a workbook that has several.")
    encoding: str | None = Field(None, description="A CSV file's encoding, if it is not UTF-8 and has no mark for it.")
    ignore_offsets: bool = Field(False, description="Read a file's `09:00 -0700` as 09:00, as if it had no offset.")

    @field_validator("by")
    @classmethod
    def _are_dimensions(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len({name.lower() for name in names}) < len(names):
            raise ValueError("a column is named twice. Name it once")
        if taken := {"date", "value", "per"} & set(names):
            raise ValueError(f"'{taken.pop()}' has a meaning of its own. Give the column another name")
        return names


_EVENT_KEYS = ("event", "where", "value", "distinct", "retention")


class MetricSettings(Loading, Source, Watching):
    """A metric from a query or a file of its own, from the rows of `[activity]`, or from a formula."""

    event: EventNames | None = Field(
        None, description='Counts the log\'s rows with this name, any of a list, or `"*"`.'
    )
    where: str | None = Field(None, description="A SQL condition on the log's rows.")
    retention: RetentionCode | None = Field(
        None, description="Such as `w1`, which makes the metric the share of new users who do `event` then."
    )
    formula: Formula | None = Field(None, description="Other metrics and numbers, with `+ - * /` and brackets.")
    kind: Kind = Field("sum", description="How values combine across segments and days.")
    date: str = Field("date", description="The column of dates or timestamps.")
    value: str = Field(
        "value", description="The column of values; for a ratio, the numerator; in the log, what to sum."
    )
    per: str | None = Field(None, description="The column of denominators, which makes the metric a ratio.")
    distinct: str | None = Field(None, description="A column of ids, which makes the metric their distinct count.")
    grain: Grain = Field(
        "day", description="How often the metric has a value. Weeks, months and quarters are recognised without it."
    )
    lag_days: int = Field(0, ge=0, description="How many days after a date its value is complete.")
    unit: Unit = Field("number", description="How values are written.")
    factors: tuple[Name, ...] = Field((), description="The metrics whose product this one is.")
    plan: ProjectPath | None = Field(
        None, description="For a driver, a file of its planned values, with the same columns as its own rows."
    )

    @property
    def has_own_rows(self) -> bool:
        return any(source is not None for source in (self.sql, self.sql_file, self.file))

    @property
    def is_event_metric(self) -> bool:
        return not self.has_own_rows and not self.formula and bool(self.model_fields_set & set(_EVENT_KEYS))

    @property
    def summed(self) -> str | None:
        """The column that an event metric adds up."""
        return self.value if "value" in self.model_fields_set else None

    @property
    def inputs(self) -> tuple[str, ...]:
        return names_in(parse(self.formula)) if self.formula else ()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.has_own_rows:
            self.require_one_of("sql", "sql_file", "file", "formula", "event")
            self._refuse({"where", "retention"}, "is for the rows of [activity]")
            self._refuse({"plan"} if self.distinct else set(), "does not go with distinct")
            return self
        others = set(type(self).model_fields) - {*Watching.model_fields, "unit", "factors", "kind"}
        if self.formula:
            self._refuse(others - {"formula"}, "does not go with formula, which takes all that from its inputs")
        elif self.is_event_metric:
            self._refuse({"by"}, "belongs under [activity], whose segments every event metric has")
            self._refuse({"per"}, "needs a query. Divide two event metrics with a formula instead")
            self._refuse(others - {*_EVENT_KEYS, "lag_days"}, "does not go with event, which reads [activity]")
            if len(self.model_fields_set & {"value", "distinct", "retention"}) > 1:
                raise ValueError("set at most one of value, distinct and retention")
            if self.retention:
                self._refuse({"lag_days"}, "follows from retention")
        else:
            self.require_one_of("sql", "sql_file", "file", "formula", "event")
        if self.kind != ("distinct" if self.distinct else "sum"):
            self._refuse({"kind"}, "follows from the other keys")
        return self

    def _refuse(self, keys: set[str], reason: str) -> None:
        if given := sorted(keys & self.model_fields_set):
            raise ValueError(f"{given[0]} {reason}. Remove it here")

    @model_validator(mode="before")
    @classmethod
    def _infer_kind(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "kind" not in keys:
            return keys | {"kind": "ratio" if keys.get("per") else "distinct" if keys.get("distinct") else "sum"}
        return keys

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if (self.kind == "ratio") != bool(self.per):
            raise ValueError('kind = "ratio" and per go together: rates cannot be added, but their two parts can')
        if self.distinct and (self.kind != "distinct" or self.grain != "day"):
            raise ValueError("distinct makes a daily distinct count. Leave out kind, per and grain")
        if self.kind == "distinct" and self.by and not self.distinct:
            raise ValueError(
                "counts of distinct ids cannot be added across segments. "
                'Return the ids themselves and name their column: distinct = "user_id"'
            )
        return self


class LogSource(Source):
    """Rows of who did something, and when."""

    table: str | None = Field(None, description="A table or view in the warehouse.")
    user: str = Field("user_id", description="The column of user ids.")
    time: str = Field("ts", description="The column of timestamps.")
    where: str | None = Field(None, description="A SQL condition that leaves out bots and staff.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.require_one_of("table", "sql", "sql_file", "file")
        return self


class ActivitySettings(Loading, LogSource):
    first_seen: str | LogSource | None = Field(
        None, description="A column of sign-up times, or a table of sign-ups with its own `user` and `time`."
    )
    partition: str | None = Field(None, description="A date column by which the table is partitioned.")
    event: str | None = Field(None, description="The column that names each event, for event metrics and funnels.")
    retention: tuple[RetentionCode, ...] | None = Field(
        None,
        description='Such as `["d7", "w1", "m1"]`. The default is d1, d7 and d30, or for a sparse log w1 or m1.',
    )
    metrics: dict[Name, Watching] = Field({}, description="Settings for the log's metrics, by name.")

    @field_validator("first_seen", mode="wrap")
    @classmethod
    def _is_column_or_table(cls, given: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """Reports a table's own faults, without the remark that it is not a column's name."""
        return LogSource.model_validate(given, context=info.context) if isinstance(given, dict) else check(given)

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if isinstance(self.first_seen, LogSource) and bool(self.first_seen.file) != bool(self.file):
            raise ValueError("the log and first_seen are joined, so make both files or put both in the warehouse")
        return self


class Limits(Section):
    max_rows: int = Field(
        40_000_000,
        gt=0,
        description="Rows in a metric's file, or in a result from DuckDB. For a file that is forecast some series at a "
        "time, the default is 100 million.",
    )
    max_query_rows: int = Field(5_000_000, gt=0, description="Rows in a result from any other warehouse.")
    max_series: int = Field(200_000, gt=0, description="Series in one metric or file.")
    max_cells: int = Field(
        40_000_000, gt=0, description="Series times dates in one metric or file. A ratio or a level counts twice."
    )
    max_values: int = Field(500, gt=1, description="Values kept per dimension. The smallest fold into `(other)`.")
    max_horizon: int = Field(1_100, gt=0, description="Steps ahead in a forecast.")
    max_file_mb: int = Field(2_000, gt=0, description="The size of a file of metric values, once unpacked.")

    @property
    def max_rows_in_parts(self) -> int:
        """Memory does not grow with such a file's rows."""
        return self.max_rows if "max_rows" in self.model_fields_set else 100_000_000


def query_of(source: Source) -> str | None:
    if source.sql_file is None:
        return source.sql
    try:
        return source.sql_file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{source.sql_file} cannot be read as UTF-8 text: {error}") from None
