"""What every format must say, and say alike."""

import json
from dataclasses import replace

import pytest

from daybreak.anomalies.incident import Mute
from daybreak.brief.model import Brief, Failure
from daybreak.config.style import StyleSettings
from daybreak.core.observed import Lateness
from daybreak.core.period import Period
from daybreak.render.digest import digest_text
from daybreak.render.email import report_email
from daybreak.render.pages import report_html, report_pdf
from daybreak.render.slack import slack_digest
from daybreak.reporting.compare import gap
from tests.support import briefs
from tests.support.briefs import DAU, DAY, ONE_DAY, RETENTION, REVENUE
from tests.support.browser import flat, html_text, pdf_pages
from tests.support.slack_limits import words

STYLE = StyleSettings()


def every_format(brief):
    email = report_email(brief, STYLE)
    return {
        "slack": flat(words(slack_digest(brief, STYLE)[0].model_dump())),
        "webhook": flat(words(slack_digest(brief, STYLE, webhook=True)[0].model_dump())),
        "e-mail": html_text(email.html),
        "e-mail text": flat(email.text),
        "html": html_text(report_html(brief, STYLE)),
        "pdf": " ".join(pdf_pages(report_pdf(brief, STYLE))),
    }


def absent(phrases, texts):
    return [(name, phrase) for name, text in texts.items() for phrase in phrases if phrase not in text]


def test_slack_email_html_and_pdf_show_the_figures_in_the_json():
    stored = briefs.daily(simulated=True).model_dump_json()
    data = json.loads(stored)
    dau, revenue, retention = data["readings"]
    target, cause = data["targets"][0], data["stories"][0]["incidents"][0]["explanation"]["causes"][0]
    figures = [
        f"{dau['actual']:,.0f}",
        f"{-dau['against_expected']['change']:.1%} below expected",
        f"{round(dau['band']['lo_95'], -2):,.0f} to {round(dau['band']['hi_95'], -2):,.0f}",
        f"{cause['share']:.0%} of the gap comes from Android in the US",
        f"${revenue['actual']:,.0f}",
        f"{revenue['against_previous']['change']:+.1%}",
        f"{retention['actual']:.1%}",
        f"{target['chance']:.0%} likely",
        f"{target['extra_new_users']:.0f} more new users a day",
        f"error {data['record'][0]['error']:.1%}",
        "imulated data",
    ]
    assert absent(figures, every_format(Brief.model_validate_json(stored))) == []


def test_late_failed_and_muted_metrics_are_named_everywhere():
    brief = briefs.quiet(
        late=(Lateness("dau", "stopped", DAY, DAY - ONE_DAY, DAY.replace(hour=14)),),
        failures=(Failure(metric="revenue", reason="There is no table 'orders'."),),
        mutes=(Mute("revenue", DAY + 7 * ONE_DAY, "U123"),),
    )
    phrases = [
        "Data is late for DAU. No events since Jan 13, 2:00 PM: a late load or an outage.",
        "Revenue could not be read. There is no table 'orders'.",
        "Alerts for Revenue are muted until Jan 20",
    ]
    assert absent(phrases, every_format(brief)) == []


def test_a_campaign_review_gives_the_lift_and_how_its_cohorts_stayed():
    texts = every_format(briefs.campaign())
    assert absent(["Revenue ran 25% above the forecast", "+$22,500 in all", "stayed 35% worse"], texts) == []
    assert absent(["dipped 6.0% below the forecast", "+$3,960 to +$5,040", "$17,900"], {"html": texts["html"]}) == []


def test_huge_tiny_and_zero_baseline_figures_read_well():
    assert absent(["1.234T", "0.0012%", "$250 above expected"], every_format(briefs.extreme())) == []


def test_a_weekly_report_shows_each_of_its_sections():
    phrases = [
        "+2.0% w/w · +50% y/y",
        "Of 91,000 active users, 70,000 stayed from the week before",
        "Retention by cohort",
        "Yet to join",
        "Android in the US $51,000 +$3,500 +7.4%",
        "expect 10.4% to buy again within 180 days",
        "Jun 1, 2025 backtest 900 11.0% 12.3% 0.71",
        "This is a backtest",
    ]
    assert absent(phrases, {"html": html_text(report_html(briefs.weekly(), STYLE))}) == []


def test_a_report_shows_only_its_chosen_sections_in_their_order():
    text = html_text(report_html(briefs.weekly(sections=("repeat", "targets")), STYLE))
    assert text.index("Repeat buyers") < text.index("Targets")
    assert "Growth accounting" not in text


def test_a_quiet_day_is_three_lines():
    heading, figures, _ = digest_text(briefs.quiet(), STYLE).splitlines()
    assert heading == "Acme · Tue, Jan 13 · All as expected"
    assert figures.strip() == "DAU 45,120 (+2.0% on last Tue) · Revenue $18,412 (+2.0% on last Tue): both as expected"


