"""Socket Mode and signed HTTP, through Bolt and the SDK. What the answers say is tested without a connection."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlencode

import pytest

from daybreak.core.errors import DaybreakError
from daybreak.jobs.worker import Worker
from daybreak.render.messages import SAMPLE_INCIDENT, Picture
from daybreak.render.slack import slack_text
from daybreak.service.manifest import slack_manifest
from daybreak.service.slack import responder
from daybreak.service.slack.app import SlackApp
from daybreak.service.slack.request import Answer
from tests.support.network import eventually
from tests.support.shops import open_shop
from tests.support.slack import CHANNEL, SCOPES, TEAM
from tests.support.slack_limits import buttons, words
from tests.support.slack_users import USER, SignedHttp, SocketMode

BUTTON = {"action_id": "real", "value": "0badcafe"}
both = pytest.mark.parametrize("transport", [SocketMode, SignedHttp])


@pytest.fixture(autouse=True)
def without_a_child(monkeypatch):
    """Starting the worker takes seconds, and the tests of `serve` do so."""
    lock = threading.Lock()

    def call(_, seconds, function, *arguments):
        with lock:
            return function(*arguments)

    monkeypatch.setattr(Worker, "call", call)
    return lock


@pytest.fixture
def connected(tmp_path, slack):
    @contextmanager
    def connect(transport, settings=""):
        with transport(slack) as people:
            project = open_shop(tmp_path, slack.config + people.config + settings, daily=f'slack = ["{CHANNEL}"]')
            with closing(SlackApp(lambda: project)) as app:
                app.keep_ready()
                eventually(people.is_ready)
                yield people

    return connect


@both
def test_answers_are_private_unless_shared_and_clicks_are_answered(connected, transport):
    with connected(transport) as people:
        assert [people.ask(text)["response_type"] for text in ("help", "help share")] == ["ephemeral", "in_channel"]
        _, answers = people.click(BUTTON)
        (answer,) = eventually(lambda: answers)
        assert "no incident '0badcafe'" in words(answer) and answer["replace_original"] is False


def test_a_direct_message_follows_membership_and_a_choice_is_asked_as_whoever_clicks(connected, slack):
    with connected(SignedHttp) as people:
        slack.page_size, slack.channels_of[USER] = 1, ["C0000000009", CHANNEL]
        (button,) = buttons(people.ask("last week", channel="D0000000001"))
        _, answers = people.click(button, channel="D0000000001")
        assert "There is no data yet" in words(eventually(lambda: answers)[0])
        slack.channels_of[USER].remove(CHANNEL)
        _, later = people.click(button, channel="D0000000001")
        assert "sees no data" in words(eventually(lambda: later)[0])


@both
def test_a_burst_is_acknowledged_while_no_answer_can_be_made(connected, transport, without_a_child):
    with connected(transport) as people:
        with without_a_child, ThreadPoolExecutor(50) as pool:
            sent = list(pool.map(lambda n: people.command("help", user=f"U{n:010}"), range(50)))
            assert sent == [("", [])] * 50
        eventually(lambda: all(answers for _, answers in sent))


@both
def test_other_workspaces_and_floods_are_refused(connected, transport):
    with connected(transport, "commands_per_minute = 2") as people:
        assert "only the workspace" in people.command("help", team="T0000000002")[0]
        _, answers = people.click(BUTTON, user_team="T0000000002")
        assert "only the workspace" in words(eventually(lambda: answers)[0])
        assert ["Try again" in people.command("help")[0] for _ in range(3)] == [False, False, True]
        assert people.command("help", user="U0000000002")[0] == ""


@both
def test_on_enterprise_grid_staff_of_any_workspace_are_served_and_outsiders_are_not(connected, slack, transport):
    slack.enterprise, slack.enterprise_of = "E0000000001", {USER: "E0000000001", "U0000000002": "E0000000002"}
    grid = {"team": None, "enterprise": {"id": slack.enterprise}}

    def click(**who):
        _, answers = people.click(BUTTON, **who | grid)
        return words(eventually(lambda: answers)[0])

    with connected(transport) as people:
        assert "forecast" in words(people.ask("help", team="T0000000002", enterprise_id=slack.enterprise))
        assert "only the workspace" in people.command("help", team="T0000000003", enterprise_id="E0000000002")[0]
        for team in (TEAM, slack.enterprise, "T0000000002", None):
            assert "no incident" in click(user_team=team)
        assert "only the workspace" in click(user="U0000000002", user_team="T0000000003")
        slack.scopes.remove("users:read")
        assert "scope users:read" in click(user_team="T0000000004")


def test_another_apps_oauth_settings_in_the_environment_change_nothing(connected, monkeypatch):
    monkeypatch.setenv("SLACK_CLIENT_ID", "111.222")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "another-apps-secret")
    with connected(SignedHttp) as people:
        assert "forecast" in words(people.ask("help"))


@pytest.mark.parametrize(("refusals", "posts"), [(0, [["section", "image"]]), (2, [["section"], ["image"]])])
def test_an_answer_does_not_wait_for_a_chart_that_is_still_processing(connected, slack, monkeypatch, refusals, posts):
    chart = Picture(name="chart.png", description="A chart", png=b"\x89PNG")
    monkeypatch.setattr(responder, "_answer", lambda *_: Answer(slack_text("1,200 orders", chart=chart)))
    monkeypatch.setattr(responder, "_IMAGE_PAUSE_SECONDS", (0, 0))
    slack.image_race = refusals
    with connected(SignedHttp) as people:
        _, answers = people.command("forecast orders")
        eventually(lambda: len(answers) == len(posts))
    assert [[block["type"] for block in answer["blocks"]] for answer in answers] == posts
    assert {answer["response_type"] for answer in answers} == {"ephemeral"}


def test_a_button_in_a_test_message_says_that_it_works(connected):
    with connected(SignedHttp) as people:
        _, answers = people.click(BUTTON | {"value": SAMPLE_INCIDENT})
        assert "The buttons work" in words(eventually(lambda: answers)[0])


def test_bad_and_stale_signatures_and_junk_are_refused(connected, slack):
    fields = {"command": "/daybreak", "text": "help", "user_id": USER, "channel_id": CHANNEL, "team_id": TEAM}
    body = urlencode(fields | {"response_url": f"{slack.url}/response/x"})
    with connected(SignedHttp) as people:
        assert people.post(body, secret="another-secret")[0] == people.post(body, age=400)[0] == 401
        assert people.post("payload={")[0] == 400
    assert not slack.responses["x"]


def test_socket_mode_reconnects_when_slack_asks(connected):
    with connected(SocketMode) as people:
        people.ask_to_reconnect()
        eventually(lambda: len(people.connections) == 2)
        assert "forecast" in words(people.ask("help"))


def test_an_outage_at_the_start_is_got_over(tmp_path, slack):
    slack.fail("auth.test", "500")
    with SignedHttp(slack) as people:
        project = open_shop(tmp_path, slack.config + people.config)
        with closing(SlackApp(lambda: project)) as app:
            with pytest.raises(DaybreakError, match="HTTP 500"):
                app.keep_ready()
            app.keep_ready()
            assert people.is_ready()


def test_the_manifest_asks_for_the_scopes_that_the_fake_enforces_and_no_url_in_socket_mode():
    manifest = slack_manifest("A name that is far too long for any Slack app")
    assert manifest["oauth_config"]["scopes"]["bot"] == list(SCOPES) and "url" not in str(manifest)
    assert len(manifest["display_information"]["name"]) == 35
    assert not slack_manifest(url="https://example.com/slack/events")["settings"]["socket_mode_enabled"]
