"""The real process: its schedule, its signals, its health and both ways in from Slack."""

import json
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from daybreak.jobs.status import status
from daybreak.state.leases import hold
from tests.support.network import eventually, free_port
from tests.support.replicas import Replica, is_watched, set_calendar
from tests.support.shops import DAY, morning_after, open_shop, write_orders
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import buttons, words
from tests.support.slack_users import SocketMode

DAILY = f'schedule = "0 8 * * *"\nslack = ["{CHANNEL}"]\n'
OWNER = f'[owner]\nslack = ["{OTHER_CHANNEL}"]\n'
ENDLESS = '[metrics.slow]\nsql = "select current_date as date, sum(hash(range)) as value from range(99999999999999)"\n'


def start_the_morning(project, replica):
    eventually(lambda: is_watched(project, "daily"))
    set_calendar(replica.folder, morning_after(DAY))


def statuses(project):
    return [run.status for run in status(project).runs]


@pytest.fixture(autouse=True)
def night(tmp_path):
    set_calendar(tmp_path, morning_after(DAY, hour=1))


def test_a_morning_from_the_schedule_to_a_click_a_reload_and_a_shutdown(tmp_path, slack):
    write_orders(tmp_path, outages=[DAY])
    port = free_port()
    with SocketMode(slack) as people:
        service = f'health_port = {port}\nheartbeat_url = "{slack.url}/heartbeat/x"'
        project = open_shop(tmp_path, slack.config + people.config + OWNER, service, poll=0.3, daily=DAILY)
        with Replica(tmp_path) as replica:
            start_the_morning(project, replica)
            (digest,) = eventually(slack.posts)
            eventually(lambda: people.is_ready() and slack.heartbeats)
            assert json.load(urlopen(f"http://127.0.0.1:{port}/health")) == {"healthy": True, "problems": []}
            assert "US" in words(people.ask("why orders yesterday"))
            _, answers = people.click(buttons(digest)[0])
            assert "marked as expected" in words(eventually(lambda: answers)[0])

            (tmp_path / "reports" / "daily.toml").write_text(DAILY + "shedule = 1")
            assert "Did you mean 'schedule'" in words(eventually(lambda: slack.posts(OTHER_CHANNEL))[0])
            assert "08:00" in words(people.ask("status"))
            (tmp_path / "reports" / "daily.toml").write_text(DAILY.replace("0 8", "30 7"))
            replica.process.send_signal(signal.SIGHUP)
            assert "07:30" in eventually(lambda: replica.logged("Reloaded"))[-1]["message"]

            replica.process.terminate()
            assert replica.process.wait() == 0
            assert {"job": "daily", "period": str(DAY), "status": "done"}.items() <= replica.logged("Finished")[
                0
            ].items()
    assert len(slack.posts()) == 1


def test_sigterm_lets_a_run_finish_and_be_sent(tmp_path, slack):
    project = open_shop(tmp_path, slack.config, "shutdown_seconds = 600", poll=0.3, daily=DAILY)
    with Replica(tmp_path) as replica:
        start_the_morning(project, replica)
        eventually(lambda: replica.logged("Started"))
        replica.process.terminate()
        assert replica.process.wait() == 0
    assert (statuses(project), len(slack.posts()), len(slack.files)) == (["done"], 1, 1)


def test_a_hung_query_is_released_by_sigterm_and_then_ends_at_its_time_limit(tmp_path, slack):
    config, port = ENDLESS + slack.config + OWNER, free_port()
    project = open_shop(tmp_path, config, "shutdown_seconds = 0", poll=0.3, daily=DAILY)
    with Replica(tmp_path) as replica:
        start_the_morning(project, replica)
        eventually(lambda: statuses(project) == ["running"], pause=0.1)
        replica.process.terminate()
        assert replica.process.wait() == 0
    assert statuses(project) == ["retrying"]
    with hold(project.state, "reports", 600) as lease:
        assert lease

    service = f"run_timeout_seconds = 0.3\nrun_attempts = 2\nhealth_port = {port}"
    open_shop(tmp_path, config, service, poll=0.3, daily=DAILY)
    with Replica(tmp_path) as replica:
        assert "time limit" in words(eventually(lambda: slack.posts(OTHER_CHANNEL))[0])
        with pytest.raises(HTTPError, match="503"):
            urlopen(f"http://127.0.0.1:{port}/health")
        assert replica.process.poll() is None and not slack.posts()


def test_the_listening_process_loads_no_analysis_library():
    """They belong in the worker, whose memory is given back when it is idle."""
    script = "import sys, daybreak.service.serve; print({'numpy', 'pandas'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
