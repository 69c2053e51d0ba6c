"""A period that is run for a second time loses nothing and repeats nothing, unless it is forced."""

import os
from datetime import timedelta

import pandas as pd
import pytest

from daybreak.dataset.snapshot import stored_snapshot
from daybreak.jobs.pruning import prune
from daybreak.jobs.resend import resend
from daybreak.jobs.run import run_report
from daybreak.jobs.status import status
from daybreak.state.announcements import announced_to
from daybreak.state.outbox import messages_of
from tests.support.shops import DAY, morning_after, open_shop, write_orders
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import buttons, words

pytestmark = pytest.mark.usefixtures("clock", "cheap_pdf")
TO_CHANNEL = f'slack = ["{CHANNEL}"]\n'


@pytest.fixture
def shop(tmp_path, slack):
    return open_shop(tmp_path, slack.config, daily=TO_CHANNEL)


def test_a_period_is_not_sent_again_after_pruning(shop, slack, clock):
    earlier = DAY - timedelta(days=1)
    for day in (earlier, DAY):
        run_report(shop, "daily", as_of=day)
    clock.shift(timedelta(days=95))
    prune(shop)
    assert run_report(shop, "daily", as_of=earlier).status == "repeat" and len(slack.posts()) == 2


@pytest.mark.parametrize("is_delivered", [True, False])
def test_a_forced_run_has_the_same_news_and_its_thread_hears_it_once(shop, slack, tmp_path, clock, is_delivered):
    write_orders(tmp_path, outages=[DAY])
    run_report(shop, "daily")
    clock.shift(timedelta(days=4))
    write_orders(tmp_path, DAY + timedelta(days=4), outages=[DAY])
    if not is_delivered:
        slack.members.remove(CHANNEL)
    news = run_report(shop, "daily").brief.changes
    slack.members.add(CHANNEL)
    assert run_report(shop, "daily", force=True).brief.changes == news
    assert ["Recovered" in words(reply) for reply in slack.replies(slack.posts()[0])] == [True]


def test_a_forced_run_replaces_what_is_still_queued(shop, slack, clock):
    slack.retry_after = 600
    slack.fail("chat.postMessage", "429")
    assert run_report(shop, "daily", patient=False).problems
    clock.shift(timedelta(minutes=11))
    assert not run_report(shop, "daily", force=True).problems
    assert len(slack.posts()) == 1


def test_a_forced_run_that_fails_does_not_make_the_next_run_repeat(shop, slack, tmp_path):
    run_report(shop, "daily")
    (tmp_path / "orders.csv").unlink()
    assert run_report(shop, "daily", force=True, patient=False).status == "failed"
    write_orders(tmp_path)
    assert run_report(shop, "daily").status == "repeat" and len(slack.posts()) == 1


def test_resend_reaches_a_corrected_recipient_and_nobody_else(tmp_path, slack, clock):
    mistyped = open_shop(tmp_path, slack.config, daily=f'slack = ["{CHANNEL}", "C0MISTYPED1"]')
    assert run_report(mistyped, "daily").problems
    clock.shift(timedelta(hours=1))
    corrected = open_shop(tmp_path, slack.config, daily=f'slack = ["{CHANNEL}", "{OTHER_CHANNEL}"]')
    assert [(resent.runs, resent.problems) for resent in (resend(corrected, None) for _ in "12")] == [(1, ()), (0, ())]
    assert len(slack.posts()) == len(slack.posts(OTHER_CHANNEL)) == 1 and not status(corrected).unsent


def test_news_found_while_reaching_a_new_recipient_reaches_the_others_too(tmp_path, slack):
    run_report(open_shop(tmp_path, slack.config, daily=f'slack = ["{CHANNEL}", "C0MISTYPED1"]'), "daily")
    write_orders(tmp_path, outages=[DAY])
    resend(open_shop(tmp_path, slack.config, daily=f'slack = ["{CHANNEL}", "{OTHER_CHANNEL}"]'), None)
    _, *news = (message for message in slack.messages if message["channel"] == CHANNEL)
    assert sum(bool(buttons(message)) for message in news) == 1


def test_a_backdated_run_does_not_hide_a_failed_one_from_resend(shop, slack, tmp_path):
    (tmp_path / "orders.csv").unlink()
    run_report(shop, "daily", patient=False)
    write_orders(tmp_path)
    run_report(shop, "daily", as_of=DAY - timedelta(days=5))
    assert resend(shop, None).runs == 1 and len(slack.posts()) == 2


def test_a_report_that_becomes_weekly_is_not_taken_for_its_first_day(shop, slack, tmp_path):
    monday = DAY - timedelta(days=8)
    run_report(shop, "daily", as_of=monday)
    result = run_report(open_shop(tmp_path, slack.config, daily=f'{TO_CHANNEL}period = "week"'), "daily")
    assert (result.period.first_day, result.status, len(slack.posts())) == (monday, "done", 2)
    assert slack.files[-1]["name"] == f"daily-{monday}.pdf"


