"""Replays a log hour by hour through an hourly report, with a fault planted, and then untouched.

Without a file it is the demo's simulated shop, where 88% of payments fail on Android in the US. With --ga4, a Parquet
copy of Google's GA4 sample for its merchandise store, product views stop on mobile. Each fault is planted in a fresh
project, which runs at ten past each hour. Slack is the fake from the tests.
"""

import argparse
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import time_machine

sys.path.insert(0, str(Path(__file__).parents[1]))

from daybreak.alerting.ledger import preview
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from daybreak.demo.project import write_demo
from daybreak.demo.simulate import TIMEZONE
from daybreak.jobs.run import run_report
from daybreak.project import Project
from tests.support.slack import CHANNEL, FakeSlack
from tests.support.slack_limits import words

GA4 = """
country = "US"
[activity]
file = "{file}"
event = "event"
by = ["device", "channel"]
[metrics]
views = {{event = "view_item"}}
purchases = {{event = "purchase"}}
revenue = {{event = "purchase", value = "revenue", unit = "currency"}}
order_value = {{formula = "revenue / purchases"}}
[funnels.checkout]
steps = ["view_item", "add_to_cart", "begin_checkout", "purchase"]
"""
GA4_FAULT = "event = 'view_item' and device = 'mobile'"
DEMO_FAULT = "event in ('payment', 'purchase') and platform = 'Android' and country = 'US' and hash(user_id) % 100 < 88"


def replay(folder, config, first, hours):
    """Each message after the first run, with the hours since `first`, and whether it is a reply."""
    shutil.rmtree(folder / "output", ignore_errors=True)
    shutil.rmtree(folder / ".daybreak", ignore_errors=True)
    shutil.rmtree(folder / "reports", ignore_errors=True)
    (folder / "reports").mkdir()
    (folder / "reports" / "hourly.toml").write_text(f'period = "hour"\nalerts_only = true\nslack = ["{CHANNEL}"]')
    with FakeSlack() as slack:
        (folder / "config.toml").write_text(config + slack.config)
        project = Project.open(folder / "config.toml")
        for hour in range(hours + 1):
            told = len(slack.messages)
            with time_machine.travel(first.astimezone(UTC) + timedelta(hours=hour, minutes=10)):
                result = run_report(project, "hourly", wait=False)
            if result.problems:
                sys.exit("\n".join(result.problems))
            for message in slack.messages[told:] if hour else ():
                yield hour, message not in slack.posts(), " ".join(words(message).split("\n")[:1])


def untouched(folder, config, end, days):
    """The stories of the last days, from one pass of the same detector over the hours that a run at `end` reads."""
    (folder / "config.toml").write_text(config)
    (folder / "reports" / "hourly.toml").write_text('period = "hour"')
    shutil.rmtree(Project.open(folder / "config.toml").settings.output, ignore_errors=True)
    project = Project.open(folder / "config.toml").for_period("hour")
    names, local = project.settings.metrics_of(project.config.report("hourly")), project.local(end)
    with time_machine.travel(end.astimezone(UTC) + timedelta(minutes=10)):
        found = preview(project, project_dataset(project, read_snapshot(project, local)), names).incidents
    leads = [i for i in found if i.id == i.group and i.opened >= local - timedelta(days=days)]
    print(f"\nUntouched, the {days} days before {local:%F}, {len(names)} metrics: {len(leads)} stories")
    for i in leads:
        print(f"  {i.opened:%a %F %H:%M} {i.metric}, {i.segment}: {i.trigger} {i.direction}, {i.state}", flush=True)


def show(title, messages):
    messages = list(messages)
    print(f"\n{title}: {sum(not is_reply for _, is_reply, _ in messages)} new messages", flush=True)
    for hour, is_reply, text in messages:
        print(f"  {'  reply ' * is_reply}after {hour} h: {text}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ga4", type=Path, help="With user_id, ts, event, revenue, device and channel.")
    parser.add_argument("--faults", type=int, default=4, help="How many to plant, each on another day and hour.")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        if options.ga4:
            config, fault = GA4.format(file=options.ga4.absolute()), GA4_FAULT
            first, end = datetime(2021, 1, 11, tzinfo=UTC), datetime(2021, 2, 1, tzinfo=UTC)
            (folder / "reports").mkdir()
        else:
            first = datetime(2026, 4, 13, tzinfo=ZoneInfo(TIMEZONE))
            end = first + timedelta(days=7)  # The demo's own fault comes after this.
            config, fault = write_demo(folder, end + timedelta(days=3)).read_text(), DEMO_FAULT
        for number in range(options.faults):
            start = first + timedelta(days=number % 7, hours=9 + 5 * number % 12)
            where = f"where = \"not ({fault} and ts >= '{start.astimezone(UTC):%F %T}')\""
            planted = config.replace("[activity]", f"[activity]\n{where}")
            show(f"Planted at {start:%a %F %H:%M}", replay(folder, planted, start, hours=3))
        untouched(folder, config, end, days=21)


if __name__ == "__main__":
    main()
