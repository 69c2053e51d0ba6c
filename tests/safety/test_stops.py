"""Whatever stops the reports is put right, or is seen by the owner and at /health."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import trustme

from daybreak.alerting import feedback
from daybreak.dataset.snapshot import stored_snapshot
from daybreak.delivery.dispatch import flush_outbox
from daybreak.jobs.due import jobs_of, run_due
from daybreak.jobs.pruning import prune
from daybreak.jobs.readiness import ReportsMissing, ready_to_run
from daybreak.jobs.resend import resend
from daybreak.jobs.run import run_report
from daybreak.project import Project
from daybreak.service.health import health_reply
from daybreak.service.serve import Service
from daybreak.state.leases import Lease
from tests.support.databases import execute, postgres
from tests.support.network import eventually, free_port
from tests.support.projects import daybreak
from tests.support.replicas import Replica, is_watched, set_calendar, set_clock
from tests.support.shops import DAY, morning_after, open_shop, write_orders
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import words

ROOT = Path(__file__).parents[2]
DAILY, OWNER = f'schedule = "0 8 * * *"\nslack = ["{CHANNEL}"]\n', f'[owner]\nslack = ["{OTHER_CHANNEL}"]\n'


def day(number):
    return DAY + timedelta(days=number)


@pytest.fixture
def shop(tmp_path, slack, clock, cheap_pdf):
    """It has been served since an hour before its first report."""
    project = open_shop(tmp_path, slack.config + OWNER, daily=DAILY)
    poll(project, clock, morning_after(DAY, hour=7))
    return project


def poll(project, clock, moment):
    """One round of the scheduler."""
    clock.move_to(moment)
    with ready_to_run(project):
        for job in jobs_of(project):
            run_due(job, None)
    flush_outbox(project, wait=False)


def digests(slack):
    return [post["text"] for post in slack.posts()]


def notices(slack):
    return "\n".join(map(words, slack.posts(OTHER_CHANNEL)))


def command(project, *arguments):
    return daybreak(*arguments, "--config", project.config.file)


# The reports folder


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda folder: (folder / "daily.toml").unlink()])
def test_without_its_reports_a_project_says_so_and_resend_sends_the_day_once_they_are_back(shop, slack, clock, lose):
    lose(shop.settings.reports)
    clock.move_to(morning_after(DAY, hour=9))
    restarted = Project.open(shop.config.file)
    assert health_reply(shop)[0] == health_reply(restarted)[0] == 503
    for _ in range(2):
        assert "has no report files" in command(shop, "run", "daily").err
    assert notices(slack).count("the reports are missing") == 1
    open_shop(shop.config.file.parent, slack.config + OWNER, daily=DAILY)
    assert resend(shop, None).runs == len(digests(slack)) == 1 and health_reply(shop)[0] == 200


def test_built_in_reports_do_not_run_between_the_return_of_the_files_and_the_reload(tmp_path):
    (tmp_path / "config.toml").write_text('[metrics.orders]\nsql = "select 1"')
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "daily.toml").write_text('period = "day"')
    with ready_to_run(Project.open(tmp_path / "config.toml")):
        pass
    (tmp_path / "reports").rename(tmp_path / "away")
    stale = Project.open(tmp_path / "config.toml")
    (tmp_path / "away").rename(tmp_path / "reports")
    with pytest.raises(ReportsMissing), ready_to_run(stale):
        pass


def test_resend_sends_a_day_that_ran_with_no_recipients(shop, slack, clock, tmp_path):
    poll(open_shop(tmp_path, slack.config + OWNER, daily='schedule = "0 8 * * *"'), clock, morning_after(DAY))
    assert not slack.posts() and [resend(shop, None).runs for _ in range(2)] == [1, 0] and len(slack.posts()) == 1


def test_the_owner_hears_when_one_report_or_all_go_from_under_the_service(tmp_path, slack):
    project = open_shop(tmp_path, slack.config + OWNER, poll=0.3, daily=DAILY, other=DAILY)
    with closing(Service(project)) as service:
        (tmp_path / "reports" / "other.toml").unlink()
        service.reload_if_changed()
        shutil.rmtree(tmp_path / "reports")
        service.reload_if_changed()
        assert list(service.project.config.reports) == ["daily"]
    assert "The file of other is gone" in notices(slack) and "has no report files" in notices(slack)


# The clock


@pytest.mark.parametrize(
    "ahead", [timedelta(days=1, hours=3), timedelta(days=4, hours=1, minutes=30), timedelta(days=900, hours=3)]
)
def test_after_the_clock_was_ahead_each_day_is_sent_once(shop, slack, clock, tmp_path, ahead):
    poll(shop, clock, morning_after(DAY, hour=7) + ahead)
    prune(shop)
    slack.messages.clear()
    poll(shop, clock, morning_after(DAY, hour=7, minute=1))
    assert not slack.posts() and "the clock has gone back" in notices(slack)
    for number in range(5):
        write_orders(tmp_path, day(number))
        poll(shop, clock, morning_after(day(number)))
        assert stored_snapshot(shop).end.date() == day(number + 1)
    assert [f"Mar {10 + n}" in text and "late" not in text for n, text in enumerate(digests(slack))] == [True] * 5


def test_a_day_that_came_due_while_the_clock_was_ahead_is_still_sent(shop, slack, clock):
    poll(shop, clock, morning_after(day(60)))
    poll(shop, clock, morning_after(DAY, hour=9))
    assert ["Mar 10" in text for text in digests(slack)] == [True]


def test_what_was_judged_or_muted_in_the_future_holds_back_no_alert(shop, slack, clock, tmp_path):
    poll(shop, clock, morning_after(DAY))
    write_orders(tmp_path, day(20), outages=[day(20)])
    poll(shop, clock, morning_after(day(20)))
    feedback.mute(shop, "orders", timedelta(hours=1), by="ann")
    write_orders(tmp_path, day(1))
    poll(shop, clock, morning_after(day(1)))
    assert not feedback.list_incidents(shop)
    write_orders(tmp_path, day(2), outages=[day(2)])
    poll(shop, clock, morning_after(day(2)))
    assert "needs attention" in digests(slack)[-1] and not feedback.active_mutes(shop)


def test_a_clock_that_was_behind_repeats_nothing(shop, slack, clock):
    for moment in (morning_after(DAY), morning_after(day(-60)), morning_after(day(-1), 23), morning_after(DAY, 9)):
        poll(shop, clock, moment)
    assert len(digests(slack)) == 1


def test_a_clock_that_is_years_ahead_prunes_nothing_and_keeps_no_lease_or_message(shop, slack, clock):
    slack.fail("chat.postMessage", "429", "429")
    poll(shop, clock, morning_after(DAY))
    files = list(shop.folder("reports").iterdir())
    clock.move_to(morning_after(day(3000)))
    prune(shop)
    flush_outbox(shop, wait=False)
    assert Lease(shop.state, f"delivery to {CHANNEL}", 60).take(), "and its holder is killed"
    poll(shop, clock, morning_after(DAY, minute=1))
    assert len(digests(slack)) == 1 and files and all(path.exists() for path in files)


# The state


def corrupt(file):
    file.write_bytes(b"not a database" * 500)


def make_read_only(file):
    """By SQLite's own mark for a format that it may read and not write, since permissions do not bind root."""
    with file.open("r+b") as state:
        state.seek(18)
        state.write(b"\x09")


