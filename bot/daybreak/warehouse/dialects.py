"""All that differs between warehouses' SQL. Dates become whole numbers at once, so the rest is plain arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date


@dataclass(frozen=True)
class Dialect:
    """Each template takes its operands in `{}`. The defaults are PostgreSQL's."""

    name: str
    extra: str = ""
    """The extra that installs the driver."""
    session: tuple[str, ...] = ()
    """Run before each query, to make it read-only, bound its time and set the zone that users' own SQL sees."""
    planning: tuple[str, ...] = ()
    """Also run before a query that joins the steps of counting a log."""
    wall_seconds: str = "CAST(FLOOR(EXTRACT(EPOCH FROM {})) AS BIGINT)"
    """Seconds since 1970 on the wall clock of a date, or of a timestamp with no zone. Empty where not known."""
    utc_seconds: str = wall_seconds
    """Seconds since 1970 of a timestamp with a zone."""
    whole: str = "CAST(FLOOR({}) AS BIGINT)"
    quotient: str = "({} / {})"
    remainder: str = "MOD({}, {})"
    as_text: str = "CAST({} AS VARCHAR)"
    """Must compare by exact characters, so that `US` and `us` stay apart."""
    date_literal: str = "DATE '{}'"
    quote_mark: str = '"'
    backslash_escapes: bool = False
    times_are_text: bool = False
    text_microseconds: str = "0"
    """The microseconds beyond the whole second, in a time that is text."""
    list_position: str = ""
    """A faster way than CASE to find a value in a list."""
    row_hash: str = ""
    """A whole number below 2^32 from a list of values. With one, days that have not changed are not counted again."""
    text_literal: str = ""
    """Where values cannot be bound, how one is written: from its UTF-8 `{hex}`, or from its `{escaped}` text."""
    line_comment: str = "--"
    """A pattern for the marks that begin a comment."""
    runs_scripts: bool = False
    """Whether a step that several others read goes into a temporary table, in place of a WITH clause."""

    def divide(self, number: str, by: int) -> str:
        """Whole-number division of a number that is not negative."""
        return number if by == 1 else self.quotient.format(f"({number})", by)

    def modulo(self, number: str, by: int) -> str:
        return self.remainder.format(f"({number})", by)

    def text(self, expression: str) -> str:
        return self.as_text.format(expression)

    def literal(self, text: str) -> str:
        escaped = text.replace("\\", "\\\\").replace("'", "''")
        return self.text_literal.format(hex=text.encode().hex(), escaped=escaped)

    def date(self, day: date) -> str:
        return self.date_literal.format(day.isoformat())

    def quote(self, name: str) -> str:
        return self.quote_mark + name.replace(self.quote_mark, self.quote_mark * 2) + self.quote_mark

    def position(self, expression: str, choices: Sequence[str]) -> str:
        """The place of a value among `choices`, from 1, or null."""
        if self.list_position:
            return self.list_position.format(", ".join(choices), expression)
        branches = " ".join(f"WHEN {choice} THEN {place}" for place, choice in enumerate(choices, 1))
        return f"CASE {expression} {branches} END"


_POSTGRESQL = Dialect(
    "PostgreSQL",
    extra="postgres",
    session=("SET TRANSACTION READ ONLY", "SET LOCAL statement_timeout = {ms}", "SET LOCAL TIME ZONE '{zone}'"),
    # It knows no sizes for steps or unanalysed tables, and would loop over one step for each row of another.
    planning=("SELECT set_config(name, 'off', true) FROM pg_settings WHERE name IN ('enable_nestloop', 'jit')",),
    as_text='(CAST({} AS TEXT) COLLATE "C")',
)
_MYSQL = Dialect(
    "MySQL",
    extra="mysql",
    # Named zones need tables that many servers lack, so the session is in UTC.
    session=("SET SESSION TRANSACTION READ ONLY", "SET time_zone = '+00:00'", "SET max_execution_time = {ms}"),
    wall_seconds="TIMESTAMPDIFF(SECOND, '1970-01-01', {})",
    whole="CAST(FLOOR({}) AS SIGNED)",
    quotient="({} DIV {})",
    as_text="CAST(CONVERT({} USING utf8mb4) AS BINARY)",
    quote_mark="`",
    backslash_escapes=True,
    line_comment="--|#",
)

