from datetime import date

import pytest
from pytest import approx

from daybreak.brief.model import Brief

WEEKLY = 'period = "week"'
SALE = '[[events]]\nname = "Sale"\nstart = 2026-02-02\nend = 2026-02-08\n'


def readings(brief):
    return {reading.metric: reading for reading in brief.readings}


def between(rows, first, last):
    return rows[rows["date"].between(first, last)]


def test_a_day_is_compared_with_the_same_day_last_week_and_last_year(shop, brief_of):
    sales = readings(brief_of(shop, 'period = "day"'))["sales"]
    totals = shop.groupby("date")["sales"].sum()
    assert sales.actual == totals["2026-03-01"]
    assert sales.against_previous.reference == totals["2026-02-22"]
    assert sales.against_last_year.reference == totals["2025-03-02"]
    assert sales.against_expected.difference == approx(sales.actual - sales.band.expected)


@pytest.mark.parametrize(
    ("config", "report", "first", "last"),
    [
        ("", WEEKLY, "2026-02-23", "2026-03-01"),
        ('week_start = "sunday"', WEEKLY, "2026-02-22", "2026-02-28"),
        ("", 'period = "month"', "2026-02-01", "2026-02-28"),
    ],
)
def test_sums_add_rates_are_weighted_and_levels_take_their_last_value(shop, brief_of, config, report, first, last):
    found, rows = readings(brief_of(shop, report, config)), between(shop, first, last)
    assert found["sales"].actual == rows["sales"].sum()
    assert found["conversion"].actual == approx(rows["sales"].sum() / rows["visits"].sum())
    assert found["members"].actual == between(shop, last, last)["members"].sum()
    for reading in found.values():
        assert reading.band.lo_95 < reading.band.expected < reading.band.hi_95
        assert reading.band.expected == approx(reading.actual, rel=0.03)


def test_a_weeks_forecast_does_not_see_that_week(shop, brief_of):
    usual = readings(brief_of(shop, WEEKLY))["sales"]
    shop.loc[shop["date"] >= "2026-02-23", "sales"] //= 2
    halved = readings(brief_of(shop, WEEKLY))["sales"]
    assert halved.band == usual.band
    assert halved.status == "alert"


def test_a_shop_that_closes_on_saturdays_is_not_expected_to_sell_then(shop, brief_of):
    brief = brief_of(shop[shop["date"].dt.day_of_week != 5], WEEKLY)
    sales = readings(brief)["sales"]
    assert sales.band.expected == approx(sales.actual, rel=0.03)
    assert sales.missing_days == 0
    assert abs(brief.outlooks[0].against_now.change) < 0.03


def test_a_week_with_a_missing_day_says_so_and_is_judged_on_the_rest(shop, brief_of):
    sales = readings(brief_of(shop[shop["date"] != "2026-02-25"], WEEKLY))["sales"]
    assert sales.missing_days == 1
    assert sales.band.expected == approx(sales.actual, rel=0.03)


def test_an_unfinished_week_is_late_and_is_not_shown_as_a_small_one(shop, brief_of):
    brief = brief_of(shop[shop["date"] <= "2026-02-26"], WEEKLY)
    sales = readings(brief)["sales"]
    assert (sales.status, sales.period.last_day) == ("late", date(2026, 2, 22))
    assert sales.actual == between(shop, "2026-02-16", "2026-02-22")["sales"].sum()
    assert brief.movers == ()


def test_a_report_limited_to_a_segment_and_a_metric_holds_nothing_else(shop, brief_of):
    shop.loc[(shop["date"] == "2026-03-01") & (shop["country"] == "US"), "sales"] = 10
    target = '[[targets]]\nmetric = "sales"\nvalue = 5000\nby = 2026-04-01\n'
    brief = brief_of(shop, WEEKLY + '\nmetrics = ["sales"]\nsegment = { country = "GB" }', target)
    assert brief.readings[0].actual == between(shop, "2026-02-23", "2026-03-01").query("country == 'GB'")["sales"].sum()
    assert (brief.stories, brief.targets) == ((), ())
    text = brief.model_dump_json()
    assert '"US"' not in text
    assert "conversion" not in text


