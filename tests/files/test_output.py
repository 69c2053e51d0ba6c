import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from daybreak.cli.output import print_table

TABLE = pd.DataFrame(
    {"name": ["a", None], "date": pd.to_datetime(["2026-01-02"] * 2), "value": [-1.5, np.nan], "alert": [True, False]}
)


def printed(capsys, tables, format):
    print_table(tables, format)
    return capsys.readouterr().out


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =A1", "\t=A1", "＝A1"])
def test_csv_keeps_formulas_as_text_in_cells_and_headers(capsys, text):
    rows = list(csv.reader(io.StringIO(printed(capsys, pd.DataFrame({text: [text]}), "csv"))))
    assert rows == [[f"'{text}"]] * 2


def test_a_line_break_cannot_start_a_new_cell(capsys):
    assert len(list(csv.reader(printed(capsys, pd.DataFrame({"x": ["a\r=1"]}), "csv").splitlines(True)))) == 2


def test_csv_keeps_negative_numbers_and_has_one_header(capsys):
    row = "a,2026-01-02,-1.5,true\n"
    assert printed(capsys, iter([TABLE[:1], TABLE]), "csv") == f"name,date,value,alert\n{row}{row},2026-01-02,,false\n"


def test_json_is_one_list_with_nulls(capsys):
    records = json.loads(printed(capsys, iter([TABLE[:0], TABLE[:1], TABLE[1:]]), "json"))
    assert records == [
        {"name": "a", "date": "2026-01-02", "value": -1.5, "alert": True},
        {"name": None, "date": "2026-01-02", "value": None, "alert": False},
    ]
    assert json.loads(printed(capsys, TABLE[:0], "json")) == []


def test_a_table_shows_small_numbers_and_no_control_codes(capsys):
    text = printed(capsys, pd.DataFrame({"name": ["\x1b[2Ja"], "rate": [0.0012345]}), "table")
    assert "0.00123" in text
    assert "\x1b" not in text