@pytest.mark.parametrize("options", [{"send": False}, {"as_of": DAY - timedelta(days=1), "patient": False}])
def test_an_outage_during_a_preview_or_backdated_run_leaves_the_stored_data(tmp_path, slack, options):
    (tmp_path / "refunds.csv").write_text(f"date,value\n{DAY - timedelta(days=3)},4\n{DAY - timedelta(days=2)},5\n")
    shop = open_shop(tmp_path, f'[metrics.refunds]\nfile = "refunds.csv"\n{slack.config}', daily=TO_CHANNEL)
    run_report(shop, "daily", as_of=DAY - timedelta(days=2))
    (tmp_path / "refunds.csv").unlink()

    assert "refunds.csv" in run_report(shop, "daily", **options).problems[0]
    assert stored_snapshot(shop).metrics["refunds"].total.values.tolist() == [[4, 5]]


def test_a_preview_leaves_the_files_of_a_sent_report(shop, tmp_path, clock):
    assert run_report(shop, "daily", send=False).files[0].name == f"daily-{DAY}.html"
    sent = {path: path.read_bytes() for path in run_report(shop, "daily").files}
    write_orders(tmp_path, outages=[DAY])

    preview = run_report(shop, "daily", send=False)

    assert preview.brief.stories and preview.files[0].name == f"daily-{DAY}.preview.html"
    assert {path: path.read_bytes() for path in sent} == sent
    assert run_report(shop, "daily", send=False, out=tmp_path / "out").files[0].name == f"daily-{DAY}.html"
    os.utime(preview.files[0], (0, (morning_after(DAY) - timedelta(days=95)).timestamp()))
    prune(shop)
    assert not preview.files[0].exists()


def test_resend_redoes_the_hour_that_failed(tmp_path, slack, clock):
    config = f'[metrics.rides]\nfile = "rides.csv"\ngrain = "hour"\n{slack.config}'
    project = open_shop(tmp_path, config, hourly=f'{TO_CHANNEL}period = "hour"\nmetrics = ["rides"]')
    failed = run_report(project, "hourly", patient=False)
    hours = pd.date_range(end="2026-03-11 10:00", periods=24 * 20, freq="h")
    pd.DataFrame({"date": hours, "value": 700 + hours.hour}).to_csv(tmp_path / "rides.csv", index=False)
    clock.shift(timedelta(hours=3))

    assert (failed.status, resend(project, None).runs) == ("failed", 1)
    assert [(run.period, run.status) for run in status(project).runs] == [("2026-03-11T07", "done")]
    assert ["707" in words(post) for post in slack.posts()] == [True]


def test_a_recipient_added_during_an_incident_hears_of_it_once(tmp_path, slack, smtp, clock):
    both = f'slack = ["{CHANNEL}", "{OTHER_CHANNEL}"]\nemail = ["lead@example.com"]\n'
    outages, counts = [DAY + timedelta(days=n) for n in range(5)], []
    for day, recipients in zip(outages, [TO_CHANNEL, both, both, both, both], strict=True):
        clock.move_to(morning_after(day))
        write_orders(tmp_path, day, outages)
        alerts = f"{recipients}alerts_only = true"
        run_report(open_shop(tmp_path, slack.config + smtp.config, alerts=alerts), "alerts")
        counts.append((len(slack.posts()), len(slack.posts(OTHER_CHANNEL)), len(smtp.messages)))

    assert counts == [(1, 0, 0), *[(1, 1, 1)] * 4]
    assert "US" in words(slack.posts(OTHER_CHANNEL)[0]) and buttons(slack.posts(OTHER_CHANNEL)[0])


def test_an_incident_that_outlasts_its_message_is_not_announced_again(tmp_path, slack, clock, monkeypatch):
    monkeypatch.setattr(
        "daybreak.jobs.pruning._DATA_LAG", timedelta(days=95)
    )  # or data that stands still prunes nothing
    write_orders(tmp_path, outages=[DAY])
    shop = open_shop(tmp_path, slack.config, alerts=f"{TO_CHANNEL}alerts_only = true")
    run_report(shop, "alerts")
    clock.shift(timedelta(days=95))
    prune(shop)

    run_report(shop, "alerts", patient=False)

    _, late = slack.posts()
    assert "Data is late" in words(late)
    with shop.state.connect() as connection:
        openings = [told for told in announced_to(connection, [CHANNEL]) if told.incident]
        current = {message.key for message in messages_of(connection, "alerts", str(DAY + timedelta(days=95)))}
    assert openings and not {told.carrier for told in openings} & current
