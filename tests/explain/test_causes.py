import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from daybreak.anomalies.explain import explain, movers
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.explanation import Explanation
from daybreak.core.period import Period
from tests.support.gaps import DAY, LAST, changed, converted, counted, explained, named, observed, segment, usual


@pytest.mark.parametrize("factor", [0.4, 2.5])
@pytest.mark.parametrize(
    "cause",
    [
        {"country": "DE"},
        {"platform": "android", "country": "US"},
        {"platform": "ios", "country": "US", "channel": "paid"},
    ],
)
def test_the_cause_is_named_at_its_own_depth(cause, factor):
    found = explained(counted(changed(usual(), factor, **cause)))
    assert named(found) == [cause]
    assert found.causes[0].actual / found.causes[0].expected == pytest.approx(factor, rel=0.08)
    assert found.causes[0].contribution + found.rest == pytest.approx(found.gap)


def test_two_causes_that_overlap_count_what_they_share_once():
    found = explained(counted(changed(changed(usual(), 0.3, platform="ios"), 0.3, country="DE")))
    assert named(found) == [{"platform": "ios"}, {"country": "DE"}]
    assert sum(cause.share for cause in found.causes) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_a_gap_that_is_spread_evenly_has_no_single_segment(seed):
    found = explained(counted(changed(usual(level=10 ** (3 + seed / 2)), 0.75), seed))
    assert found.causes == ()
    assert found.rest == found.gap
    assert sum(part.share for part in found.largest) == pytest.approx(1)


def test_a_segment_that_is_always_quiet_on_saturdays_is_not_blamed():
    assert named(explained(counted(changed(usual(), 0.6, country="IN")))) == [{"country": "IN"}]


def test_last_weeks_outage_does_not_lower_what_is_expected_of_the_segment():
    rows = changed(changed(usual(), 0.2, since=LAST - 7 * DAY, country="BR"), 5, since=LAST - 6 * DAY, country="BR")
    (cause,) = explained(counted(changed(rows, 0.2, country="BR"))).causes
    assert cause.expected == pytest.approx(50_000 * 0.25 * 0.9, rel=0.04)


def test_four_earlier_days_are_enough():
    rows = usual(days=5).query("platform != 'web'")
    assert named(explained(counted(changed(rows, 0.5, country="BR")))) == [{"country": "BR"}]


def test_a_new_segment_counts():
    rows = counted(usual())
    arrived = rows[(rows["date"] == LAST) & (rows["country"] == "IN")].assign(country="JP")
    (cause,) = explained(pd.concat([rows, arrived])).causes
    assert (cause.segment, cause.status, cause.expected) == (segment(country="JP"), "new", 0)


def test_a_vanished_segment_counts():
    rows = counted(usual())
    (cause,) = explained(rows[(rows["date"] < LAST) | (rows["country"] != "IN")]).causes
    assert (cause.segment, cause.status, cause.actual) == (segment(country="IN"), "vanished", 0)


def test_null_is_a_segment():
    rows = counted(changed(usual(), 3, country="IN"))
    assert named(explained(rows.assign(country=rows["country"].mask(rows["country"] == "IN")))) == [{"country": None}]


def test_losses_and_profits_are_explained_alike():
    rows = counted(changed(usual(), 3, country="IN"))
    found = explained(changed(rows, -1, since=LAST - 99 * DAY, country="IN"))
    assert named(found) == [{"country": "IN"}]
    assert found.causes[0].actual < found.causes[0].expected < 0


def test_a_sum_is_added_over_several_days_and_a_level_is_taken_last():
    rows = counted(changed(usual(), 0.5, since=LAST - 2 * DAY, platform="ios"))
    as_sum, as_level = (explained(rows, LAST - 2 * DAY, kind) for kind in ("sum", "level"))
    assert named(as_sum) == named(as_level) == [{"platform": "ios"}]
    assert as_sum.actual == rows.loc[rows["date"] >= LAST - 2 * DAY, "value"].sum()
    assert as_level.actual == rows.loc[rows["date"] == LAST, "value"].sum()
    assert as_level.causes[0].expected == pytest.approx(15_000, rel=0.04)


def test_a_search_within_a_segment_stays_inside_it():
    rows = counted(changed(changed(usual(), 0.1, country="DE"), 0.5, country="US", platform="ios"))
    found = explained(rows, within=segment(country="US"))
    assert named(found) == [{"country": "US", "platform": "ios"}]
    assert found.dimensions == ("platform", "channel")


