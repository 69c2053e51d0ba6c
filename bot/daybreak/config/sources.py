"""Where values come from: `[warehouse]`, `[activity]`, `[metrics.*]` and `[limits]`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from daybreak.config.base import DatabaseUrl, Name, ProjectPath, Section, TimeZone
from daybreak.core.metric import Direction, Kind, Unit

ACTIVITY_METRICS = ("dau", "new_users", "retention_d1", "retention_d7", "retention_d30", "wau", "mau", "stickiness")


class WarehouseSettings(Section):
    url: DatabaseUrl | None = Field(None, description="Any SQLAlchemy URL. Without one, SQL runs on embedded DuckDB.")
    timeout_seconds: float = Field(300, gt=0, description="How long one query may take.")
    restatement_days: int = Field(7, ge=1, description="How many days back each run reads again.")
    reconcile_days: int = Field(30, ge=1, description="How often everything is read again.")
    ready_sql: str | None = Field(None, description="A query whose first value is true once loading has finished.")


class Watching(Section):
    """How a metric is shown and when it alerts."""

    label: str = Field("", description="The name that readers see.")
    good: Direction = Field("up", description="Which direction is good news.")
    alerts: bool = Field(True, description="Whether the metric can open incidents.")
    min_change: float = Field(0, ge=0, le=1, description="The smallest gap worth an alert: 0.05 is 5% of expected.")
    alert_below: float | None = Field(None, description="Always alert when the total is below this.")
    alert_above: float | None = Field(None, description="Always alert when the total is above this.")
    model: str = Field("default", description="The model for the outlook.")


class Source(Section):
    """Rows from a query or a file."""

    sql: str | None = Field(None, description="A query. It may use `:start` and `:end`.")
    sql_file: ProjectPath | None = Field(None, description="A file that holds the query.")
    file: ProjectPath | None = Field(None, description="A CSV, XLSX or Parquet file.")
    by: tuple[str, ...] = Field((), description="The columns to segment by.")
    source_timezone: TimeZone | None = Field(None, description="Overrides the project's `source_timezone`.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How a file means dates such as 01/02/2027.")
    decimal: Literal[".", ","] | None = Field(None, description="A file's decimal mark, where 1,234 is ambiguous.")


class MetricSettings(Source, Watching):
    kind: Kind = Field("sum", description="How values combine across segments and days.")
    date: str = Field("date", description="The column of dates or timestamps.")
    value: str = Field("value", description="The column of values; for a ratio, the numerator.")
    per: str | None = Field(None, description="The column of denominators, which makes the metric a ratio.")
    grain: Literal["hour", "day"] = Field("day", description="How often the metric has a value.")
    lag_days: int = Field(0, ge=0, description="How many days after a date its value is complete.")
    unit: Unit = Field("number", description="How values are written.")
    factors: tuple[Name, ...] = Field((), description="The metrics whose product this one is.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.require_one_of("sql", "sql_file", "file")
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


class ActivitySettings(LogSource):
    first_seen: str | None = Field(None, description="A column of sign-up times.")
    partition: str | None = Field(None, description="A date column by which the table is partitioned.")
    metrics: dict[Name, Watching] = Field({}, description="Settings for the log's metrics, by name.")


class Limits(Section):
    max_rows: int = Field(20_000_000, gt=0, description="Rows in a metric's query result or file.")
    max_series: int = Field(200_000, gt=0, description="Series in one metric or file.")
    max_values: int = Field(500, gt=1, description="Values kept per dimension. The smallest fold into `(other)`.")
    max_horizon: int = Field(1_100, gt=0, description="Steps ahead in a forecast.")
    max_file_mb: int = Field(2_000, gt=0, description="The size of a file of metric values.")
