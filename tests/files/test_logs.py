from datetime import date, datetime

import duckdb
import pandas as pd
import pytest

from daybreak.core.errors import InputError
from daybreak.warehouse.files import log, select_log

LOG = "User ID,TS,amount,is_bot\n007,2026-01-02 10:30:00,1.5,false\n7,2026-01-13 23:00:00,20,false\nNA,,3,true\n"
EVENTS = [("007", datetime(2026, 1, 2, 10, 30), 1.5), ("7", datetime(2026, 1, 13, 23), 20), ("NA", None, 3)]


@pytest.fixture(params=["loaded", "scanned"])
def either_way(request, monkeypatch):
    if request.param == "scanned":
        monkeypatch.setattr(log, "LOADED_CSV_BYTES", 0)


def query(data, columns="user_id, ts, amount", where="true"):
    with duckdb.connect() as connection:
        select = select_log(connection, data, dates=["ts"], texts=["user_id"], numbers=["amount"])
        return connection.execute(f"SELECT {columns} FROM ({select}) WHERE {where} ORDER BY user_id").fetchall()


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        "\ufeffExport\r\n\r\n" + LOG.replace("\n", "\r\n"),
        LOG.replace(",", ";").replace("1.5", "1,5"),
        LOG.replace("2026-01-02", "02.01.2026").replace("2026-01-13", "13.01.2026"),
    ],
)
def test_small_and_large_csv_logs_read_alike(tmp_path, either_way, text):
    file = tmp_path / "it's [1].csv"
    file.write_bytes(text.encode())
    assert query(file) == EVENTS
    assert query(file, "user_id", "NOT is_bot AND amount > 2") == [("7",)]


@pytest.mark.parametrize(("written", "read"), [(["1154.0", "7.0"], ["1154", "7"]), (["1.0", "2.0"], ["1.0", "2.0"])])
def test_ids_exported_as_floats_lose_their_point_but_versions_do_not(tmp_path, either_way, written, read):
    pd.DataFrame({"user_id": written, "ts": "2026-01-02", "amount": 1}).to_csv(tmp_path / "log.csv", index=False)
    assert [label for (label,) in query(tmp_path / "log.csv", "user_id")] == read


def test_a_no_break_space_makes_no_new_label(tmp_path, either_way):
    labels = ["New York", "New\N{NO-BREAK SPACE}York"]
    pd.DataFrame({"user_id": labels, "ts": "2026-01-02", "amount": 1}).to_csv(tmp_path / "log.csv", index=False)
    assert query(tmp_path / "log.csv", "DISTINCT user_id") == [("New York",)]


def test_a_bad_time_is_named(tmp_path, either_way):
    (tmp_path / "log.csv").write_text(LOG.replace("2026-01-13", "someday"))
    with pytest.raises(InputError, match=r"log\.csv.*column 'ts': 'someday 23:00:00' is not a date"):
        query(tmp_path / "log.csv")


@pytest.mark.parametrize("day", ["2026-01-13", "13/01/2026", 20260113, date(2026, 1, 13)])
def test_plain_dates_stay_dates_so_that_no_zone_shifts_them(tmp_path, day):
    frame = pd.DataFrame({"user_id": [1], "ts": [day], "amount": [1]})
    frame.to_parquet(tmp_path / "log.parquet")
    for data in (frame, tmp_path / "log.parquet"):
        assert query(data, "ts, typeof(ts)") == [(date(2026, 1, 13), "DATE")]


def test_a_folder_or_pattern_of_parquet_files_is_one_log(tmp_path):
    for user in (1, 2):
        pd.DataFrame({"user_id": [user], "ts": [datetime(2026, 1, 2)], "amount": 1}).to_parquet(
            tmp_path / f"{user}.parquet"
        )
    assert query(tmp_path, "user_id") == query(tmp_path / "*.parquet", "user_id") == [(1,), (2,)]
