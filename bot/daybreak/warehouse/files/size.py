"""Refuses a file that is past a limit, before any of it is held in memory. A compressed file counts as unpacked."""

import zipfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.warehouse.files import layout

_BLOCK_BYTES = 1_000_000
_SPARE_LINES = 1_000_000  # titles and empty rows are lines too, so the exact count is left to the reader


def checked_rows(path: Path, limits: Limits, most_rows: int) -> int:
    """About how many rows the file has. For a workbook, which cannot say without being read, it is 0."""
    with layout.reading(path):
        status = path.stat()
        _check_bytes(path, status.st_size, limits.max_file_mb)
        if layout.is_workbook(path):
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as book:
                    _check_bytes(path, sum(part.file_size for part in book.infolist()), limits.max_file_mb)
            return 0
        if not layout.is_parquet(path):
            return _lines(path, (status.st_mtime_ns, status.st_size), limits.max_file_mb, most_rows)
        import pyarrow.parquet as pq

        rows: int = sum(part.metadata.num_rows for part in pq.ParquetDataset(path).fragments)
    check_rows(str(path), rows, most_rows)
    return rows


def check_rows(where: str, rows: int, most: int) -> None:
    if rows > most:
        raise InputError(f"{where} has more rows than limits.max_rows = {most:,}. Raise it, or split them.")


def has_more_text_than(path: Path, most_bytes: int) -> bool:
    with layout.reading(path):
        return any(size > most_bytes for size, _ in _blocks(path))


@lru_cache(maxsize=8)
def _lines(path: Path, version: object, most_mb: int, most_rows: int) -> int:
    """`version` changes with the file, so that one count serves all who ask."""
    lines = unbroken = 0
    for size, block in _blocks(path):
        _check_bytes(path, size, most_mb)
        breaks = block.count(b"\n") or block.count(b"\r")
        lines, unbroken = lines + breaks, 0 if breaks else unbroken + len(block)
        layout.check_line(path, unbroken)
        check_rows(str(path), lines - _SPARE_LINES, most_rows)
    return lines


def _blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each block of the unpacked file, with the size so far."""
    with layout.open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES):
            yield file.tell(), block


def _check_bytes(path: Path, size: int, most_mb: int) -> None:
    if size > most_mb * 1e6:
        raise InputError(f"{path} holds more than limits.max_file_mb = {most_mb:,} MB. Raise it, or split the file.")
