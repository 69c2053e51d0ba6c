"""Who reads a note's text, who hears of notes and mutes, and how they are undone."""

import gzip
import io
from datetime import timedelta
from pathlib import Path

import pytest
from pypdf import PdfReader

from daybreak.alerting import feedback
from daybreak.delivery.dispatch import flush_outbox
from daybreak.jobs.run import run_report
from daybreak.service.slack.answers import question
from daybreak.service.slack.commands import answer
from daybreak.service.slack.request import Request
from tests.support.projects import daybreak
from tests.support.shops import DAY, METRIC, morning_after, open_shop, write_orders
from tests.support.slack_limits import words

pytestmark = pytest.mark.usefixtures("clock")
LEADS, GERMANY, SALES, STAFF = (f"C000000000{n}" for n in range(1, 5))
ANALYST, TEXT = "U0000000009", "Layoffs"
NOTE = f"note {DAY - timedelta(days=30)}..{DAY - timedelta(days=20)} {TEXT}"


@pytest.fixture
def shop(tmp_path, slack, smtp):
    slack.members |= {SALES, STAFF}
    visits = METRIC.replace("metrics.orders", "metrics.visits")
    return open_shop(
        tmp_path,
        f'alert_below = 5000\n{visits}{slack.config}full_access = ["{ANALYST}"]\n{smtp.config}',
        daily=f'slack = ["{LEADS}"]\nemail = ["lead@example.com"]',
        germany=f'slack = ["{LEADS}", "{GERMANY}"]\nsegment = {{ country = "DE" }}\nmetrics = ["visits"]',
        sales=f'slack = ["{SALES}"]\nmetrics = ["orders"]\nalerts_only = true\nemail = ["oncall@example.com"]',
        staff=f'slack = ["{STAFF}"]',
        review=f'slack = ["{GERMANY}"]\nevent = "Layoff"\nsegment = {{ country = "DE" }}\nmetrics = ["visits"]',
    )


def ask(project, text, channel=LEADS, user="U0000000001"):
    return words(answer(project, Request(user, "ann", channel, text)).message.model_dump())


def told(project, slack):
    """What each channel has been sent since the last call."""
    slack.messages.clear()
    flush_outbox(project, wait=False)
    return {message["channel"]: words(message) for message in slack.messages}


def files_with(text, result):
    def read(path):
        is_pdf = path.suffix == ".pdf"
        return (
            "".join(p.extract_text() for p in PdfReader(io.BytesIO(path.read_bytes())).pages)
            if is_pdf
            else path.read_text()
        )

    return [path.suffix for path in result.files if text in read(path)]


def test_a_notes_text_stays_with_its_channel_while_its_effect_is_the_same_for_all(shop):
    ask(shop, NOTE)
    own, segment, other = (run_report(shop, name, send=False) for name in ("daily", "germany", "staff"))
    assert files_with(TEXT, own) == [".html", ".pdf", ".json"]
    assert files_with(TEXT, segment) == files_with(TEXT, other) == []
    assert files_with("Note 1", segment) == [".html", ".pdf", ".json"]
    assert (own.brief.readings, own.brief.outlooks) == (other.brief.readings, other.brief.outlooks)


def test_answers_charts_and_suggestions_keep_to_the_same_rule(shop, monkeypatch, cheap_pdf):
    drawn = []
    monkeypatch.setattr(question, "picture", lambda chart, style: drawn.append(repr(chart)))
    run_report(shop, "daily")
    ask(shop, NOTE)

    def shows(text, *who):
        drawn.clear()
        return TEXT in ask(shop, text, *who) + "".join(drawn)

    for command in ("forecast visits", "notes"):
        assert shows(command) and shows(command, GERMANY, ANALYST)
        assert not (shows(command, GERMANY) or shows(command, STAFF) or shows(f"{command} share", GERMANY, ANALYST))
    assert "No event named 'Layoff'" in ask(shop, "report review", GERMANY) and not shows("report review", GERMANY)


def test_a_released_note_is_shown_only_where_its_metrics_are_seen_in_full(tmp_path, slack, cheap_pdf):
    trials = METRIC.replace("metrics.orders", "metrics.trials")
    whole = f'slack = ["{LEADS}"]\n'
    project = open_shop(tmp_path, trials + slack.config, whole=whole, part=whole + 'segment = { country = "DE" }')
    released = Path(__file__).parents[1] / "released" / "state.sqlite.gz"
    (project.folder() / "state.sqlite").write_bytes(gzip.decompress(released.read_bytes()))
    names = [run_report(project, report, send=False).brief.events[0].name for report in ("whole", "part")]
    assert names == ["Trial page rebuilt", "Note 1"]


def test_a_note_is_announced_to_the_channels_that_it_moves_and_so_is_its_removal(shop, slack):
    ask(shop, NOTE, SALES)
    heard = told(shop, slack)
    assert {channel: TEXT in text for channel, text in heard.items()} == {SALES: True, LEADS: False, STAFF: False}
    assert all("Note 1" in text and "Orders" in text and "ann" in text for text in heard.values())
    assert "no note or mute" in ask(shop, "notes", GERMANY) and "can be removed" in ask(shop, "unnote 1", GERMANY)
    ask(shop, "unnote 1", STAFF)
    assert [channel for channel, text in told(shop, slack).items() if "removed a note" in text and TEXT in text] == [
        SALES
    ]
    assert not feedback.list_notes(shop)


def test_a_mute_that_silences_a_threshold_is_heard_of_wherever_it_reaches(shop, slack, smtp):
    ask(shop, "mute orders", STAFF)
    heard = told(shop, slack)
    assert heard.keys() == {LEADS, SALES, STAFF} and "by ann" in heard[SALES] and "threshold" in heard[SALES]
    assert [mail["To"] for mail in smtp.messages] == ["oncall@example.com"], "a digest shows the mute itself"
    assert "Orders are muted" in ask(shop, "notes", SALES)
    ask(shop, "unmute orders", SALES)
    assert "ended the mute on Orders" in told(shop, slack)[STAFF]
    ask(shop, "mute visits", GERMANY)
    assert told(shop, slack).keys() == {LEADS, GERMANY}


def test_the_command_line_lists_and_removes_both(shop, slack):
    ask(shop, NOTE)
    ask(shop, "mute orders")
    config = ("--config", shop.config.file)
    listed = daybreak("notes", *config).out
    assert f"Note 1, “{TEXT}”" in listed and "Orders are muted" in listed
    assert daybreak("notes", "--remove", 2, *config).code == daybreak("notes", "--unmute", "visits", *config).code == 2
    assert daybreak("notes", "--remove", 1, "--unmute", "orders", *config).out == "There is no note or mute.\n"
    assert "the analyst ended the mute" in words(slack.posts(SALES)[-1])


def test_removing_a_note_opens_the_incident_that_it_closed_again(shop, slack, tmp_path, clock, cheap_pdf):
    def alerts_after(days):
        clock.move_to(morning_after(DAY + timedelta(days=days)))
        write_orders(tmp_path, DAY + timedelta(days=days), [DAY + timedelta(days=n) for n in range(days + 1)])
        return [change.kind for change in run_report(shop, "sales").brief.changes]

    assert alerts_after(0) == ["opened"]
    ask(shop, f"note {DAY}..{DAY + timedelta(days=9)} Planned", STAFF)
    assert alerts_after(1) == ["accepted"] and not feedback.list_incidents(shop)
    ask(shop, "unnote 1")
    assert alerts_after(2) == ["opened"]
    assert [(incident.start.date(), incident.mark) for incident in feedback.list_incidents(shop)] == [(DAY, None)]
