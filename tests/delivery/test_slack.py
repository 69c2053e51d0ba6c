from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import time_machine

from daybreak.delivery.channels import check_channels
from daybreak.delivery.channels import slack as slack_channel
from daybreak.delivery.channels.webhook import WebhookChannel
from daybreak.jobs.resend import resend
from daybreak.render.messages import Picture
from daybreak.render.slack import slack_text
from daybreak.service.manifest import slack_manifest
from daybreak.state.outbox import Draft, Payload
from tests.support.network import free_port
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import words

CHART = Picture(name="chart.png", description="A chart", png=b"\x89PNG and so on")
OWNER = "C0000000009"


@pytest.fixture
def outbox(make_outbox, slack):
    slack.members.add(OWNER)
    report = f'slack = ["{CHANNEL}", "{OTHER_CHANNEL}"]\nwebhooks = ["{slack.webhook_url}"]'
    return make_outbox(f'{slack.config}[owner]\nslack = ["{OWNER}"]', report)


def post(text, channel=CHANNEL, thread=None, chart=None, kind="slack"):
    return Draft(channel, Payload.of(kind, slack_text(text, chart=chart)), thread)


def hook(outbox, text):
    (name,) = WebhookChannel.addresses(outbox.project.config.reports["daily"])
    return post(text, name, kind="webhook")


def images(message):
    return [block for block in message["blocks"] if block["type"] == "image"]


@pytest.mark.parametrize(
    "fault", ["500", "drop", "service_unavailable", "stored_drop", "stored_500", "stored_internal_error"]
)
def test_a_post_and_its_reply_each_land_once_whatever_goes_wrong(outbox, slack, fault):
    slack.fail("chat.postMessage", fault, *[None] * (not fault.startswith("stored")), fault)
    first = post("digest")
    outbox.send(first, post("update", thread=first.key))
    (digest,) = slack.posts()
    assert [words(message) for message in (digest, *slack.replies(digest))] == ["digest", "update"]


def test_a_doubtful_post_is_found_behind_later_ones_even_when_the_check_fails_at_first(outbox, slack):
    slack.fail("chat.postMessage", "stored_drop")
    slack.fail("conversations.history", "500", None, "drop")
    slack.page_size = 3
    outbox.add(post("digest"))
    outbox.try_once()
    slack.messages += [{"channel": CHANNEL, "ts": f"9999999999.{n}", "text": "chatter"} for n in range(10)]
    (record,) = outbox.send()
    assert [message["ts"] for message in slack.posts() if words(message) == "digest"] == [record.receipt]


def test_a_post_that_cannot_be_checked_waits_for_a_person(outbox, slack):
    slack.scopes.remove("channels:history")
    slack.fail("chat.postMessage", "drop")
    assert outbox.send(post("digest"))[0].status == "failed"
    assert not slack.posts()
    assert "channels:history" in words(slack.posts(OWNER)[0])
    assert resend(outbox.project, None).messages == 1
    assert len(slack.posts()) == 1


def test_retry_after_holds_that_channel_and_no_other(outbox, slack):
    slack.retry_after = 600
    slack.fail("chat.postMessage", "429")
    outbox.add(post("first"), post("second"))
    outbox.try_once()
    outbox.add(post("elsewhere", OTHER_CHANNEL))
    with time_machine.travel(datetime.now(UTC) + timedelta(seconds=300)):
        outbox.try_once()
    assert [words(message) for message in slack.messages] == ["elsewhere"]
    with time_machine.travel(datetime.now(UTC) + timedelta(seconds=601)):
        outbox.try_once()
    assert [words(message) for message in slack.posts()] == ["first", "second"]


def test_a_permanent_failure_tells_the_owner_the_fix_once_and_resend_repeats_nobody(outbox, slack):
    slack.members.remove(CHANNEL)
    outbox.send(post("digest"), post("update"), post("digest", OTHER_CHANNEL))
    (notice,) = slack.posts(OWNER)
    assert f"Invite the bot to {CHANNEL}" in words(notice)
    slack.members.add(CHANNEL)
    assert resend(outbox.project, None).problems == ()
    assert (len(slack.posts()), len(slack.posts(OTHER_CHANNEL))) == (2, 1)


@pytest.mark.parametrize("recipient", [CHANNEL, "pager 1"])
def test_a_kind_that_no_channel_sends_fails_and_the_owner_is_told(outbox, slack, recipient):
    unknown, known = outbox.send(post("page", recipient, kind="pager"), post("digest"))
    assert (unknown.status, unknown.in_doubt, known.status) == ("failed", False, "sent")
    (notice,) = slack.posts(OWNER)
    assert "No channel sends messages of the kind 'pager'" in words(notice)
    assert [words(message) for message in slack.posts()] == ["digest"]


def test_a_message_is_given_up_after_its_hours(outbox, slack):
    slack.fail("chat.postMessage", "service_unavailable")
    outbox.add(post("digest"))
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=25)):
        outbox.try_once()
    assert outbox.records()[0].status == "failed"
    assert "service_unavailable" in words(slack.posts(OWNER)[0])


