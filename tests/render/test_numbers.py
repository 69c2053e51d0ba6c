import math
from datetime import date, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from daybreak.core.metric import Metric
from daybreak.core.period import Period
from daybreak.core.segment import OTHER, TOTAL, Segment
from daybreak.render.numbers import NUMBER, PERCENT, Formatter
from tests.support.browser import flat

DOLLARS, EUROS = Metric("sales", unit="currency"), Metric("sales", unit="currency", currency="EUR")
fmt = Formatter()


@pytest.mark.parametrize(
    ("value", "metric", "text"),
    [
        (41230, NUMBER, "41,230"),
        (3, NUMBER, "3"),
        (80.714, NUMBER, "80.7"),
        (-1500.4, NUMBER, "−1,500"),
        (-0.0, NUMBER, "0"),
        (1.234e12, NUMBER, "1.234T"),
        (999_999_999, NUMBER, "1B"),
        (3e21, NUMBER, "3E21"),
        (0.312, PERCENT, "31.2%"),
        (0.31, PERCENT, "31.0%"),
        (0.0000123, PERCENT, "0.0012%"),
        (18412.3, DOLLARS, "$18,412"),
        (19.9, DOLLARS, "$19.90"),
        (0.00312, DOLLARS, "$0.00312"),
        (-2.5e9, DOLLARS, "−$2.5B"),
        (85, Metric("sales", unit="currency", currency="JPY"), "¥85"),
        (None, NUMBER, "–"),
        (math.nan, PERCENT, "–"),
    ],
)
def test_a_value_is_written_in_its_unit(value, metric, text):
    assert fmt.value(value, metric) == text


@given(st.floats(1e-6, 9e6), st.sampled_from([1, -1]))
def test_a_written_number_reads_back_within_half_a_percent(size, sign):
    assert float(fmt.value(size * sign).replace(",", "").replace("−", "-")) == pytest.approx(size * sign, rel=0.005)


@given(st.floats(), st.sampled_from([NUMBER, PERCENT, DOLLARS]))
@example(1e11, PERCENT)
@example(-1e14, PERCENT)
@example(1e307, PERCENT)
def test_any_float_is_written_in_a_few_characters(value, metric):
    texts = [write(value, metric) for write in (fmt.value, fmt.short, fmt.about, fmt.difference)]
    assert all(0 < len(text) <= 22 for text in (*texts, fmt.change(value)))


def test_rates_differ_by_points_and_nothing_has_no_sign():
    assert flat(fmt.difference(-0.012, PERCENT)) == "−1.2 pts"
    assert flat(fmt.difference(0.00087, PERCENT, like=0.137)) == "+0.1 pts"
    assert fmt.change(-0.00001) == "0.0%"


def test_a_chance_is_never_certain():
    assert [fmt.chance(chance) for chance in (0, 0.38, 1)] == ["<1%", "38%", ">99%"]


def test_rounding_a_band_never_swallows_an_actual_outside_it():
    assert fmt.ends(43_941, 46_659) == ("43,900", "46,700")
    assert fmt.ends(43_941, 46_659, actual=43_920) == ("43,941", "46,659")


def test_numbers_and_dates_follow_the_locale():
    german = Formatter("de_DE")
    assert flat(german.value(18412.3, EUROS)) == "18.412 €"
    assert flat(german.value(0.312, PERCENT)) == "31,2 %"
    assert german.period(Period.containing(datetime(2026, 3, 5), "month")) == "März 2026"
    assert Formatter("en_IN").value(1234567) == "12,34,567"
    assert Formatter("en_GB").day(date(2026, 1, 12)) == "12 Jan"


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ({"platform": "Android", "country": "US"}, "Android in the US"),
        ({"store": "367"}, "store 367"),
        ({"channel": "paid", "country": "DE"}, "channel “paid” in DE"),
        ({"country": None}, "unknown country"),
        ({"country": OTHER}, "any other country"),
        (TOTAL, "total"),
    ],
)
def test_a_segment_reads_as_a_person_would_say_it(values, text):
    assert fmt.segment(Segment.of(dict(values))) == text
