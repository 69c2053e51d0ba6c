"""A period that is run for a second time loses nothing and repeats nothing, unless it is forced."""

from datetime import timedelta

import pytest
import time_machine

from daybreak.pipeline import build
from daybreak.pipeline.pruning import prune
from daybreak.pipeline.resend import resend
from daybreak.pipeline.run import run_report
from daybreak.pipeline.status import status
from tests.support.shops import DAY, morning_after, open_shop, write_orders
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import buttons, words

TO_CHANNEL = f'slack = ["{CHANNEL}"]\n'


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(build, "report_pdf", lambda *_: b"%PDF")
    with time_machine.travel(morning_after(DAY)) as traveller:
        yield traveller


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