def test_a_report_picks_its_sections(shop, brief_of):
    brief = brief_of(shop, WEEKLY + '\nsections = ["movers"]')
    assert brief.movers
    assert (brief.outlooks, brief.record) == ((), ())


def test_a_campaign_review_recovers_a_planted_lift_and_the_dip_after_it(shop, brief_of):
    planted = between(shop, "2026-02-02", "2026-02-08").index
    shop.loc[planted, "sales"] += 300
    shop.loc[between(shop, "2026-02-09", "2026-02-22").index, "sales"] -= 100
    campaign = brief_of(shop, 'event = "Sale"', SALE).campaign
    sales, _, members = campaign.effects
    assert sales.during.total_lift == approx(300 * len(planted), rel=0.1)
    assert sales.during.lift_range[0] < 600 < sales.during.lift_range[1]
    assert sales.after.lift.difference == approx(-200, rel=0.25)
    assert (sales.during.is_clear, members.during.is_clear) == (True, False)


def test_a_failing_metric_is_named_and_holds_back_no_other(shop, brief_of):
    brief = brief_of(shop.assign(members="many"), 'period = "day"')
    assert list(readings(brief)) == ["sales", "conversion"]
    assert [failure.metric for failure in brief.failures] == ["members"]
    assert "many" in brief.failures[0].reason


@pytest.mark.parametrize("days", [1, 3, 9, 40])
@pytest.mark.parametrize("period", ["day", "week", "month"])
def test_a_short_history_gives_a_brief_that_claims_no_more_than_it_knows(shop, brief_of, days, period):
    brief = brief_of(shop.tail(2 * days), f'period = "{period}"')
    assert Brief.model_validate_json(brief.model_dump_json()) == brief
    assert len(brief.readings) + len(brief.failures) == 3
    if days < 7:
        assert {reading.status for reading in brief.readings} <= {"unjudged"}


def test_a_week_with_no_sale_is_ordinary_where_sales_are_rare(shop, brief_of):
    rare = shop.assign(visits=4, sales=(shop.index % 11 == 0) & (shop["date"] < "2026-02-23")).astype({"sales": int})
    conversion = readings(brief_of(rare, WEEKLY))["conversion"]
    assert (conversion.actual, conversion.band.lo_95, conversion.status) == (0, 0, "expected")


def test_a_closed_day_is_called_usual_and_gets_no_forecast(shop, brief_of):
    brief = brief_of(shop[shop["date"].dt.day_of_week != 5], 'period = "day"', as_of=date(2026, 2, 28))
    assert readings(brief)["sales"].standing == "closed"
    assert {point.at.weekday() for point in brief.outlooks[0].points if point.band} == {0, 1, 2, 3, 4, 6}


def test_the_outlook_starts_from_the_latest_weeks_weighted_rate(shop, brief_of):
    week = between(shop, "2026-02-23", "2026-03-01")
    outlook = brief_of(shop, 'period = "day"').outlooks[1]
    assert outlook.against_now.reference == approx(week["sales"].sum() / week["visits"].sum())


def test_a_weekly_report_run_in_midweek_says_how_far_its_outlook_has_seen(shop, brief_of):
    assert brief_of(shop, WEEKLY, as_of=date(2026, 2, 26)).known_through == date(2026, 2, 26)
    assert brief_of(shop, WEEKLY).known_through is None


def test_a_move_that_is_tiny_beside_the_largest_is_no_mover(shop, brief_of):
    shop["sales"] = 1000
    shop.loc[shop["date"] == "2026-02-25", "sales"] += [500, 1]
    movers = brief_of(shop, WEEKLY + '\nmetrics = ["sales"]\nsections = ["movers"]').movers
    assert [(dict(mover.segment), mover.against_previous.difference) for mover in movers] == [({"country": "US"}, 500)]


def test_a_public_holiday_is_marked_as_special(shop, brief_of):
    for day, special in ((date(2025, 12, 25), True), (date(2025, 12, 10), False)):
        assert readings(brief_of(shop, 'period = "day"', 'country = "US"', day))["sales"].special is special
