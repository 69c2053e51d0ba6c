"""`check --send-test`."""

from contextlib import suppress

import pytest

from daybreak.cli.check import check
from daybreak.core.errors import DaybreakError
from daybreak.render.messages import SAMPLE_INCIDENT
from daybreak.state.outbox import messages_of
from tests.support.shops import open_shop
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import words

ANN = "ann@example.com"


def lines_about_the_test(project, capsys):
    with suppress(DaybreakError):
        check(project.config.file, send_test=True)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines() if line[8:].startswith("Test")]


def test_each_destination_gets_one_marked_sample_with_all_its_parts(tmp_path, slack, smtp, capsys):
    report = f'slack = ["{CHANNEL}"]\nemail = ["{ANN}"]\nwebhooks = ["{slack.webhook_url}"]'
    config = f'{slack.config}{smtp.config}[owner]\nslack = ["{OTHER_CHANNEL}"]'
    project = open_shop(tmp_path, config, daily=report, weekly=f'period = "week"\n{report}')

    lines = lines_about_the_test(project, capsys)

    (post,), (mail,), (hooked,) = slack.posts(), smtp.messages, slack.webhook_posts
    for text in (words(post), post["text"], words(hooked), mail["Subject"], words(slack.posts(OTHER_CHANNEL)[0])):
        assert "Test message from Acme" in text and "rders" not in text
    blocks = {block["type"]: block for block in post["blocks"]}
    assert slack.uploads[blocks["image"]["slack_file"]["id"]]["data"].startswith(b"\x89PNG")
    assert {button["value"] for button in blocks["actions"]["elements"]} == {SAMPLE_INCIDENT}
    assert (slack.files[0]["data"][:4], slack.files[0]["thread_ts"]) == (b"%PDF", post["ts"])
    assert {"image/png", "application/pdf"} <= {part.get_content_type() for part in mail.walk()}
    assert f"OK Test to {CHANNEL}: Sent the digest, the chart, the buttons, the PDF." in lines
    assert f"OK Test to {ANN}: Sent the digest, the chart, the PDF." in lines
    assert not [line for line in lines if line.startswith("FAILED") or "secret-path" in line]
    with project.state.connect() as connection:
        assert not messages_of(connection, "test", slack.files[0]["name"][5:15])


def test_it_says_which_parts_failed_and_why(tmp_path, slack, capsys):
    slack.scopes.remove("files:write")
    slack.members.remove(OTHER_CHANNEL)
    project = open_shop(tmp_path, slack.config, daily=f'slack = ["{CHANNEL}", "{OTHER_CHANNEL}"]')

    lines = lines_about_the_test(project, capsys)

    fix = "Slack refused (missing_scope). Give the app the scope files:write, then install it again."
    assert lines[:3] == [
        f"OK Test to {CHANNEL}: Sent the digest, the buttons.",
        f"FAILED Test to {CHANNEL}: Could not send the chart. {fix}",
        f"FAILED Test to {CHANNEL}: Could not send the PDF. {fix}",
    ]
    assert "Could not send the digest" in lines[-2] and f"Invite the bot to {OTHER_CHANNEL}" in lines[-2]
    assert "Nothing answers them" in lines[-1]


def test_with_nobody_to_send_to_it_fails(tmp_path):
    with pytest.raises(DaybreakError, match="Test"):
        check(open_shop(tmp_path).config.file, send_test=True)
