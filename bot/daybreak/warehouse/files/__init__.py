"""Reads CSV, XLSX and Parquet files as people save them."""

from daybreak.warehouse.files.cells import Spelling
from daybreak.warehouse.files.layout import SUFFIXES
from daybreak.warehouse.files.log import select_log
from daybreak.warehouse.files.table import column_names, read_table

__all__ = ["SUFFIXES", "Spelling", "column_names", "read_table", "select_log"]
