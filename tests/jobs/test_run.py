import os
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import time_machine

from daybreak.alerting.feedback import list_incidents
from daybreak.core.errors import InputError
from daybreak.jobs.pruning import prune
from daybreak.jobs.resend import resend
from daybreak.jobs.run import run_report
from daybreak.jobs.status import status
from daybreak.reporting import build
from daybreak.state.leases import hold
from tests.support.projects import daybreak
from tests.support.shops import DAY, morning_after, open_shop, write_orders
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import buttons, words

pytestmark = pytest.mark.usefixtures("clock")
TO_CHANNEL, OWNER = f'slack = ["{CHANNEL}"]\n', f'[owner]\nslack = ["{OTHER_CHANNEL}"]\n'


@pytest.fixture
def shop(tmp_path, slack, cheap_pdf):
    alerts = f"{TO_CHANNEL}alerts_only = true"
    return open_shop(tmp_path, slack.config + OWNER, daily=TO_CHANNEL, alerts=alerts, local="")


def next_day(clock, project, days, outages):
    clock.move_to(morning_after(DAY + timedelta(days=days)))
    write_orders(project.config.file.parent, DAY + timedelta(days=days), [DAY + timedelta(days=n) for n in outages])


def test_a_report_reaches_every_recipient_once_until_it_is_forced(tmp_path, slack, smtp):
    report = f'{TO_CHANNEL}webhooks = ["{slack.webhook_url}"]\nemail = ["lead@example.com"]'
    project = open_shop(tmp_path, slack.config + smtp.config, daily=report)
    result = run_report(project, "daily")
    assert (result.status, result.problems) == ("done", ())
    assert [path.name for path in result.files] == [f"daily-{DAY}.{suffix}" for suffix in ("html", "pdf", "json")]
    (digest,), (pdf,), (hooked,), (mail,) = slack.posts(), slack.files, slack.webhook_posts, smtp.messages
    figure = f"{result.brief.readings[0].actual:,.0f}"
    assert all(figure in text for text in (words(digest), words(hooked), mail.get_body(["plain"]).get_content()))
    assert "image" in [block["type"] for block in digest["blocks"]] and pdf["thread_ts"] == digest["ts"]
    assert pdf["data"] == next(mail.iter_attachments()).get_content() == result.files[1].read_bytes()

    assert run_report(project, "daily").status == "repeat"
    assert (len(slack.messages), len(smtp.messages)) == (1, 1)
    assert run_report(project, "daily", force=True).status == "done"
    assert len(slack.posts()) == len({mail["Message-ID"] for mail in smtp.messages}) == 2


def test_a_forced_run_replaces_what_had_failed(shop, slack):
    slack.members.remove(CHANNEL)
    assert run_report(shop, "daily").problems
    slack.members.add(CHANNEL)
    assert not run_report(shop, "daily", force=True).problems
    assert resend(shop, None).messages == 0 and len(slack.posts()) == 1


def test_a_preview_claims_and_changes_nothing(shop, slack, tmp_path):
    write_orders(tmp_path, outages=[DAY])
    result = run_report(shop, "daily", send=False, out=tmp_path / "out")
    assert result.brief.stories and result.files[0].parent == tmp_path / "out"
    assert not (slack.calls or status(shop).runs or list_incidents(shop))


def test_a_backdated_run_is_sent_once_and_changes_no_incident(shop, slack, tmp_path):
    outage = DAY - timedelta(days=5)
    write_orders(tmp_path, outages=[outage])
    assert [run_report(shop, "daily", as_of=outage).status for _ in range(2)] == ["done", "repeat"]
    assert "needs attention" in words(slack.messages[0]) and len(slack.messages) == 1
    assert not list_incidents(shop, since=datetime.min)


def test_a_day_that_is_not_over_is_refused(shop):
    with pytest.raises(InputError, match="not over yet"):
        run_report(shop, "daily", as_of=DAY + timedelta(days=1))


def test_a_report_without_recipients_writes_its_files_every_time(shop, slack):
    assert [len(run_report(shop, "local").files) for _ in range(2)] == [3, 3]
    assert not slack.calls


