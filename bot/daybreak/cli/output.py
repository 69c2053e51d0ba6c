"""Data goes to standard output. Progress and notes go to standard error."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from daybreak.cli.options import OutputFormat
from daybreak.core.progress import Progress, no_progress
from daybreak.render.spreadsheet import to_csv

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_table(tables: pd.DataFrame | Iterable[pd.DataFrame], format: OutputFormat) -> None:
    """Print one table, or its parts as they arrive so that a large result is never held whole."""
    parts = [tables] if isinstance(tables, pd.DataFrame) else tables
    if format == "json":
        return _print_records(parts)
    for number, part in enumerate(parts):
        sys.stdout.write(to_csv(part, header=number == 0) if format == "csv" else _aligned(part))
    return None


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2, default=str))


def note(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def progress(label: str) -> Iterator[Progress]:
    """A bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    # Rich would otherwise send whatever is printed meanwhile to its own console, which is standard error.
    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        bar = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(bar, completed=done, total=total)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _print_records(parts: Iterable[pd.DataFrame]) -> None:
    opening = "[\n"
    for part in parts:
        dated = part.assign(**{name: column.astype(str) for name, column in part.items() if column.dtype.kind == "M"})
        if len(part):
            lines = dated.to_json(orient="records", lines=True, double_precision=12, default_handler=str)
            sys.stdout.write(opening + lines.rstrip("\n").replace("\n", ",\n"))
            opening = ",\n"
    print("[]" if opening == "[\n" else "\n]")


def _aligned(table: pd.DataFrame) -> str:
    columns = []
    for name, column in table.items():
        cells = [_CONTROL.sub(" ", cell) for cell in (str(name), *_readable(column))]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if column.dtype.kind in "iuf" else cell.ljust(width) for cell in cells])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _readable(column: pd.Series) -> list[str]:
    """A column's cells as text. Numbers share the decimals that give a typical one four digits."""
    if column.dtype.kind == "f":
        sizes = column.abs()[column.abs().between(0, math.inf, inclusive="neither")]
        whole = (sizes % 1 == 0).all()
        decimals = 0 if whole else min(6, max(0, 3 - math.floor(math.log10(sizes.quantile(0.1)))))
        return ["" if pd.isna(value) else f"{value:z,.{decimals}f}" for value in column]
    text = column.astype(str).fillna("")
    return list(text.str.lower() if column.dtype.kind == "b" else text)