DIALECTS = {
    "duckdb": Dialect(
        "DuckDB",
        wall_seconds="(epoch_us({}) // 1000000)",
        utc_seconds="(epoch_us({}) // 1000000)",
        quotient="({} // {})",
        remainder="({} % {})",
        list_position="list_position([{}], {})",
        row_hash="CAST(hash({}) >> 32 AS BIGINT)",
    ),
    "sqlite": Dialect(
        "SQLite",
        session=("PRAGMA query_only = ON",),
        wall_seconds="CAST(strftime('%s', {}) AS INTEGER)",
        utc_seconds="CAST(strftime('%s', {}) AS INTEGER)",
        whole="CAST({} AS INTEGER)",
        remainder="({} % {})",
        as_text="(CAST({} AS TEXT) COLLATE BINARY)",
        date_literal="'{}'",
        times_are_text=True,
        text_microseconds="CASE substr({0}, 20, 1) WHEN '.' THEN round(CAST(substr({0}, 20) AS REAL) * 1e6) ELSE 0 END",
    ),
    "postgresql": _POSTGRESQL,
    "mysql": _MYSQL,
    "mariadb": replace(_MYSQL, name="MariaDB", session=(*_MYSQL.session[:2], "SET max_statement_time = {ms} / 1000")),
    "trino": Dialect(
        "Trino",
        extra="trino",
        session=("SET SESSION query_max_run_time = '{ms}ms'", "SET TIME ZONE '{zone}'"),
        wall_seconds="date_diff('second', TIMESTAMP '1970-01-01 00:00:00', {})",
        utc_seconds="CAST(FLOOR(to_unixtime({})) AS BIGINT)",
    ),
    "snowflake": Dialect(
        "Snowflake",
        extra="snowflake",
        session=("ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = {seconds}", "ALTER SESSION SET TIMEZONE = '{zone}'"),
        wall_seconds="DATE_PART(EPOCH_SECOND, CAST({} AS TIMESTAMP_NTZ))",
        utc_seconds="DATE_PART(EPOCH_SECOND, {})",
        # Its division rounds to a few decimals, so the remainder goes first.
        quotient="CAST(({0} - MOD({0}, {1})) / {1} AS BIGINT)",
        backslash_escapes=True,
        line_comment="--|//",
    ),
    "bigquery": Dialect(
        "BigQuery",
        extra="bigquery",
        wall_seconds="UNIX_SECONDS(TIMESTAMP({}))",
        utc_seconds="UNIX_SECONDS({})",
        whole="CAST(FLOOR({}) AS INT64)",
        quotient="DIV({}, {})",
        as_text="CAST({} AS STRING)",
        # A text literal compares with DATE, DATETIME and TIMESTAMP alike. A DATE literal does not.
        date_literal="'{}'",
        quote_mark="`",
        backslash_escapes=True,
        line_comment="--|#",
        # Its planner copies a WITH clause to each place that reads it, and refuses a query that grows too complex.
        runs_scripts=True,
        text_literal="CAST(FROM_HEX('{hex}') AS STRING)",
    ),
    "redshift": replace(
        _POSTGRESQL,
        name="Redshift",
        extra="redshift",
        # Not read-only, because a complex SELECT builds temporary tables. Nothing is ever committed.
        session=("SET statement_timeout = {ms}", "SET timezone = '{zone}'"),
        planning=(),
        quotient="CAST(FLOOR({} / {}) AS BIGINT)",
        as_text="CAST({} AS VARCHAR(MAX))",
        backslash_escapes=True,
        text_literal="'{escaped}'",  # its driver cannot both bind values and keep a query's percent signs
    ),
    "clickhousedb": Dialect(
        "ClickHouse",
        extra="clickhouse",
        session=("SET max_execution_time = {seconds}", "SET readonly = 2"),
        wall_seconds="toInt64(toDateTime64({}, 0, 'UTC'))",
        utc_seconds="toInt64(toDateTime64({}, 0, 'UTC'))",
        whole="toInt64({})",
        quotient="intDiv({}, {})",
        remainder="({} % {})",
        as_text="toString({})",
        date_literal="toDate('{}')",
        quote_mark="`",
        backslash_escapes=True,
        list_position="nullIf(indexOf([{}], {}), 0)",
        line_comment="--|#",
    ),
    "databricks": Dialect(
        "Databricks",
        extra="databricks",
        session=("SET STATEMENT_TIMEOUT = {seconds}", "SET TIME ZONE '{zone}'"),
        wall_seconds="timestampdiff(SECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', CAST({} AS TIMESTAMP_NTZ))",
        utc_seconds="unix_seconds({})",
        quotient="({} DIV {})",
        as_text="CAST({} AS STRING)",
        quote_mark="`",
        backslash_escapes=True,
        text_literal="CAST(X'{hex}' AS STRING)",  # a query takes only 256 parameters, and a log has more segment values
    ),
}


def dialect_named(name: str) -> Dialect:
    """Any other database runs users' own queries, though Daybreak cannot write those for a log."""
    return DIALECTS.get(name) or Dialect(name, wall_seconds="", date_literal="'{}'")
