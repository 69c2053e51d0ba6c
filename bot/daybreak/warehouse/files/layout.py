"""Finds the table in a file: its separator or sheet, and the row of column names."""

import csv
import gzip
import io
import json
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
_TABLES_WITHIN = 500_000  # characters
_MOST_BREAKS, _NOTE_ROWS = 300, 6
_FEWEST_DATES_ACROSS, _NAMES_SAMPLED = 6, 200
_DATE_LIKE = re.compile(
    r"^(19|20)\d\d([-/年]\d|\.\d\d\.|[01]\d[0-3]\d$)|^\d\d?[-/.]\d\d?[-/.]\d\d|^(\d\d?\W+)?[^\W\d]{3,}\W+(\d\d?\W+)?(19|20)\d\d"
    r"|^(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[- ]\d\d$"
)
_LONGEST_LINE = 10_000_000  # bytes: enough for a column each for 200,000 series


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    rows_above: int = 0
    separator: str = ""
    notes: str = ""
    """The titles and comments just above it."""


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
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not {error.encoding.upper()} text. "
            "Name its encoding, as in --encoding cp1252 (in config, `encoding`), or save it as CSV UTF-8."
        ) from None
    except (OSError, EOFError, ValueError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {str(error).strip()}") from None


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET or path.is_dir()


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def check_line(path: Path, length: int) -> None:
    if length > _LONGEST_LINE:
        raise InputError(
            f"{path} has a line longer than the limit of {_LONGEST_LINE // 1_000_000} MB. Check that it is a CSV file."
        )


def open_bytes(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def encoding_of(path: Path, stated: str | None) -> str:
    """What the byte-order mark says, or else the user, or else UTF-8."""
    with reading(path), open_bytes(path) as file:
        marked = json.detect_encoding(file.read(4))
    return stated if stated and marked == "utf-8" else marked


def open_text(path: Path, encoding: str | None) -> TextIO:
    try:
        return io.TextIOWrapper(open_bytes(path), encoding_of(path, encoding))
    except LookupError:
        raise InputError(f"'{encoding}' is not an encoding. Some are cp1252, gbk, shift_jis and utf-16.") from None


def _top_lines(path: Path, encoding: str | None) -> list[str]:
    """Enough lines to hold a header, and all of a small file, which may have several tables."""
    with reading(path), open_text(path, encoding) as text:
        lines: list[str] = []
        size = 0
        while size < (_LONGEST_LINE if len(lines) < _HEADER_WITHIN else _TABLES_WITHIN):
            if not (line := text.readline(_LONGEST_LINE + 1)):
                break
            check_line(path, len(line))
            lines.append(line)
            size += len(line)
    return lines


def cells_of(line: str, separator: str) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))


def csv_table(path: Path, wanted: Sequence[str], encoding: str | None) -> tuple[Header, list[str]]:
    """The header and the lines below it: all of a small file's, and the first of a large one's."""
    lines = _top_lines(path, encoding)
    with reading(path):
        candidates = [
            Header(cells_of(lines[row], separator), row, separator, _notes(lines, row))
            for separator in ",;\t|"
            for row in _header_rows([line.strip(",;|\t\r\n ") for line in lines])
        ]
    header = _likeliest(candidates, wanted, path)
    return header, lines[header.rows_above + 1 :]


def _header_rows(lines: Sequence[str]) -> list[int]:
    """The rows where a header may be: those at the top, and those soon after an empty row or a comment."""
    breaks = [row for row, line in enumerate(lines) if line[:2] in ("", "#", "# ")][:_MOST_BREAKS]
    rows = {*range(_HEADER_WITHIN), *(row + below for row in breaks for below in (1, 2, 3))}
    return sorted(row for row in rows if row < len(lines))


def _notes(lines: Sequence[str], row: int) -> str:
    return "\n".join(line[:200] for line in lines[max(row - _NOTE_ROWS, 0) : row])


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
    lines = [str(next((cell for cell in cells if cell != ""), "")) for cells in rows]
    candidates = [Header(texts_of(rows[row]), row, notes=_notes(lines, row)) for row in _header_rows(lines)]
    return _likeliest(candidates, wanted, path)


def texts_of(cells: Sequence[object]) -> tuple[str, ...]:
    return tuple(str(cell).strip().removesuffix(".0") for cell in cells)


def _likeliest(candidates: Sequence[Header], wanted: Sequence[str], path: Path) -> Header:
    if not any(any(header.names) for header in candidates):
        raise InputError(f"{path} is empty.")

    def rank(header: Header) -> tuple[int, ...]:
        """Far down a file, only the wanted names make a row the header."""
        matches, *rest = _likeness(header, wanted)
        return matches, header.rows_above < _HEADER_WITHIN, *rest

    return max(candidates, key=rank)


def _likeness(header: Header, wanted: Sequence[str]) -> tuple[int, int, int]:
    """Count wanted names, then words, then cells. A title has few of each, and data starts with digits."""
    matches = len(set(map(key, header.names)) & set(map(key, wanted)))
    words = sum(name[:1].isalpha() for name in header.names)
    return matches, max(words, len(dates_among(header.names))), sum(map(bool, header.names))


def dates_among(names: Sequence[str]) -> list[int]:
    """The places of the names that look like dates, if most do, as in a table with a column for each date."""
    if 2 * sum(map(bool, map(_DATE_LIKE.search, names[:_NAMES_SAMPLED]))) <= min(len(names), _NAMES_SAMPLED):
        return []
    places = [place for place, name in enumerate(names) if _DATE_LIKE.search(name)]
    return places if len(places) >= _FEWEST_DATES_ACROSS else []