def test_an_incident_is_announced_once_to_a_channel_and_followed_up_in_that_thread(shop, slack, clock):
    assert run_report(shop, "alerts").status == "quiet"
    next_day(clock, shop, 1, outages=[1])
    assert [run_report(shop, name).status for name in ("alerts", "daily")] == ["done", "done"]
    alert, digest = slack.posts()
    assert "US" in words(alert) and buttons(alert) and not slack.replies(digest)

    for days in range(2, 5):
        next_day(clock, shop, days, outages=[1])
        run_report(shop, "daily")
        assert run_report(shop, "alerts").status == "quiet"
    (recovery,) = slack.replies(alert)
    assert "Recovered" in words(recovery)
    assert len(slack.messages) == 6


def test_a_digest_that_announces_an_incident_is_its_thread(shop, slack, clock):
    next_day(clock, shop, 0, outages=[0])
    run_report(shop, "daily")
    assert run_report(shop, "alerts").status == "quiet"
    next_day(clock, shop, 4, outages=[0])
    run_report(shop, "alerts")
    (digest,) = slack.posts()
    assert ["Recovered" in words(reply) for reply in slack.replies(digest)] == [True]


def test_alerts_by_mail_and_webhook_come_only_with_news(tmp_path, slack, smtp, clock, cheap_pdf):
    report = f'alerts_only = true\nwebhooks = ["{slack.webhook_url}"]\nemail = ["lead@example.com"]'
    project, counts = open_shop(tmp_path, smtp.config, alerts=report), []
    for days in range(3):
        next_day(clock, project, days, outages=[1, 2])
        run_report(project, "alerts")
        counts.append((len(slack.webhook_posts), len(smtp.messages)))
    assert counts == [(0, 0), (1, 1), (1, 1)]
    assert not buttons(slack.webhook_posts[0])


def test_an_hourly_report_is_silent_until_an_hour_goes_wrong(tmp_path, slack, clock, cheap_pdf):
    hours = pd.date_range(end=morning_after(DAY, hour=9).replace(tzinfo=None), periods=24 * 35, freq="h")
    rides = np.random.default_rng(1).normal(1000 + 300 * np.sin(hours.hour / 24 * 2 * np.pi), 10).round()
    pd.DataFrame({"date": hours, "value": [*rides[:-1], 200]}).to_csv(tmp_path / "rides.csv", index=False)
    config = f'[metrics.rides]\nfile = "rides.csv"\ngrain = "hour"\n{slack.config}'
    project, results = open_shop(tmp_path, config, hourly=f'{TO_CHANNEL}period = "hour"\nalerts_only = true'), []
    for hour in (8, 9, 9, 10):
        clock.move_to(morning_after(DAY, hour, minute=5))
        results.append(run_report(project, "hourly"))
    assert [result.status for result in results] == ["quiet", "quiet", "repeat", "done"]
    assert results[-1].period.key == "2026-03-11T09"
    assert ["200" in words(message) for message in slack.messages] == [True]


def test_a_weekly_report_covers_the_last_complete_week_on_any_day_of_the_next(tmp_path, slack, clock, cheap_pdf):
    project = open_shop(tmp_path, slack.config, weekly=f'{TO_CHANNEL}period = "week"')
    assert run_report(project, "weekly").period.key == "2026-03-02"
    next_day(clock, project, 2, outages=[])
    assert run_report(project, "weekly").status == "repeat" and len(slack.posts()) == 1


def test_a_report_waits_for_late_data_and_goes_out_when_it_comes(shop, slack, tmp_path):
    write_orders(tmp_path, last=DAY - timedelta(days=1))
    assert run_report(shop, "daily", wait=False).status == "waiting" and not slack.messages
    write_orders(tmp_path)
    assert not run_report(shop, "daily", wait=False).brief.late and len(slack.messages) == 1


def test_at_the_deadline_even_an_alerts_only_report_says_each_day_that_data_is_late(shop, slack, tmp_path, clock):
    write_orders(tmp_path, last=DAY - timedelta(days=1))
    assert run_report(shop, "alerts", wait=False).status == "waiting"
    clock.shift(timedelta(minutes=61))
    assert run_report(shop, "alerts", wait=False).status == "done"
    clock.shift(timedelta(days=1))
    assert run_report(shop, "alerts", patient=False).status == "done"
    assert ["2 days running" in words(m) for m in slack.messages if "Data is late" in words(m)] == [False, True]


def test_a_failing_run_is_retried_then_the_owner_is_told_and_resend_redoes_it(shop, slack, tmp_path):
    (tmp_path / "orders.csv").unlink()
    assert run_report(shop, "daily").status == "failed"
    ((run, _),) = status(shop).runs.items()
    (notice,) = slack.messages
    assert run.attempts == 5 and notice["channel"] == OTHER_CHANNEL and "orders.csv" in words(notice)
    write_orders(tmp_path)
    assert resend(shop, None).runs == len(slack.posts()) == 1