@pytest.mark.parametrize(("harm", "cause"), [(corrupt, "not a database"), (make_read_only, "readonly")])
def test_a_broken_state_reaches_the_owner_the_terminal_and_health(shop, slack, clock, harm, cause):
    harm(shop.output / "state.sqlite")
    for result in (command(shop, "run", "daily"), command(shop, "resend"), command(shop, "check")):
        assert result.code == 1 and cause in result.out + result.err and "Traceback" not in result.err
    assert notices(slack).count(cause) == 1 and health_reply(shop)[0] == 503


def test_check_finds_a_damaged_page(shop):
    with closing(sqlite3.connect(shop.output / "state.sqlite")) as state:
        (page,) = state.execute("select rootpage from sqlite_master where name = 'issued_forecasts'").fetchone()
    with (shop.output / "state.sqlite").open("r+b") as state:
        state.seek((page - 1) * 4096)
        state.write(b"\xff" * 100)
    assert "FAILED  State" in command(shop, "check").out


def test_a_deleted_state_fails_the_check_and_the_next_run_tells_the_owner(shop, slack, clock):
    (shop.output / "state.sqlite").unlink()
    assert ["had been deleted" in command(shop, "check").out for _ in range(2)] == [True, True]
    assert run_report(Project.open(shop.config.file), "daily").status == "done"
    assert "the state was lost" in notices(slack) and command(shop, "check").code == 0


@pytest.mark.parametrize("lock", ["begin immediate", "begin exclusive"])
def test_health_answers_while_the_state_is_locked(shop, lock):
    with closing(sqlite3.connect(shop.output / "state.sqlite", isolation_level=None)) as other:
        other.execute(lock)
        status, _, body = health_reply(shop)
    assert status == 503 and "locked, or does not answer" in body


