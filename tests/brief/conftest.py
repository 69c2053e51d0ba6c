from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from daybreak.core.period import midnight
from daybreak.dataset.snapshot import read_snapshot
from daybreak.reporting.compose import compose
from tests.support.projects import write_project
from tests.support.watching import watch

SHOP = """
[metrics.sales]
file = "shop.csv"
value = "sales"
by = ["country"]

[metrics.conversion]
file = "shop.csv"
value = "sales"
per = "visits"
by = ["country"]
unit = "percent"

[metrics.members]
file = "shop.csv"
value = "members"
kind = "level"
by = ["country"]
"""


@pytest.fixture
def shop():
    """Simulated days in two countries, to Sunday 2026-03-01."""
    random = np.random.default_rng(3)
    days = pd.date_range(end="2026-03-01", periods=420)
    rows = pd.DataFrame({"date": days.repeat(2), "country": ["US", "GB"] * len(days)})
    rows["visits"] = random.poisson(np.where(rows["date"].dt.day_of_week < 5, 9000, 4000))
    rows["sales"] = random.binomial(rows["visits"], np.where(rows["date"].dt.day_of_week < 5, 0.1, 0.2))
    rows["members"] = 5000 + np.arange(len(rows)) + random.integers(20, size=len(rows))
    return rows


@pytest.fixture
def brief_of(tmp_path):
    def make(rows, report, config="", as_of=date(2026, 3, 1)):
        rows.to_csv(tmp_path / "shop.csv", index=False)
        project = write_project(tmp_path, config + SHOP, report=report)
        period = project.settings.calendar.last_complete(
            midnight(as_of + timedelta(days=1)), project.config.report("report").period
        )
        snapshot = read_snapshot(project, midnight(as_of) + pd.Timedelta(days=1), keep=False)
        return compose(project, "report", period, watch(project, snapshot, live=False))

    return make