def test_a_failing_metric_holds_back_no_other_and_is_named(tmp_path, slack, cheap_pdf):
    broken = '[metrics.refunds]\nsql = "select date, value from nowhere"\n'
    result = run_report(open_shop(tmp_path, broken + slack.config + OWNER, daily=TO_CHANNEL), "daily")
    assert result.status == "done" and "refunds" in result.problems[0]
    assert "Refunds could not be read" in words(slack.posts()[0]) and "Orders" in words(slack.posts()[0])
    assert "nowhere" in words(slack.posts(OTHER_CHANNEL)[0])


def test_a_segments_report_does_not_quote_a_failure_that_may_name_other_segments(tmp_path, slack, cheap_pdf):
    sql = "select current_date as date, 'US' as country, cast('Ruritania' as int) as value"
    config = f'[metrics.refunds]\nsql = "{sql}"\nby = ["country"]\n{slack.config}{OWNER}'
    run_report(open_shop(tmp_path, config, daily=TO_CHANNEL + 'segment = { country = "DE" }'), "daily")
    (digest,), (notice,) = slack.posts(), slack.posts(OTHER_CHANNEL)
    assert "Ruritania" in words(notice)
    assert "Refunds could not be read" in words(digest) and "Ruritania" not in words(digest)


def test_a_pdf_that_cannot_be_made_lets_the_text_through(shop, slack, monkeypatch):
    def no_pango(*_):
        raise OSError("cannot load library 'pango'")

    monkeypatch.setattr(build, "report_pdf", no_pango)
    assert "pango" in run_report(shop, "daily").problems[0]
    assert len(slack.posts()) == 1 and not slack.files


def test_a_run_stands_back_while_another_process_has_the_lease(shop, slack):
    with hold(shop.state, "reports", 600):
        assert run_report(shop, "daily", wait=False).status == "busy"
    assert not slack.messages


def test_pruning_removes_only_old_records_and_our_own_old_files(shop, clock):
    old = run_report(shop, "daily").files
    (notes := old[0].with_name("notes.pdf")).write_text("mine")
    for path in (*old, notes):
        os.utime(path, (time.time(), time.time()))
    next_day(clock, shop, 95, outages=[])
    run_report(shop, "local")
    prune(shop)
    assert [path for path in (*old, notes) if path.exists()] == [notes]
    assert list(status(shop).runs.values()) == [[], []], "the latest period is remembered, and its messages are not"


def test_the_commands_run_report_and_resend(tmp_path, slack, clock):
    clock.move_to(datetime.fromtimestamp(time_machine.escape_hatch.time.time(), UTC))  # the worker has the real clock
    project = open_shop(tmp_path, slack.config, daily=f'{TO_CHANNEL}schedule = "0 8 * * 7"')
    config = ("--config", project.config.file)
    slack.members.remove(CHANNEL)
    failed = daybreak("run", "daily", "--as-of", DAY, *config)
    assert failed.code == 1 and "Orders" in failed.out and "Invite the bot" in failed.err
    assert failed.err.count("Invite the bot") == 2, "once for the digest and once for its PDF"
    shown = daybreak("status", *config).out
    assert "Delivered 0 of 2" in shown and "Invite the bot" in shown and "daily: Sun" in shown
    slack.members.add(CHANNEL)
    assert "Messages delivered: 2" in daybreak("resend", *config).out
    again = daybreak("run", "daily", "--as-of", DAY, *config)
    assert again.code == 0 and "--force" in again.err and len(slack.posts()) == 1
    assert daybreak("run", "dayly", *config).code == 2


def test_a_log_that_fails_is_one_problem_however_many_metrics_it_has(tmp_path, cheap_pdf):
    project = open_shop(tmp_path, '[activity]\nfile = "gone.parquet"\n', daily='period = "day"')
    (problem,) = run_report(project, "daily", send=False).problems
    assert problem.startswith("dau, new_users, ") and problem.count("gone.parquet") == 1


def test_an_unwritable_folder_is_bad_usage_and_no_failed_run(tmp_path, slack):
    project = open_shop(tmp_path, slack.config + OWNER, daily=TO_CHANNEL)
    with pytest.raises(InputError, match=r"--out .*orders\.csv"):
        run_report(project, "daily", out=tmp_path / "orders.csv")
    assert slack.messages == []
