import gzip
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.warehouse.files import Spelling, read_table

CLEAN = "shop,date,value\nNA,2026-01-02,1234.5\n007,2026-01-13,-7\nZürich,2026-02-01,\n"
ROWS = [
    ["NA", datetime(2026, 1, 2), 1234.5],
    ["007", datetime(2026, 1, 13), -7],
    ["Zürich", datetime(2026, 2, 1), None],
]


def read(path, **options):
    return read_table(path, dates=["date"], numbers=["value"], texts=["shop"], **options)


def as_rows(table):
    return table[["shop", "date", "value"]].astype(object).replace({np.nan: None}).to_numpy().tolist()


def column(kind, cells, **spelling):
    frame = pd.DataFrame({"x": cells})
    return read_table(frame, **{kind: ["x"]}, spelling=Spelling(**spelling))["x"].tolist()


@pytest.fixture
def csv(tmp_path):
    def write(text):
        (tmp_path / "sales.csv").write_bytes(text.encode())
        return tmp_path / "sales.csv"

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "sales.xlsx")
        return tmp_path / "sales.xlsx"

    return write


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "a line that names the separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "title rows": 'Sales, by "shop\n\nDate,2026-03-01\n' + CLEAN,
    "empty rows": CLEAN.replace("\n007", "\n\n  \n,,\n007") + ",,\n\n",
    "a total row": CLEAN + "Total,,1227.5\n",
    "header case and spaces": CLEAN.replace("shop,date,value", " Shop, DATE ,Value"),
    "a separator after each row": CLEAN.replace("\n", ",\n").replace("value,", "value"),
    "a decomposed accent": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_csv_file_reads_the_same_however_it_was_saved(csv, text):
    assert as_rows(read(csv(text))) == ROWS


def test_every_format_gives_the_same_rows(tmp_path, workbook):
    frame = pd.DataFrame(ROWS, columns=["shop", "date", "value"])
    exact = frame.assign(date=frame["date"].dt.date, value=[Decimal("1234.5"), Decimal(-7), None])
    exact.to_parquet(tmp_path / "sales.parquet")
    (tmp_path / "sales.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    book = workbook(notes=[["Read me"]], data=[["Sales"], [], ["Shop", "Date", "Value"], *ROWS])
    for data in (exact, frame.set_index("date"), tmp_path / "sales.parquet", tmp_path / "sales.csv.gz", book):
        assert as_rows(read(data)) == ROWS


def test_two_sheets_with_the_table_need_a_choice(workbook):
    header = ["shop", "date", "value"]
    book = workbook(old=[header, ROWS[0]], new=[header, *ROWS])
    with pytest.raises(InputError, match=r"old, new.*--sheet"):
        read(book)
    assert as_rows(read(book, spelling=Spelling(sheet="new"))) == ROWS


def test_a_label_merged_down_several_rows_belongs_to_each(workbook):
    path = workbook(data=[["shop", "date", "value"], *ROWS])
    book = openpyxl.load_workbook(path)
    book["data"].merge_cells("A2:A4")
    book.save(path)
    assert read(path)["shop"].tolist() == ["NA"] * 3


def test_a_column_per_series_is_stacked_without_notes_or_a_total(csv):
    table = read(csv("Date,North,Notes,South,Total\n2026-01-02,1,rain,2,3\n2026-01-03,3,,,3\n"), wide=True)
    assert table.dropna().groupby("shop")["value"].sum().to_dict() == {"North": 4, "South": 2}


def test_a_stray_word_in_a_wide_file_is_an_error_and_not_a_lost_series(csv):
    with pytest.raises(InputError, match="row 4, column 'b': 'closed'"):
        read(csv("date,a,b\n2026-01-02,1,2\n2026-01-03,1,2\n2026-01-04,1,closed\n"), wide=True)


@pytest.mark.parametrize(
    "cells",
    [
        ["02/01/2026", "31/01/2026"],
        ["1/2/2026", "1/31/2026"],
        ["2.1.26", "31.1.26"],
        ["2026/01/02", "2026/01/31"],
        ["2 Jan 2026", "31 January 2026"],
        ["02-Jan-26", "31-Jan-26"],
        ["Friday, January 2, 2026", "Jan 31, 2026"],
        ["46024", "46053"],
        [20260102, 20260131],
        [1767312000, 1769817600],
        [1767312000000, 1769817600000],
        ["2026-01-02T00:00:00+09:00", "2026-01-31T00:00:00+10:00"],
        [date(2026, 1, 2), "2026-01-31"],
    ],
    ids=str,
)
def test_dates_are_read_in_any_usual_spelling(cells):
    assert column("dates", cells) == [datetime(2026, 1, 2), datetime(2026, 1, 31)]


def test_times_keep_their_hour_and_their_zone():
    assert column("dates", ["1/31/2026 2:05 PM"]) == [datetime(2026, 1, 31, 14, 5)]
    assert column("dates", ["2026-01-31 14:05:00+02"]) == [pd.Timestamp("2026-01-31 12:05Z")]


@given(st.lists(st.dates(date(1990, 1, 1), date(2060, 1, 1)), min_size=1), st.sampled_from(["%d/%m/%Y", "%m-%d-%Y"]))
def test_day_and_month_are_never_swapped_silently(days, spelling):
    cells = [day.strftime(spelling) for day in days]
    order = "dmy" if spelling.startswith("%d") else "mdy"
    assert [moment.date() for moment in column("dates", cells, date_order=order)] == days
    if all(day.day <= 12 for day in days) and any(day.day != day.month for day in days):
        with pytest.raises(InputError, match="--date-order"):
            column("dates", cells)
    else:
        assert [moment.date() for moment in column("dates", cells)] == days


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["13/01/2026", "14/01/2026", "01/15/2026"], "'01/15/2026' is not a date in the order dmy"),
        (["26/01/13", "26/01/14"], "may start with its year"),
        ([datetime(2026, 12, 1), "13/01/2026"], "may have swapped"),
        (["2026-01-02 10:00Z", "2026-01-02 11:00"], "has no time zone"),
        (["2026-02-30"], "is not a date"),
        (["Jan 5"], "is not a date"),
        (["Jan-26"], "is not a date"),
        ([1, 2, 3], "is not a date"),
        (["2026-01-02", None], "an empty cell is not a date"),
    ],
)
def test_doubtful_dates_are_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        column("dates", cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "-7"],
        ["1234,5", "−7"],
        ["1\u00a0234,50 €", "-7,00 €"],
        ["$1,234.50", "($7.00)"],
        ["1'234.5", "7-"],
        ["1.2345E+03", "-700%"],
        [1234.5, " -7 "],
    ],
    ids=str,
)
def test_numbers_are_read_in_any_usual_spelling(cells):
    assert column("numbers", cells) == [1234.5, -7]