@pytest.mark.parametrize(("refusals", "shown"), [(0, 1), (6, 1), (99, 0)])
def test_a_chart_that_is_still_processing_is_waited_for_and_then_left_out(
    outbox, slack, monkeypatch, caplog, refusals, shown
):
    pauses = []
    monkeypatch.setattr(slack_channel, "time", SimpleNamespace(sleep=pauses.append))
    slack.image_race = refusals
    outbox.send(post("digest", chart=CHART))
    (digest,) = slack.posts()
    assert [slack.uploads[image["slack_file"]["id"]]["data"] for image in images(digest)] == [CHART.png] * shown
    assert (sum(pauses) >= 30) == bool(refusals)
    assert ("Sending without the chart" in caplog.text) == (not shown)


def test_failed_uploads_let_the_text_through(outbox, slack):
    slack.chaos = lambda method: "500" if method == "upload" else None
    digest = post("digest", chart=CHART)
    outbox.add(digest, Draft(CHANNEL, Payload("file", b"%PDF"), thread=digest.key), post("update", thread=digest.key))
    outbox.try_once()
    assert [words(message) for message in slack.messages] == ["digest", "update"]
    slack.chaos = lambda method: None
    outbox.send()
    assert [(file["name"], file["thread_ts"]) for file in slack.files] == [
        ("daily-2026-03-10.pdf", slack.posts()[0]["ts"])
    ]


def test_a_refused_layout_goes_out_as_plain_sections(outbox, slack):
    message = slack_text("digest")
    message = message.model_copy(update={"blocks": (*message.blocks, {"type": "unheard_of"})})
    outbox.send(Draft(CHANNEL, Payload.of("slack", message)))
    assert [words(message) for message in slack.posts()] == ["digest"]


def test_a_recipient_taken_out_of_the_report_gets_nothing_that_was_queued(outbox, slack):
    slack.members.add("C0000000003")
    outbox.add(post("digest", "C0000000003"))
    outbox.try_once()
    assert outbox.records()[0].status == "pending", "a replica with newer settings may yet send it"
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=1)):
        assert "no longer receives" in outbox.send()[0].detail
    assert not slack.posts("C0000000003")


def test_a_webhook_is_retried_after_server_errors(outbox, slack):
    slack.retry_after = 0
    slack.fail("webhook", "500", "429", "drop")
    outbox.send(hook(outbox, "digest"))
    assert [words(message) for message in slack.webhook_posts] == ["digest"]


def test_a_revoked_webhook_is_reported_without_its_url(outbox, slack):
    slack.fail("webhook", "no_service")
    outbox.send(hook(outbox, "digest"))
    assert "Make a new webhook" in words(slack.posts(OWNER)[0])
    assert b"secret-path" not in (outbox.project.folder() / "state.sqlite").read_bytes()


def test_a_refused_connection_leaves_no_doubt(make_outbox, slack):
    outbox = make_outbox(slack.config.replace(slack.url, f"http://127.0.0.1:{free_port()}"), f'slack = ["{CHANNEL}"]')
    outbox.add(post("digest"))
    outbox.try_once()
    assert [(record.status, record.in_doubt) for record in outbox.records()] == [("pending", False)]


def test_checking_finds_a_channel_without_the_bot_and_sends_nothing(outbox, slack):
    slack.members.remove(OTHER_CHANNEL)
    (failed,) = [check for check in check_channels(outbox.project.config) if not check.ok]
    assert f"Invite the bot to {OTHER_CHANNEL}" in failed.detail
    assert not slack.messages and not slack.webhook_posts


def test_checking_names_a_missing_scope(outbox, slack):
    slack.scopes.remove("files:write")
    assert "scope files:write" in check_channels(outbox.project.config)[0].detail


@pytest.mark.parametrize("kind", ["webhook", "file"])
def test_what_cannot_be_looked_for_is_repeated_only_three_times(outbox, slack, kind):
    slack.fail("upload", *["500"] * 4)  # nothing has been shared yet, so these do not count
    slack.chaos = lambda method: "stored_drop" if method in ("webhook", "files.completeUploadExternal") else None
    outbox.send(hook(outbox, "digest") if kind == "webhook" else Draft(CHANNEL, Payload("file", b"%PDF")))
    assert len(slack.webhook_posts + slack.files) == 3
    assert "sent 3 times and never confirmed" in words(slack.posts(OWNER)[0])


def test_a_post_that_can_be_looked_for_is_tried_until_it_lands_even_in_a_direct_message(make_outbox, slack):
    slack.members.add("D0000000001")
    slack.scopes = set(slack_manifest()["oauth_config"]["scopes"]["bot"])
    slack.fail("chat.postMessage", *["drop"] * 4, "stored_drop")
    (record,) = make_outbox(slack.config, 'slack = ["D0000000001"]').send(post("digest", "D0000000001"))
    assert (record.status, len(slack.posts("D0000000001"))) == ("sent", 1)
