from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daybreak.anomalies.assessment import Assessment, Correction, Observation
from daybreak.anomalies.incident import Change, Mark
from daybreak.config.style import StyleSettings
from daybreak.render.messages import SlackMessage
from daybreak.render.slack import slack_change, slack_digest, slack_text
from tests.support import briefs
from tests.support.briefs import DAU, DAY, HOSTILE, ONE_DAY, REVENUE
from tests.support.slack_limits import buttons, check_message, pings, words

STYLE = StyleSettings()


def posted(message):
    return {"text": message.text, "blocks": message.blocks_with_chart("F123")}


def test_the_digest_leads_with_the_verdict_and_offers_three_answers():
    (digest,) = slack_digest(briefs.daily(), STYLE)
    body = posted(digest)
    assert words(body).startswith("*Acme · Tue, Jan 13 · 1 thing needs attention*")
    assert [(button["text"]["text"], button["value"]) for button in buttons(body)] == [
        (label, "id-dau") for label in ("Expected", "Real", "Mute 7 days")
    ]
    assert [block["type"] for block in body["blocks"][-2:]] == ["image", "context"]
    assert SlackMessage.model_validate_json(digest.model_dump_json()).chart.png.startswith(b"\x89PNG")


def test_with_500_metrics_the_worst_lead_and_the_thread_has_all_the_rest():
    brief = briefs.crowded()
    digest, *thread = bodies = [posted(message) for message in slack_digest(brief, STYLE)]
    assert [problem for body in bodies for problem in check_message(body)] == []
    assert "no. 470 500, 50% below expected" in words(digest)
    assert "The rest are in the thread" in words(digest)
    assert len(thread) < 10
    everything = "\n".join(map(words, bodies))
    assert {everything.count(metric.title) for metric in brief.metrics.values()} == {1}
    assert len({button["value"] for body in bodies for button in buttons(body)}) == 30


def test_a_webhook_gets_one_message_with_no_buttons_or_chart():
    (message,) = slack_digest(briefs.crowded(60), STYLE, webhook=True)
    assert (check_message(posted(message)), buttons(posted(message)), message.chart) == ([], [], None)
    assert "The rest are in the full report" in words(posted(message))


@pytest.mark.parametrize("text", [HOSTILE, "<&>" * 3000, "<https://example.com|click>"], ids=["pings", "long", "link"])
def test_data_stays_text(text):
    for body in map(posted, slack_digest(briefs.named(text), STYLE)):
        assert check_message(body) + pings(body) == []
        assert not any(markup in words(body) + body["text"] for markup in ("<", "*a*"))


@given(st.lists(st.text("<>&@!here*_\n ", max_size=20), max_size=4), st.sampled_from([1, 200, 3000]))
def test_any_answer_fits_and_pings_nobody(paragraphs, repeats):
    body = posted(slack_text(*(text * repeats for text in paragraphs), footer="".join(paragraphs) * repeats))
    assert check_message(body) + pings(body) == []


OUTAGE = briefs.incident(DAU, 41_230, 45_300)
BACK = replace(OUTAGE, readings=(*OUTAGE.readings, Observation(DAY + ONE_DAY, 45_100, 45_200, 43_800, 46_600)))
RESTATED = Correction(Assessment(OUTAGE.latest, "alert"), Assessment(replace(OUTAGE.latest, value=45_000), "normal"))


@pytest.mark.parametrize(
    ("change", "phrase", "is_alert"),
    [
        (Change.to(OUTAGE, "opened"), "DAU on Jan 13: 41,230, 9.0% below expected", True),
        (Change.to(OUTAGE, "escalated"), "Worse: DAU on Jan 13: 41,230", True),
        (Change.to(replace(OUTAGE, trigger="threshold", threshold=42_000), "opened"), "its limit of 42,000", True),
        (Change.to(BACK.closed_as("recovered"), "recovered"), "Recovered: DAU 45,100 on Jan 14", False),
        (Change.to(OUTAGE.closed_as("expired"), "expired"), "still 9.0% below expected", False),
        (Change.to(OUTAGE.closed_as("accepted"), "accepted"), "is now the normal level", False),
        (
            Change.to(replace(OUTAGE.closed_as("accepted"), mark=Mark("expected", "U123", DAY)), "accepted"),
            "Marked as expected by U123",
            False,
        ),
        (Change("corrected", "dau", DAY, OUTAGE, RESTATED), "restated from 41,230 to 45,000", False),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_each_change_to_an_incident_has_its_reply(change, phrase, is_alert):
    message = slack_change(briefs.daily(), [change], STYLE)
    assert phrase in words(posted(message))
    assert check_message(posted(message)) == []
    assert (bool(buttons(posted(message))), bool(message.chart)) == (is_alert, is_alert)


def test_metrics_that_move_for_one_cause_share_a_message():
    changes = [Change.to(incident, "opened") for incident in (OUTAGE, briefs.incident(REVENUE, 16_000, 20_000))]
    body = posted(slack_change(briefs.daily(), changes, STYLE, webhook=True))
    assert "Moving with it: Revenue $16,000 (−20%)" in words(body)
    assert buttons(body) == []
