from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.period import Period, read_day

SUNDAY = 6


@pytest.mark.parametrize(
    ("as_of", "grain", "week_start", "first", "last"),
    [
        ("2016-03-01", "day", 0, "2016-03-01", "2016-03-01"),
        ("2016-03-01", "week", 0, "2016-02-22", "2016-02-28"),
        ("2016-02-28", "week", 0, "2016-02-22", "2016-02-28"),
        ("2016-02-28", "week", SUNDAY, "2016-02-21", "2016-02-27"),
        ("2016-02-29", "month", 0, "2016-02-01", "2016-02-29"),
        ("2016-02-28", "month", 0, "2016-01-01", "2016-01-31"),
    ],
)
def test_a_report_covers_the_last_complete_period_that_ends_by_its_date(as_of, grain, week_start, first, last):
    period = Period.ending_by(date.fromisoformat(as_of), grain, week_start)
    assert (str(period.first_day), str(period.last_day)) == (first, last)


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1)),
    st.sampled_from(["hour", "day", "week", "month"]),
    st.integers(0, 6),
)
def test_periods_tile_time(moment, grain, week_start):
    period = Period.containing(moment, grain, week_start)
    assert period.start <= moment < period.end
    assert period.previous().end == period.start
    assert period.following().previous() == period
    assert period.previous().key < period.key
    assert 364 <= (period.start - Calendar().year_before(period).start).days <= 366


@pytest.mark.parametrize("given", ["2027-01-31", "2027-01-31T23:30", date(2027, 1, 31), datetime(2027, 1, 31, 8)])
def test_a_day_is_read_from_text_a_date_or_a_timestamp(given):
    assert read_day(given, "since") == date(2027, 1, 31)


@pytest.mark.parametrize("given", ["31/01/2027", "2027-02-30", "2027-01-311"])
def test_what_is_no_day_is_refused_by_its_options_name(given):
    with pytest.raises(InputError, match=f"since: '{given}' is not a day"):
        read_day(given, "since")