@pytest.mark.parametrize(("cell", "as_point", "as_comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_mark_before_three_digits_needs_the_flag(cell, as_point, as_comma):
    with pytest.raises(InputError, match="--decimal"):
        column("numbers", [cell, "987"])
    assert column("numbers", [cell, "987"], decimal=".") == [as_point, 987]
    assert column("numbers", [cell, "987"], decimal=",") == [as_comma, 987]


def test_a_databases_null_is_no_label(csv):
    assert read(csv("shop,date,value\nNULL,2026-01-02,1\n\\N,2026-01-03,NULL\n"))["shop"].isna().all()


def test_three_decimals_are_decimals_except_in_a_spreadsheets_text(csv, workbook):
    text = "shop,date,value\na,2026-01-02,1.234\n"
    assert read(csv(text))["value"].tolist() == [1.234]
    for file in (csv(text.replace(",", ";")), workbook(data=[line.split(",") for line in text.split()])):
        with pytest.raises(InputError, match="--decimal"):
            read(file)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\n\n" + CLEAN.replace("-7", "#DIV/0!"), "sales.csv, row 5, column 'value': '#DIV/0!' is not a number"),
        (CLEAN.replace("-7", "inf"), "row 3"),
        (CLEAN.replace("1234.5", "1234,5"), "row 2: there are more cells than column names"),
        ("Title\n\n" + CLEAN.replace("-7", "-7,5"), "row 5: there are more cells than column names"),
        (CLEAN.replace("1234.5", "1,234,5"), "row 2: there are more cells than column names"),
        (CLEAN.replace("value", "valeu"), "no column 'value'. Did you mean 'valeu'"),
        (CLEAN.replace("shop", "date"), "2 columns named 'date'"),
        ("shop,date,value\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_names_its_row_and_cause(csv, text, cause):
    with pytest.raises(InputError, match=cause):
        read(csv(text))


def test_files_of_another_kind_are_refused_in_plain_words(tmp_path):
    for name, cause in {"a.csv": "not UTF-8", "a.xlsx": "as a workbook", "a.parquet": "cannot be read"}.items():
        (tmp_path / name).write_bytes(CLEAN.encode("cp1252"))
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "gone.csv")


def test_limits_are_named(csv):
    with pytest.raises(InputError, match=r"limits\.max_rows"):
        read(csv(CLEAN), limits=Limits(max_rows=2))
    with pytest.raises(InputError, match=r"limits\.max_file_mb"):
        read(csv(CLEAN + "\n" * 1_100_000), limits=Limits(max_file_mb=1))
