"""Real runs on past mornings, to hold a replay against."""

from datetime import UTC
from unittest.mock import patch
from zoneinfo import ZoneInfo

import time_machine

from daybreak.jobs.run import run_report
from daybreak.project import Project
from daybreak.render.templating import Words
from daybreak.state.announcements import announced_to
from tests.support.slack import FakeSlack


def live_news(config, report, mornings):
    """For each morning, the changes that a webhook was told of, and the digest. No page or PDF is drawn."""
    found, file = [], config.parent / "reports" / f"{report}.toml"
    with FakeSlack() as slack, patch.multiple("daybreak.reporting.build", report_pdf=nothing, report_html=nothing):
        file.write_text(f'webhooks = ["{slack.webhook_url}"]\n{file.read_text()}')
        project = Project.open(config)
        for morning in mornings:
            moment = morning.at.replace(tzinfo=ZoneInfo(project.settings.timezone)).astimezone(UTC)
            with time_machine.travel(moment):
                result = run_report(project, report, patient=False)
            with project.state.connect() as connection:
                told = {each.subject for each in announced_to(connection, project.config.report(report).names)}
            say = Words(project.settings.style, result.brief.metrics)
            found.append(([say.change(c) for c in result.brief.changes if f"change {c.id}" in told], result.text))
    return found


def nothing(*_):
    return ""