def test_an_unusual_value_is_neither_red_nor_as_expected():
    brief = briefs.brief({DAU: briefs.reading(DAU, 40_000, 45_000, status="unusual")})
    text, page = digest_text(brief, STYLE), report_html(brief, STYLE).partition("<body>")[2]
    assert "Unusual: DAU 40,000, 11% below expected" in text
    assert "as expected" not in text + page
    assert not any(red in text + page for red in ("🔴", "bad", "#c0271d"))


@pytest.mark.parametrize(("good", "actual", "is_red"), [("up", 900, True), ("down", 900, False), ("down", 1100, True)])
def test_red_is_only_for_what_is_bad_for_that_metric(good, actual, is_red):
    metric = replace(REVENUE, good=good)
    story = briefs.story(briefs.incident(metric, actual, 1000))
    brief = briefs.brief({metric: briefs.reading(metric, actual, 1000, status="alert")}, stories=(story,))
    page = report_html(brief, STYLE).partition("<body>")[2]
    assert ["#c0271d" in page, 'class="flag bad"' in page, "🔴" in digest_text(brief, STYLE)] == [is_red] * 3


def test_too_little_history_is_said_and_not_passed_off_as_expected():
    unjudged = {"status": "unjudged", "band": None, "against_expected": None}
    text = digest_text(briefs.brief({DAU: briefs.reading(DAU, 12).model_copy(update=unjudged)}), STYLE)
    assert "DAU 12: too little history for a band" in text
    assert "as expected" not in text


def test_an_incident_without_a_cause_says_so():
    incident = briefs.incident(DAU, 41_230, 45_300)
    incident = replace(incident, explanation=replace(incident.explanation, causes=()))
    assert "No single segment explains it." in digest_text(briefs.daily(stories=(briefs.story(incident),)), STYLE)


def test_a_weeks_verdict_is_about_that_week_and_later_trouble_follows_it():
    text = html_text(report_html(briefs.weekly(), STYLE))
    assert "DAU rose 2.0% on the week before, in line with the forecast. Since then: DAU came in 9.0% below" in text


def test_several_unusual_metrics_share_one_line():
    unusual = {metric: briefs.reading(metric, 900, 1000, status="unusual") for metric in (DAU, REVENUE)}
    line = digest_text(briefs.brief(unusual), STYLE).splitlines()[1]
    assert line == "⚪ Unusual, against expected: DAU 900 (−10%) · Revenue $900 (−10%)"


def test_several_closed_incidents_share_one_line():
    closed = [briefs.incident(metric, 500, 1000, state="recovered", closed=DAY) for metric in (DAU, REVENUE)]
    heading, line, *_ = digest_text(briefs.quiet(stories=tuple(map(briefs.story, closed))), STYLE).splitlines()
    assert heading.endswith("2 incidents, now closed")
    assert line == "✅ Now closed: DAU, 50% below expected on Jan 13; Revenue, 50% below expected on Jan 13."


def test_metrics_that_failed_for_one_reason_share_a_notice():
    failures = tuple(Failure(metric=name, reason="The warehouse is down.") for name in ("dau", "revenue"))
    text = digest_text(briefs.quiet(failures=failures), STYLE)
    assert "DAU and Revenue could not be read. The warehouse is down." in text
    assert text.count("warehouse") == 1


@pytest.mark.parametrize(
    ("figures", "sentence"),
    [
        ({"actual": 5, "against_previous": gap(5, 3)}, "DAU 5 (+2 on last Tue)"),
        ({"metric": RETENTION.name, "actual": 0.2, "cohort_size": 5, "against_previous": None}, "20.0% (1 of 5)"),
        ({"metric": RETENTION.name, "actual": None, "cohort_size": 0, "status": "unjudged"}, "no new users to follow"),
        ({"period": Period.containing(DAY - 30 * ONE_DAY, "day")}, "(Dec 14, +2.0% on a week earlier)"),
        ({"actual": None, "period": None, "status": "unjudged"}, "DAU: too little history for a value"),
        ({"status": "unusual", "special": True}, "Unusual: DAU 45,120 (around a holiday or event)"),
    ],
)
def test_a_figure_comes_with_what_keeps_it_from_misleading(figures, sentence):
    reading = briefs.quiet().readings[0].model_copy(update=figures)
    assert sentence in digest_text(briefs.quiet(readings=(reading,), metrics=briefs.daily().metrics), STYLE)


def test_a_large_miss_inside_a_wide_band_is_not_called_in_line():
    first, *others = briefs.weekly().readings
    first = first.model_copy(update={"status": "expected", "against_expected": gap(138, 100)})
    text = html_text(report_html(briefs.weekly(readings=(first, *others), stories=()), STYLE))
    assert "on the week before, 38% above the forecast but within its band." in text


def test_there_is_no_retention_section_without_new_users():
    grid = briefs.weekly().retention_map
    nobody = replace(grid, rows=tuple(replace(row, size=0) for row in grid.rows))
    assert "Retention by cohort" not in html_text(report_html(briefs.weekly(retention_map=nobody), STYLE))
