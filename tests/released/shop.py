"""The simulated shop whose state is kept in this folder. Changing anything here means making the files again."""

import random
from datetime import timedelta

from tests.support.projects import write_project
from tests.support.shops import DAY
from tests.support.slack import CHANNEL

READER = "lead@example.com"
METRICS = ("orders", "signups", "visits", "trials")
_DROPS = {
    ("orders", "US"): range(-1, 2),  # an outage, marked as real
    ("signups", "US"): range(-4, 9),  # a lasting shift, marked as expected
    ("visits", "US"): range(1, 2),  # within a mute
    ("trials", "US"): range(1, 2),  # within a note
}
"""The days, counted from `DAY`, on which a series loses most of its value."""


def day(number):
    return DAY + timedelta(days=number)


def open_shop(folder, slack, smtp):
    for metric in METRICS:
        noise, lines = random.Random(metric), ["date,country,value"]
        for number in range(-120, 3):
            for country, level in (("US", 6000), ("DE", 4000)):
                share = 0.4 if number in _DROPS.get((metric, country), ()) else 1
                weekly = 0.8 if day(number).weekday() > 4 else 1
                lines.append(f"{day(number)},{country},{level * weekly * share * noise.uniform(0.98, 1.02):.0f}")
        (folder / f"{metric}.csv").write_text("\n".join(lines))
    metrics = "".join(f'[metrics.{name}]\nfile = "{name}.csv"\nby = ["country"]\n' for name in METRICS)
    report = f"""
        sections = ["incidents", "metrics", "outlook", "record"]
        slack = ["{CHANNEL}"]
        webhooks = ["{slack.webhook_url}"]
        email = ["{READER}"]
    """
    return write_project(folder, f'name = "Acme"\n{metrics}{slack.config}{smtp.config}', daily=report)
