"""What users stored and wrote with the release bb5b658 still works. `make.py` made the files, from simulated data."""

import gzip
import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import time_machine

from daybreak import api
from daybreak.brief.model import Brief
from daybreak.config.style import StyleSettings
from daybreak.render.digest import digest_text
from daybreak.render.email import report_email
from daybreak.render.pages import check_style, report_html
from daybreak.render.slack import slack_digest
from tests.released.shop import METRICS, READER, day, open_shop
from tests.support import briefs
from tests.support.browser import html_text
from tests.support.projects import daybreak
from tests.support.shops import morning_after
from tests.support.slack_limits import words

HERE = Path(__file__).parent
SLACK = json.loads((HERE / "slack.json").read_text())


@pytest.fixture
def shop(tmp_path, slack, smtp):
    project = open_shop(tmp_path, slack, smtp)
    state = project.folder() / "state.sqlite"
    state.write_bytes(gzip.decompress((HERE / "state.sqlite.gz").read_bytes()))
    # A webhook is stored under a digest of its URL, and the fake Slack is on another port each time.
    old, new = (
        f"webhook {hashlib.sha256(url.encode()).hexdigest()[:8]}" for url in (SLACK["webhook_url"], slack.webhook_url)
    )
    with closing(sqlite3.connect(state)) as database, database:
        for table in ("outbox", "announcements"):
            database.execute(f"update {table} set recipient = ? where recipient = ?", (new, old))
    with time_machine.travel(morning_after(day(0), hour=9)):
        yield project


def run_after(project, number):
    with time_machine.travel(morning_after(day(number))):
        result = api.run_report(project, "daily", patient=False)
    assert (result.status, result.problems) == ("done", ())
    return result.brief


def test_the_status_shows_the_incident_its_mark_the_mute_and_the_queue(shop):
    status = api.status(shop)
    (incident,), (mute,) = status.incidents, status.mutes
    assert (incident.metric, incident.start.date(), len(incident.readings)) == ("orders", day(-1), 2)
    assert (incident.mark.kind, incident.mark.by, mute.metric, mute.by) == ("real", "Ann", "visits", "Bob")
    assert incident.explanation and len(status.unsent) == 4
    assert "US" in daybreak("status", "--config", shop.config.file).out.partition("Open incidents")[2]


def test_the_queued_messages_are_sent_and_their_report_is_not_made_again(shop, slack, smtp):
    assert api.run_report(shop, "daily").status == "repeat"
    (digest,), (pdf,), (hooked,), (mail,) = slack.messages, slack.files, slack.webhook_posts, smtp.inbox(READER)
    assert all("Orders" in text for text in (words(digest), words(hooked), mail.get_body(["plain"]).get_content()))
    assert "image" in [block["type"] for block in digest["blocks"]]
    assert (pdf["name"], pdf["thread_ts"]) == (f"daily-{day(0)}.pdf", digest["ts"])
    assert pdf["data"].startswith(b"%PDF") and pdf["data"] == next(mail.iter_attachments()).get_content()
    assert not api.status(shop).unsent


def test_the_incident_ends_in_its_thread_while_the_marks_the_mute_and_the_note_hold(shop, slack):
    (before,) = api.status(shop).incidents
    brief = run_after(shop, 1)
    still_open = {incident.metric: incident for incident in api.status(shop).incidents}
    assert (still_open["orders"].id, still_open["orders"].mark) == (before.id, before.mark)
    assert still_open.keys() == {"orders", "visits"}, "the shift in signups was expected, and trials has a note"
    assert not brief.changes, "orders has been announced, and visits is muted"
    assert "Trial page rebuilt" in [event.name for event in brief.events]
    assert {(score.metric, score.source) for score in brief.record} == {(name, "issued") for name in METRICS}

    run_after(shop, 2)
    (reply,) = [message for message in slack.messages if message.get("thread_ts")]
    assert reply["thread_ts"] == SLACK["thread"] and "Recovered: Orders" in words(reply)
    assert len(slack.posts()) == len(slack.webhook_posts) == 3, "a digest a day, and no alert"


def test_without_that_state_the_same_data_alerts(tmp_path, slack, smtp):
    """Otherwise the silence in the test above would prove nothing."""
    brief = run_after(open_shop(tmp_path, slack, smtp), 1)
    assert {change.metric for change in brief.changes if change.kind == "opened"} >= {"visits", "trials"}


def released_brief():
    return Brief.model_validate_json((HERE / "brief.json").read_bytes())


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, part in parts for key, leaf in leaves(part, (*path, name)).items()}


def test_a_briefs_json_loads_with_every_field_and_renders():
    stored, loaded = json.loads((HERE / "brief.json").read_bytes()), json.loads(released_brief().model_dump_json())
    assert leaves(stored).items() - leaves(loaded).items() == set()
    assert f"{stored['readings'][0]['actual']:,.0f}" in html_text(report_html(released_brief(), StyleSettings()))


@pytest.mark.parametrize("make_brief", [released_brief, briefs.quiet, briefs.daily, briefs.weekly, briefs.campaign])
def test_an_override_that_copies_the_released_templates_renders(tmp_path, make_brief):
    shutil.unpack_archive(HERE / "templates.zip", tmp_path)
    frame = tmp_path / "report.html"
    frame.write_text(frame.read_text().replace("Made by Daybreak", "Made by our team"))
    brief, style = make_brief(), StyleSettings(templates=tmp_path)
    check_style(style)
    page, mail = html_text(report_html(brief, style)), report_email(brief, style)
    assert "Made by our team" in page and "Made by our team" in html_text(mail.html)
    assert all("Acme" in text for text in (digest_text(brief, style), str(slack_digest(brief, style)[0].blocks)))
