"""Input past a limit is refused before it is held, and large input is read in parts. `benchmarks/limits.py` has both
at full size."""

import gzip
import tracemalloc
import zipfile
from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest

from daybreak import api
from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.dataset.snapshot import read_snapshot
from daybreak.warehouse import embedded, grid
from daybreak.warehouse.files import log, parts, read_table
from tests.support.projects import write_project

END = datetime(2024, 5, 15)


def refusal_and_peak(function):
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as refusal:
            function()
        return str(refusal.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("line", "limits", "named"),
    [
        (b"2024-01-01,1\n", Limits(max_file_mb=5), "limits.max_file_mb = 5"),
        (b"2024-01-01,1\n", Limits(max_rows=1000), "limits.max_rows = 1,000"),
        (b"1", Limits(), "a line longer than the limit of 10 MB"),
    ],
)
def test_a_small_gzip_is_judged_by_what_it_holds_and_never_loaded(tmp_path, line, limits, named):
    file = tmp_path / "bomb.csv.gz"
    file.write_bytes(gzip.compress(b"date,value\n" + line * (40_000_000 // len(line)), 1))

    message, peak = refusal_and_peak(lambda: read_table(file, dates=["date"], numbers=["value"], limits=limits))

    assert named in message and peak < 10_000_000


@pytest.mark.parametrize("command", [api.forecast, api.detect, api.growth])
def test_every_command_refuses_one_endless_line(tmp_path, command):
    (tmp_path / "line.csv").write_bytes(b"1" * 12_000_000)

    with pytest.raises(InputError, match="limit of 10 MB"):
        command(tmp_path / "line.csv")


def test_a_workbook_is_judged_by_what_it_holds(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", " " * 2_000_000)

    with pytest.raises(InputError, match=r"limits\.max_file_mb"):
        read_table(tmp_path / "bomb.xlsx", limits=Limits(max_file_mb=1))


def test_a_large_file_that_lacks_a_column_is_refused_without_being_loaded(tmp_path):
    (tmp_path / "wide.csv").write_text("date,a,b\n" + "2024-01-01,1,2\n" * 99)

    with pytest.raises(InputError, match=r"no column 'value'.*limits\.max_cells \(1,000\), and this one has 300 cells"):
        read_table(tmp_path / "wide.csv", dates=["date"], numbers=["value"], limits=Limits(max_cells=1000), wide=True)


def test_a_log_that_is_large_once_unpacked_is_scanned(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "LOADED_CSV_BYTES", 10_000)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(b"user_id,ts\n" + b"1,2024-01-01\n" * 1000))

    assert "read_csv" in log.select_log(duckdb.connect(), tmp_path / "log.csv.gz", dates=["ts"])


def failure(folder, keys, limits):
    return read_snapshot(write_project(folder, f"[limits]\n{limits}\n[metrics.a]\n{keys}"), END).failures["a"]


def test_a_result_of_a_trillion_rows_is_refused_without_being_read(tmp_path):
    sql = "sql = \"select date '2024-05-01' as date, 1 as value from range(1000000000000)\""

    assert "over 100,000 rows, which is limits.max_rows" in failure(tmp_path, sql, "max_rows = 100000")


def test_a_ratio_counts_twice_against_the_limit_on_cells(tmp_path):
    sql = "sql = \"select date '2024-05-01' + n::int as date, 1 as value, 2 as visits from range(10) r(n)\""

    assert "limits.max_cells (19), in which a ratio" in failure(tmp_path, f'{sql}\nper = "visits"', "max_cells = 19")


@pytest.fixture
def sales():
    """Later rows bring labels that sort earlier, and one label is null."""
    random, days = np.random.default_rng(0), pd.date_range("2024-03-01", periods=60)
    stores = ["z", "m", None, "b", "a"]
    rows = pd.MultiIndex.from_product([stores, ["web", "app"], days], names=["store", "way", "date"]).to_frame(False)
    return rows.assign(value=random.integers(1, 99, len(rows))).drop(index=random.choice(len(rows), 40))


def in_small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 50)
    monkeypatch.setattr(embedded, "PART_ROWS", 50)
    monkeypatch.setattr(grid, "_SLICE_VALUES", 70)


@pytest.mark.parametrize("source", ['file = "sales.csv"', "sql = \"from 'sales.csv'\""])
def test_a_metric_read_in_parts_equals_one_read_whole(tmp_path, monkeypatch, sales, source):
    sales.to_csv(tmp_path / "sales.csv", index=False)
    project = write_project(tmp_path, f'[metrics.a]\n{source}\nby = ["store", "way"]')
    whole = read_snapshot(project, END, keep=False).metrics["a"]

    in_small_parts(monkeypatch)
    found = read_snapshot(project, END).metrics["a"]

    assert found.total.values.sum() == sales["value"].sum()
    for name in ("total", "segments", "leaves"):
        pd.testing.assert_frame_equal(getattr(found, name).to_frame(), getattr(whole, name).to_frame())


def test_a_fault_in_a_later_part_is_found_and_placed(tmp_path, monkeypatch):
    in_small_parts(monkeypatch)
    rows = "select date '2024-05-01' - {} as date, {} as value from range(300) r(n)"

    not_a_number = rows.format("n::int", "if(n = 249, 'x', '1')")
    assert "row 250 of column 'value' holds 'x'" in failure(tmp_path, f'sql = "{not_a_number}"', "")
    repeated = rows.format("(n % 299)::int", 1)
    assert "2024-05-01 comes more than once" in failure(tmp_path, f'sql = "{repeated}"', "")
