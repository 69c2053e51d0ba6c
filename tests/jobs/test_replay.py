"""A replay says what live runs say, and leaves nothing behind."""

import re
from datetime import timedelta
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
import time_machine
from typer.testing import CliRunner

from daybreak.cli.app import app
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.panel import Panel
from daybreak.forecast import engine
from daybreak.jobs.replay import replay
from daybreak.project import Project
from tests.support.live_runs import live_news
from tests.support.shops import DAY, morning_after, open_shop, write_orders
from tests.support.slack import CHANNEL, FakeSlack

FIRST, OUTAGE = DAY - timedelta(days=5), DAY - timedelta(days=5)


@pytest.fixture(autouse=True)
def after_an_outage(tmp_path):
    write_orders(tmp_path, outages=[OUTAGE])
    with time_machine.travel(morning_after(DAY, hour=12)):
        yield


def test_it_matches_live_runs_and_the_index_links_to_their_files(tmp_path):
    project = open_shop(tmp_path, daily="")
    mornings = list(replay(project.config, "daily", FIRST, DAY))
    assert [alert.key[0] for morning in mornings for alert in morning.alerts] == ["opened", "recovered"]
    assert not project.settings.output.exists()
    said = [([alert.text for alert in morning.alerts], morning.digest) for morning in mornings]
    assert live_news(project.config.file, "daily", mornings) == said

    folder = Project.open(project.config.file).output / "reports"
    links = re.findall(r'href="\./([^"]+)"', (folder / "index.html").read_text())
    assert links == sorted((path.name for path in folder.glob("daily-*")), reverse=True) and len(links) == 6


def test_the_command_sends_nothing_and_shows_what_another_config_changes(tmp_path):
    with FakeSlack() as slack:
        config = open_shop(tmp_path, slack.config, daily=f'slack = ["{CHANNEL}"]').config.file
        other, page = tmp_path / "other.toml", tmp_path / "replay.html"
        other.write_text(config.read_text().replace('by = ["country"]', 'by = ["country"]\nalerts = false'))
        days = ["--from", str(FIRST), "--to", str(FIRST + timedelta(days=1))]
        options = ["--config", str(config), "--against", str(other), "--out", str(page)]
        result = CliRunner().invoke(app, ["replay", "daily", *days, *options], catch_exceptions=False)
    assert not slack.calls and "Runs: 2. Alerts: 1." in result.stdout
    assert "2026-03-06 08:00  incident becomes" in result.stdout and "2026-03-06 08:00  - " in result.stdout
    assert "No longer sent" in page.read_text()


@pytest.mark.parametrize(("first", "last", "fix"), [(1, 0, "Swap"), (0, 5, "not come yet"), (-900, 0, "731 days")])
def test_wrong_days_are_named(tmp_path, first, last, fix):
    with pytest.raises(InputError, match=fix):
        next(replay(open_shop(tmp_path, daily="").config, "daily", DAY + timedelta(first), DAY + timedelta(last)))


def test_a_pass_cut_from_a_longer_one_is_the_same_unless_a_value_differs():
    dates, calendar = pd.date_range("2023-01-01", periods=900), Calendar(country="US")
    values = np.random.default_rng(0).poisson(200 + 40 * np.sin(np.arange(900) / 58) + 50 * (dates.day_of_week > 4))
    whole = Panel(dates, values[None].astype(float))
    longer = engine.replay(whole, calendar, leads=7)
    for days in (20, 360, 725):
        panel = whole.before(dates[days])
        cut, fresh = longer.cut_to(panel, calendar, longer.mask[:, :days], 7), engine.replay(panel, calendar, leads=7)
        for name in ("past.arrays", "errors", "scales", "special", "unlearnt", "recurring", "paths"):
            np.testing.assert_array_equal(attrgetter(name)(cut), attrgetter(name)(fresh), err_msg=name)
    assert not longer.cut_to(panel.of(panel.values + 1), calendar, longer.mask[:, :days], 7)