@pytest.mark.parametrize(("against", "days"), [("last-week", 7), ("last-year", 364)])
def test_against_an_earlier_period_its_values_are_what_is_expected(against, days):
    rows = counted(changed(usual(days=370), 2, since=LAST - (days - 1) * DAY, country="BR"))
    found, then = explained(rows, against=against), rows[rows["date"] == LAST - days * DAY]
    assert found.expected == then["value"].sum()
    assert named(found) == [{"country": "BR"}]
    assert found.causes[0].expected == then.loc[then["country"] == "BR", "value"].sum()


def test_a_fall_in_one_segments_rate_is_rate_and_not_mix():
    found = explained(converted(changed(usual().assign(rate=0.1), 0.4, "rate", platform="android")))
    assert named(found) == [{"platform": "android"}]
    assert found.rate == pytest.approx(found.gap, rel=0.05)


def test_more_traffic_from_a_weak_segment_is_mix_though_no_rate_fell():
    rows = changed(usual().assign(rate=0.2), 0.1, "rate", since=LAST - 99 * DAY, channel="paid")
    found = explained(converted(changed(rows, 3, channel="paid")))
    assert named(found) == [{"channel": "paid"}]
    assert found.mix == pytest.approx(found.gap, rel=0.1)
    assert found.causes[0].mix == pytest.approx(found.gap, rel=0.1)


def test_a_small_fall_in_a_rate_near_one_is_found():
    rows = changed(usual(level=10_000).assign(rate=0.995), 0.96, "rate", country="DE", platform="android")
    assert named(explained(converted(rows))) == [{"country": "DE", "platform": "android"}]


def test_an_hourly_metric_is_compared_with_its_own_time_of_day():
    hours = pd.date_range(end=LAST + pd.Timedelta(hours=3), periods=24 * 5, freq="h")
    awake = {"US": hours.hour >= 12, "IN": hours.hour < 12, "DE": hours.hour >= 0}
    rows = pd.concat(
        pd.DataFrame({"date": hours, "country": name, "value": 100 + 900 * up}) for name, up in awake.items()
    )
    metric = observed(counted(changed(rows, 0.5, since=hours[-1], country="DE")), grain="hour")
    found = explain({"m": metric}, "m", hours[-1].to_pydatetime(), LAST + DAY, Calendar())
    assert named(found) == [{"country": "DE"}]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"start": LAST + DAY}, InputError, "Its values run from 2026-06-18 to 2026-06-27"),
        ({"start": LAST - 9 * DAY}, TooLittleHistory, "at least one value before 2026-06-18"),
        ({"against": "last-year"}, TooLittleHistory, "from 2025-06-28"),
    ],
)
def test_dates_that_are_not_there_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        explained(usual(days=10), **options)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    seed=st.integers(0, 10**6),
    days=st.sampled_from([2, 9, 13]),
    level=st.sampled_from([5, 60, 1e9]),
    kind=st.sampled_from(["sum", "ratio", "level"]),
    against=st.sampled_from(["expected", "last-week"]),
)
def test_every_split_adds_up_and_survives_json(seed, days, level, kind, against):
    rng, rows = np.random.default_rng(seed), usual(days + 7 * (against != "expected"), level)
    rows["value"] *= rng.lognormal(0, 1, len(rows)) * (rng.random(len(rows)) < 0.8)
    rows = converted(rows.assign(rate=rng.random(len(rows))), seed) if kind == "ratio" else counted(rows, seed)
    rows.loc[rows.groupby("date").head(1).index, rows.columns.intersection(["value", "per"])] += 1
    found = explained(rows, kind=kind, against=against)
    assert sum(cause.contribution for cause in found.causes) + found.rest == pytest.approx(found.gap, abs=1e-9)
    assert found.mix is None or found.mix + found.rate == pytest.approx(found.gap, abs=1e-9)
    assert TypeAdapter(Explanation).validate_json(json.dumps(found.to_dict(), allow_nan=False)) == found


def test_movers_are_ranked_by_the_size_of_their_change():
    week = Period.ending_by(LAST.date(), "week")
    metric = observed(changed(usual(), 2, since=week.start, country="DE"))
    first, second = movers(metric, week, week.previous(), limit=2)
    assert (first.segment, first.share, first.actual) == (segment(country="DE"), pytest.approx(1), 2 * first.expected)
    assert (second.segment, second.share) == (segment(channel="organic"), pytest.approx(0.6))


def test_a_ratios_movers_add_up_along_a_dimension():
    week = Period.ending_by(LAST.date(), "week")
    rows = changed(usual().assign(rate=0.1), 2, "rate", since=week.start, country="DE")
    found = movers(
        observed(converted(changed(rows, 3, since=week.start, country="DE"))), week, week.previous(), limit=9
    )
    assert sum(cause.share for cause in found if cause.segment.dimensions == ("country",)) == pytest.approx(1)
