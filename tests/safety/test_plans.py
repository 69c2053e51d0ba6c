"""A plan file that cannot be read is the analyst's to see, and holds back no other target."""

import pytest

from daybreak.analyses.explain import explain
from daybreak.core.errors import InputError
from daybreak.jobs.run import run_report
from daybreak.service.slack.commands import answer
from daybreak.service.slack.request import Request
from tests.support.shops import METRIC, open_shop
from tests.support.slack import CHANNEL, OTHER_CHANNEL
from tests.support.slack_limits import words

TARGETS = """
[[targets]]
metric = "costs"
every = "month"
file = "plan.csv"
[[targets]]
metric = "orders"
every = "month"
value = 300000
"""


def test_slack_never_quotes_a_plan_and_answers_for_the_other_targets(tmp_path, slack, clock, cheap_pdf):
    (tmp_path / "plan.csv").write_text("date,costs\n2026-02-01,5\n2026-03-01,after layoffs\n")
    config = METRIC.replace("metrics.orders", "metrics.costs") + TARGETS + slack.config
    sales = f'slack = ["{OTHER_CHANNEL}"]\nmetrics = ["orders"]'
    project = open_shop(tmp_path, config, daily=f'slack = ["{CHANNEL}"]', sales=sales)
    run_report(project, "daily")

    def ask(text, channel):
        return words(answer(project, Request("U0000000001", "ann", channel, text)).message.model_dump())

    targets, own = ask("targets", CHANNEL), ask("why costs against target", CHANNEL)
    other = ask("why orders against target", OTHER_CHANNEL)
    assert "layoffs" not in targets + own + other
    assert "🎯 Orders" in targets and "The plan for Costs could not be read" in targets
    assert "could not be read" in own and "plan" not in other
    assert "plan" not in ask("targets for orders", CHANNEL)
    with pytest.raises(InputError, match="after layoffs"):
        explain("costs", against="target", config=project.config.file)
