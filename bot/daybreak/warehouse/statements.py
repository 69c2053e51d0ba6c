"""Users' SQL. Only `:start` and `:end` mean anything here: `%`, `::` and other colons reach the warehouse as typed."""

import re
from datetime import date

from daybreak.core.errors import InputError
from daybreak.warehouse.dialects import DIALECTS, Dialect

_QUOTED = r'"[^"]*"|`[^`]*`|\$\$.*?\$\$'
_ESCAPED_STRING = r"'(?:[^'\\]|\\.)*'"
_BOUND = r"(?<![:\w]):(start|end)\b"


def with_dates(sql: str, dialect: Dialect, start: date, end: date) -> str:
    """The query with dates in place of `:start` and `:end`, fit to stand inside another."""
    replacements = {":start": dialect.date(start), ":end": dialect.date(end)}
    last = len(_code(sql, dialect).rstrip("; \t\r\n"))
    return re.sub(f"{_not_code(dialect)}|{_BOUND}", lambda m: replacements.get(m[0], m[0]), sql[:last], flags=re.DOTALL)


def can_resume(sql: str) -> bool:
    """Whether recent days can be read alone. A running total or moving average would lose the days before them."""
    code = _code(sql, DIALECTS["duckdb"])
    return "start" in re.findall(_BOUND, code) and not re.search(r"\)\s*over\b", code, re.IGNORECASE)


def check_is_query(sql: str, dialect: Dialect) -> None:
    """Catches accidents on every warehouse. A second statement could even end a read-only transaction."""
    code = _code(sql, dialect)
    if ";" in code or not re.match(r"[\s(]*(select|with|from|values)\b", code, re.IGNORECASE):
        raise InputError("Daybreak only reads, so the SQL must be a single SELECT.")


def _not_code(dialect: Dialect) -> str:
    string = _ESCAPED_STRING if dialect.backslash_escapes else rf"\b[eE]{_ESCAPED_STRING}|'[^']*'"
    return rf"((?:{dialect.line_comment})[^\n]*|/\*.*?\*/)|{string}|{_QUOTED}"


def _code(sql: str, dialect: Dialect) -> str:
    """The text with comments blanked and quoted text masked, each at its own length."""
    return re.sub(_not_code(dialect), lambda m: (" " if m[1] else "'") * len(m[0]), sql, flags=re.DOTALL)
