"""Reads CSV, XLSX and Parquet files as people save them."""

from daybreak.warehouse.files.cells import Spelling
from daybreak.warehouse.files.layout import key
from daybreak.warehouse.files.log import select_log
from daybreak.warehouse.files.parts import fits_in_memory, is_large, read_in_parts, read_large
from daybreak.warehouse.files.sheet import Table, describe
from daybreak.warehouse.files.table import column_names, read_table

__all__ = [
    "Spelling",
    "Table",
    "column_names",
    "describe",
    "fits_in_memory",
    "is_large",
    "key",
    "read_in_parts",
    "read_large",
    "read_table",
    "select_log",
]
