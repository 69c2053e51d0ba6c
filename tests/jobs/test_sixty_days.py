"""Two months of mornings on simulated orders, through the real pipeline to the fake Slack."""

import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import time_machine

from daybreak.jobs.run import run_report
from tests.support.projects import write_project
from tests.support.shops import QUICK, morning_after
from tests.support.slack import CHANNEL

FIRST, LAST = date(2026, 5, 1), date(2026, 6, 29)
OUTAGE = [date(2026, 5, 6), date(2026, 5, 7), date(2026, 5, 8)]
MEMORIAL_DAY = date(2026, 5, 25)
LATE_LOAD = date(2026, 5, 18)
HALF_LOADED, RELOADED = date(2026, 6, 2), date(2026, 6, 3)
LEVEL_SHIFT = date(2026, 6, 10)


def true_orders():
    days, random = pd.date_range(FIRST - timedelta(days=120), LAST), np.random.default_rng(0)
    usual = np.where(days.day_of_week > 4, 0.8, 1) * np.where(days.date == MEMORIAL_DAY, 0.7, 1)
    shares = {
        "US": 6000 * np.where(np.isin(days.date, OUTAGE), 0.3, 1),
        "DE": 3000 * np.where(days.date >= LEVEL_SHIFT, 0.4, 1),
        "FR": 1000,
    }
    tables = (
        pd.DataFrame({"date": days.date, "country": c, "value": random.poisson(usual * n)}) for c, n in shares.items()
    )
    return pd.concat(tables, ignore_index=True)


def as_loaded(orders, day):
    """What the warehouse holds on the morning after `day`."""
    rows = orders[orders["date"] <= day - timedelta(days=day == LATE_LOAD)].copy()
    if day < RELOADED:
        rows.loc[rows["date"] == HALF_LOADED, "value"] //= 2
    return rows


def test_sixty_days_send_these_messages_and_no_other(tmp_path, slack, cheap_pdf):
    config = f'country = "US"\n[metrics.orders]\nfile = "orders.csv"\nby = ["country"]\n{slack.config}'
    project = write_project(tmp_path, config + QUICK, alerts=f'slack = ["{CHANNEL}"]\nalerts_only = true')
    orders, sent, waits = true_orders(), [], []
    for day in pd.date_range(FIRST, LAST).date:
        as_loaded(orders, day).to_csv(tmp_path / "orders.csv", index=False)
        for hour in (8, 10):
            with time_machine.travel(morning_after(day, hour)):
                result = run_report(project, "alerts", wait=False)
            sent += [(day, message) for message in slack.messages[len(sent) :]]
            if result.status != "waiting":
                break
            waits.append(day)

    expected = [  # the day reported on, the thread, and what it must say
        (OUTAGE[0], None, r"Orders on May 6: .* 4\d% below expected.* comes from US"),
        (OUTAGE[-1] + timedelta(days=1), 0, r"Recovered: Orders .* on May 9"),
        (LATE_LOAD, None, r"Data is late"),
        (HALF_LOADED, None, r"Orders on Jun 2: .* (49|50|51)% below expected.* No single segment"),
        (RELOADED, 3, r"Correction: Orders for Jun 2 .* withdrawn"),
        (LEVEL_SHIFT, None, r"Orders on Jun 10: .* 1\d% below expected.* comes from DE"),
        (LEVEL_SHIFT + timedelta(days=14), 5, r"Closed: Orders.* still 1\d% below expected"),
    ]
    assert [day for day, _ in sent] == [day for day, _, _ in expected]
    for (_, message), (_, thread, pattern) in zip(sent, expected, strict=True):
        assert re.search(pattern, message["text"])
        assert message.get("thread_ts") == (None if thread is None else sent[thread][1]["ts"])
    assert waits == [LATE_LOAD]
    assert [file["name"] for file in slack.files if file["thread_ts"]] == [f"alerts-{LATE_LOAD}.pdf"]