def test_the_service_outlasts_a_full_disk_a_deleted_state_and_a_jump_of_its_clock(tmp_path, slack):
    port = free_port()
    project = open_shop(tmp_path, slack.config + OWNER, f"health_port = {port}", poll=0.3, daily=DAILY)

    def health():
        try:
            return urlopen(f"http://127.0.0.1:{port}/health").status, []
        except HTTPError as error:
            return error.code, json.load(error)["problems"]

    set_calendar(tmp_path, morning_after(DAY, hour=1))
    set_clock(tmp_path, timedelta(0))
    with Replica(tmp_path) as replica:
        eventually(lambda: is_watched(project, "daily"))
        with replica.full_disk():
            eventually(lambda: "the state cannot be used" in notices(slack))
            assert health() == (503, ["The state database cannot be read or written."])
        (project.output / "state.sqlite").unlink()
        eventually(lambda: "the state was lost" in notices(slack))
        eventually(lambda: is_watched(project, "daily"))
        set_clock(tmp_path, timedelta(days=60))
        eventually(lambda: is_watched(project, "daily") > morning_after(day(50)))
        set_clock(tmp_path, timedelta(0))
        set_calendar(tmp_path, morning_after(DAY))
        eventually(lambda: any("Mar 10" in text for text in digests(slack)))
        eventually(lambda: health() == (200, []))


def test_a_report_is_sent_although_its_files_cannot_be_written(shop, slack, clock):
    (shop.output / "reports").write_text("in the way")
    poll(shop, clock, morning_after(DAY))
    assert len(digests(slack)) == 1 and "The files cannot be written" in notices(slack)


# The warehouse


def test_a_warehouse_that_is_away_for_hours_delays_the_report_and_does_not_lose_it(shop, slack, clock, tmp_path):
    (tmp_path / "orders.csv").rename(tmp_path / "away.csv")
    for minutes in (0, 1, 2, 3, 4, 60, 120, 121):
        poll(shop, clock, morning_after(DAY) + timedelta(minutes=minutes))
    assert notices(slack).count("keeps trying") == 1 and health_reply(shop)[0] == 503
    (tmp_path / "away.csv").rename(tmp_path / "orders.csv")
    poll(shop, clock, morning_after(DAY) + timedelta(minutes=122))
    assert not slack.posts(), "the pause has grown with the run's age"
    for minutes in (130, 140):
        poll(shop, clock, morning_after(DAY) + timedelta(minutes=minutes))
    assert len(digests(slack)) == 1 and health_reply(shop)[0] == 200
    assert json.loads(next(shop.folder("reports").glob("*.json")).read_text())["sent_late"]


# Fonts and TLS


def test_a_run_names_the_characters_that_it_cannot_draw(tmp_path, slack, clock, cheap_pdf, monkeypatch):
    fonts = subprocess.check_output(["fc-match", "--format", "%{file}", "DejaVu Sans"], text=True)
    (tmp_path / "fonts.conf").write_text(
        f"<fontconfig><dir>{Path(fonts).parent}</dir><cachedir>{tmp_path}</cachedir></fontconfig>"
    )
    project = open_shop(tmp_path, slack.config + OWNER, daily=DAILY + 'title = "注文"')
    assert not run_report(project, "daily", send=False).problems
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    (problem,) = run_report(project, "daily").problems
    assert "No installed font has 文 注," in problem and "fonts-noto-cjk" in notices(slack) and digests(slack)


def test_with_the_units_home_postgresql_is_reached_over_tls(tmp_path):
    """The unit's folders are stood in for by ones beside the server's, which an unprivileged account can reach."""
    lines = (ROOT / "deploy" / "daybreak.service").read_text().splitlines()
    settings = [line.partition("=")[::2] for line in lines]
    (home,) = (value.removeprefix("HOME=") for key, value in settings if value.startswith("HOME="))
    assert home == f"/var/lib/{dict(settings)['StateDirectory']}"
    with postgres() as url:
        data = Path(execute(url, "show data_directory")[0][0])
        trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(data / "server.pem")
        (data / "server.pem").chmod(0o600)
        shutil.chown(data / "server.pem", data.owner())
        files = (f"alter system set ssl_{kind}_file = 'server.pem'" for kind in ("cert", "key"))
        execute(url, *files, "alter system set ssl = on", "select pg_reload_conf()")
        eventually(lambda: execute(url, "show ssl") == [("on",)])
        (data.parent / "protected").mkdir(mode=0)
        (data.parent / "state").mkdir()
        script = (
            "import os, pwd, sys, psycopg\n"
            "if os.geteuid() == 0: os.seteuid(pwd.getpwnam('nobody').pw_uid)\n"
            "print(psycopg.connect(sys.argv[1]).pgconn.ssl_in_use)"
        )

        def uses_tls(folder):
            environment = os.environ | {"HOME": str(data.parent / folder)}
            return subprocess.check_output([sys.executable, "-c", script, url], env=environment, text=True).strip()

        assert (uses_tls("protected/daybreak"), uses_tls("state")) == ("False", "True")
