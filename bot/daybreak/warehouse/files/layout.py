"""Finds the table in a file: its separator or sheet, and the row of column names."""

import csv
import gzip
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from daybreak.core.errors import InputError, suggest

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_HEADER_WITHIN = 50
_LONGEST_LINE = 10_000_000  # bytes: enough for a column each for 200,000 series


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    rows_above: int = 0
    separator: str = ""


def key(name: object) -> str:
    """Names match whatever their case and spacing: `User ID` is `user_id`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def position(names: Sequence[str], wanted: str, where: str) -> int | None:
    found = [i for i, name in enumerate(names) if name == wanted]
    found = found or [i for i, name in enumerate(names) if key(name) == key(wanted)]
    if len(found) > 1:
        raise InputError(f"{where} has {len(found)} columns named '{wanted}'. Rename all but one.")
    return found[0] if found else None


def no_column(where: str, wanted: str, names: Iterable[str]) -> InputError:
    return InputError(
        f"{where} has no column '{wanted}'. {suggest(wanted, filter(None, names))} "
        "Rename it in the file, or name it with the option or config key for that column."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a file that cannot be opened or decoded in plain words."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, XLSX or Parquet.") from None
    except (OSError, EOFError, ValueError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {str(error).strip()}") from None


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET or path.is_dir()


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def check_line(path: Path, length: int) -> None:
    if length > _LONGEST_LINE:
        raise InputError(
            f"{path} has a line longer than the limit of {_LONGEST_LINE // 1_000_000} MB. Check that it is a CSV file."
        )


def open_text(path: Path) -> TextIO:
    if is_gzipped(path):
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


def csv_header(path: Path, wanted: Sequence[str]) -> Header:
    with reading(path), open_text(path) as text:
        lines: list[str] = []
        while len(lines) < _HEADER_WITHIN and sum(map(len, lines)) < _LONGEST_LINE:
            lines.append(text.readline(_LONGEST_LINE + 1))
            check_line(path, len(lines[-1]))
        candidates = [
            Header(tuple(cell.strip() for cell in cells), row, separator)
            for separator in ",;\t|"
            for row, line in enumerate(lines)
            for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        ]
    return _likeliest(candidates, wanted, path)


def sheet_table(path: Path, wanted: Sequence[str], sheet: str | None) -> tuple[Header, list[Sequence[object]]]:
    """The header and the rows below it, from the sheet named or else the only one that has the wanted columns."""
    sheets = {name: rows for name, rows in _read_sheets(path, sheet).items() if rows}
    headers = {name: _sheet_header(rows, wanted, path) for name, rows in sheets.items()}
    header = _likeliest(list(headers.values()), wanted, path)
    matches = _likeness(header, wanted)[0]
    rivals = [name for name in sheets if _likeness(headers[name], wanted)[0] == matches]
    if matches and len(rivals) > 1:
        raise InputError(
            f"{path} has this table on the sheets {', '.join(rivals)}. Choose one with --sheet (in config, `sheet`)."
        )
    chosen = next(name for name in sheets if headers[name] is header)
    return header, sheets[chosen][header.rows_above + 1 :]


def _read_sheets(path: Path, sheet: str | None) -> dict[str, list[Sequence[object]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with (
            reading(path),
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            if sheet and sheet not in book.sheet_names:
                raise InputError(f"{path} has no sheet '{sheet}'. {suggest(sheet, book.sheet_names)}")
            shown = [found.name for found in book.sheets_metadata if found.visible == SheetVisibleEnum.Visible]
            names = [sheet] if sheet else shown
            merges = path.suffix.lower() != ".ods"  # the library cannot list an ODS file's merged cells
            return {name: _rows(book.get_sheet_by_name(name, load_merged_cells=merges), merges) for name in names}
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again as XLSX or CSV.") from None


def _rows(sheet: "CalamineSheet", merges: bool) -> list[Sequence[object]]:
    """A label or date that is merged down several rows belongs to each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in (sheet.merged_cell_ranges or ()) if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and not isinstance(rows[top][left], float):
                row[left] = rows[top][left]
    return list(rows)


def _sheet_header(rows: list[Sequence[object]], wanted: Sequence[str], path: Path) -> Header:
    top = enumerate(rows[:_HEADER_WITHIN])
    return _likeliest(
        [Header(tuple(str(c).strip().removesuffix(".0") for c in cells), i) for i, cells in top], wanted, path
    )


def _likeliest(candidates: Sequence[Header], wanted: Sequence[str], path: Path) -> Header:
    if not any(any(header.names) for header in candidates):
        raise InputError(f"{path} is empty.")
    return max(candidates, key=lambda header: _likeness(header, wanted))


def _likeness(header: Header, wanted: Sequence[str]) -> tuple[int, int, int]:
    """Count wanted names, then words, then cells. A title has few of each, and data starts with digits."""
    matches = len(set(map(key, header.names)) & set(map(key, wanted)))
    return matches, sum(name[:1].isalpha() for name in header.names), sum(map(bool, header.names))
