"""Slack answers about event metrics, formulas, funnels and longer retention as about any other metric."""

from datetime import date

import time_machine

from daybreak.jobs.run import run_report
from daybreak.service.slack.commands import answer
from daybreak.service.slack.request import Request
from tests.support.events import shop_log
from tests.support.projects import write_project
from tests.support.shops import morning_after
from tests.support.slack import FakeSlack
from tests.support.slack_limits import words

CHANNEL = "C0000000001"
SHOP = """
[activity]
file = "events.parquet"
event = "event"
retention = ["w1", "m1"]
[metrics]
buyers = {event = "buy", distinct = "user_id"}
conversion = {formula = "buyers / dau", unit = "percent"}
[funnels.checkout]
steps = ["view", "cart", "buy"]
"""


def test_they_are_answered_from_what_a_report_read(tmp_path):
    shop_log(users=200).to_parquet(tmp_path / "events.parquet")
    with time_machine.travel(morning_after(date(2024, 5, 8))), FakeSlack() as slack:
        reports = {"daily": f'slack = ["{CHANNEL}"]', "files": 'metrics = ["conversion"]'}
        project = write_project(tmp_path, SHOP + slack.config, **reports)
        run_report(project, "files")

        def ask(text):
            message = answer(project, Request("U0000000001", "ann", CHANNEL, text, None)).message
            assert message.chart, text
            return words(message.model_dump() | {"blocks": message.blocks_with_chart("F0000000001")})

        retention = ask("retention")
        assert "\nWeek-1 retention: " in retention and "Month-1 retention: " in retention
        assert "Conversion" in ask("forecast conversion")
        assert "Checkout: cart to buy" in ask("forecast checkout_buy")
        assert "Week-1 retention" in ask("forecast retention_w1")
