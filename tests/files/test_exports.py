"""Files in the shapes that analytics tools export. Each must give what a clean file does."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date

from daybreak import api
from daybreak.core.errors import InputError
from daybreak.warehouse.clock import Clock
from daybreak.warehouse.files import Spelling, read_table
from daybreak.warehouse.rows import to_times

DAYS = pd.date_range("2026-09-01", periods=20)
VALUES = list(range(100, 120))
BODY = "".join(f"{day:%Y%m%d},{value}\n" for day, value in zip(DAYS, VALUES, strict=True))
NUMBERED = "".join(f"{number:04},{value}\n" for number, value in enumerate(VALUES))
SPAN = "# Start date: 20260901\n# End date: 20260920\n"
OTHER_TABLE = "Channel,Users,Sessions,Rate\n" + "Direct,5,6,0.5\n" * 70


def dates_of(cells, **spelling):
    return read_table(pd.DataFrame({"x": cells}), dates=["x"], spelling=Spelling(**spelling))["x"].tolist()


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **spelling):
        (tmp_path / "export.csv").write_bytes(text.encode(saved_as))
        return read_table(
            tmp_path / "export.csv", dates=["day"], numbers=["value"], spelling=Spelling(**spelling), wide=True
        )

    return read


EXPORTS = {
    "day numbers": f"{SPAN}day,value\n{NUMBERED}",
    "a total on top, labelled past the last column": f"day,value\n,1500,Grand total\n{BODY}",
    "a total at the bottom, labelled past the last column": f"day,value\n{BODY},1500,Grand total\n",
    "an unlabelled total": f"day,value\n{BODY},2190\n",
    "a total in another language": f"day,value\n合计,2190\n{BODY}",
    "the first of two tables": f"day,value\n{BODY}\n{SPAN}{OTHER_TABLE}",
    "the middle of three tables": f"{OTHER_TABLE}\n{SPAN}day,value\n{NUMBERED}\nBy channel\n{OTHER_TABLE}",
    "an empty row inside": f"day,value\n{BODY[:26]}\n{BODY[26:]}",
    "dates across": f"Users\n,{','.join(DAYS.astype(str))},Total\nAll,{','.join(map(str, VALUES))},2190\n",
}


@pytest.mark.parametrize("shape", EXPORTS)
def test_an_export_gives_the_clean_table(read, shape):
    table = read(EXPORTS[shape])
    assert (table["day"].tolist(), table["value"].tolist()) == (list(DAYS), VALUES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"day,value\n{BODY},110\n", "row 22, column 'day': an empty cell is not a date"),
        (f"day,value\n{BODY}\nLast year\nday,value\n{BODY}", "two tables, at rows 1 and 24"),
        (f"day,value\n{NUMBERED}", "'0000' is not a date"),
        (f"{SPAN}day,value\n0,700\n1,710\n2,690\n", "'0' is not a date"),
    ],
    ids=["an ordinary value with no date", "the table twice", "numbers with no start", "week numbers"],
)
def test_what_could_be_misread_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_byte_order_mark_or_the_user_names_the_encoding(read):
    text = f"day,value,ü\n{BODY}"
    assert read(text, "utf-16")["value"].tolist() == read(text, "cp1252", encoding="cp1252")["value"].tolist() == VALUES
    with pytest.raises(InputError, match=r"not UTF-8 text\. Name its encoding"):
        read(text, "cp1252")
    with pytest.raises(InputError, match="'latin99' is not an encoding"):
        read(text, encoding="latin99")


@pytest.mark.parametrize("form", ["medium", "long", "full"])
@pytest.mark.parametrize("language", ["de", "es", "fr", "hu", "id", "ja", "ko", "nl", "pl", "pt_BR", "ru", "tr", "zh"])
def test_dates_in_other_languages(language, form):
    days = [date(2026, 1, 13) + timedelta(days=17 * step) for step in range(24)]
    assert [time.date() for time in dates_of([format_date(day, form, language) for day in days])] == days


@pytest.mark.parametrize(
    ("cells", "starts"),
    [
        (["December 28, 2025 - January 3, 2026", "January 4, 2026 - January 10, 2026"], ["2025-12-28", "2026-01-04"]),
        (["Dec 28 – Jan 3, 2026", "Jan 4 – 10, 2026"], ["2025-12-28", "2026-01-04"]),
        (["28 Dec – 3 Jan 2026", "4–10 Jan 2026"], ["2025-12-28", "2026-01-04"]),
        (["05/01/2026 to 11/01/2026", "12/01/2026 to 18/01/2026"], ["2026-01-05", "2026-01-12"]),
        (["20251228-20260103", "20260104-20260110"], ["2025-12-28", "2026-01-04"]),
        (["Nov-22", "Dec-22", "Jan-23"], ["2022-11-01", "2022-12-01", "2023-01-01"]),
        (["Mär 23", "Apr 23", "Mai 23"], ["2023-03-01", "2023-04-01", "2023-05-01"]),
        (["2026年9月", "2026年10月"], ["2026-09-01", "2026-10-01"]),
        (["2026011523", "2026011600"], ["2026-01-15 23:00", "2026-01-16 00:00"]),
        ([202601152359, 202601160000], ["2026-01-15 23:59", "2026-01-16 00:00"]),
    ],
)
def test_a_period_is_dated_by_its_start(cells, starts):
    assert dates_of(cells) == list(map(pd.Timestamp, starts))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["Jan-23", "Jan-24", "Jan-25"], "is not a date"),
        (["Jan 1 - 3, 2026", "Jan 4 - 10, 2026", "Jan 11 - 17, 2026"], "shorter period"),
        (["1. listopada 2026", "2. listopada 2026"], "another month in another language"),
    ],
)
def test_a_doubtful_period_is_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        dates_of(cells)


def test_no_reader_takes_an_hour_in_digits_for_an_epoch():
    hours = pd.Series([2026011522, 2026011523], name="hour")
    assert to_times(hours, "visits").iloc[-1] == pd.Timestamp("2026-01-15 23:00")
    with pytest.raises(InputError, match="not a time"):
        Clock.of(hours, "visits")
    assert Clock.of(pd.Series([2026019999, 2026027777]), "visits").kind == "epoch"


def test_less_than_one_is_a_half():
    cells = pd.DataFrame({"x": ["<1", "2", "< 1%"]})
    assert read_table(cells, numbers=["x"])["x"].tolist() == [0.5, 2, 0.005]


def test_times_with_offsets_count_on_the_day_written():
    minutes = np.random.default_rng(0).integers(0, 59, (40, 3))
    days = pd.date_range("2026-09-22", periods=40)
    stamps = [
        f"{day:%Y-%m-%d} {hour}:{minute:02}:07 -0700"
        for day, row in zip(days, minutes, strict=True)
        for hour, minute in zip((10, 15, 22), row, strict=True)
    ]
    orders = pd.DataFrame({"date": stamps, "value": 25.0})
    as_written = api.detect(orders)
    assert (as_written["date"].max(), as_written["value"].iloc[-1]) == (days[-1], 75)
    assert api.detect(orders, timezone="UTC")["date"].max() > days[-1]


@pytest.mark.parametrize(("name", "cell"), [("clicked", "3.0%"), ("Bounce rate", 0.03)])
def test_percentages_are_averaged(name, cell):
    rates = pd.DataFrame({"date": pd.date_range("2026-06-01", periods=140), name: cell})
    assert api.forecast(rates, value=name, grain="week", horizon=1)["forecast"].item() == pytest.approx(0.03)
    summed = api.forecast(rates, value=name, grain="week", horizon=1, kind="sum")
    assert summed["forecast"].item() == pytest.approx(0.21)


@pytest.mark.parametrize("price", [1, 49.99])
def test_a_rarely_sold_product_is_zero_on_other_days(price):
    days = pd.date_range("2026-01-01", periods=300)
    sold = days[:-6][np.random.default_rng(1).random(294) < 0.125]
    sales = pd.concat(
        [
            pd.DataFrame({"date": days, "sku": "daily", "value": 20.0}),
            pd.DataFrame({"date": sold, "sku": "rare", "value": price}),
        ]
    )
    rare = api.forecast(sales, by="sku", horizon=32, sum_over="horizon").set_index("sku").loc["rare"]
    assert rare["date"] == days[-1] + timedelta(days=1)
    assert 2 * price < rare["forecast"] < 7 * price


def test_a_large_series_with_holes_is_not_zero_in_them():
    random, days = np.random.default_rng(2), pd.date_range("2026-01-01", periods=300)
    rows = pd.DataFrame({"date": days, "value": random.normal(1000, 30, 300)})[random.random(300) > 0.2]
    assert api.forecast(rows, horizon=7)["lo_95"].min() > 850


@pytest.mark.parametrize("zone", [None, "America/Chicago"])
def test_the_hour_that_clocks_repeat_may_come_twice(zone):
    hours = pd.date_range("2026-10-05", "2026-11-08 23:00", freq="h", tz="America/Chicago")
    rows = pd.DataFrame({"date": hours.tz_localize(None), "value": 100.0})
    assert api.forecast(rows, horizon=1, timezone=zone)["date"].item() == pd.Timestamp("2026-11-09")
    with pytest.raises(InputError, match="duplicate dates"):
        api.forecast(pd.concat([rows, rows[:1]]), horizon=1, timezone=zone)
