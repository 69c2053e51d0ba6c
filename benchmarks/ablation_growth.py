"""What each rule of the cohort model is worth: DAU's 28-day error and bands with that rule turned off.

    python benchmarks/ablation_growth.py LOG [LOG ...] [--origins 40] [--young]

A log is a file with `user_id` and `ts`. Origins are evenly spaced from its 60th day, over its last four years at most.
With `--young` they lie from its 14th day to its 61st.
Logs with 30 or more new users a day also give the errors of DAU when the true new users are the plan, and of retention.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from daybreak.analyses.inputs.users import open_users
from daybreak.core.calendar import Calendar
from daybreak.core.segment import TOTAL
from daybreak.growth.metrics import RETENTION_AGES, retention_forecasts
from daybreak.growth.model import forecast_cohorts, forecast_rows
from daybreak.growth.outlook import History
from daybreak.growth.scenario import Scenario, what_if
from daybreak.growth.triangle import dau

HORIZON, FIRST_ORIGIN, SPAN, YOUNG = 28, 60, 1460, (14, 61)
NEVER, NONE = 1e9, 1e-6
# Each rule, and the values in `daybreak.growth` that turn it off.
RULES = {
    "all rules on": {},
    "left-censored first weeks": {"tuning.CENSORED_DAYS": 0},
    "smoothing of the curve": {"tuning.AGE_PRIOR_SD": NEVER},
    "surge users' own retention": {"tuning.SURGE_PRIOR_SD": NONE},
    "each cohort's own quality": {"tuning.COHORT_PRIOR_SD": NONE},
    "steady drift put down to days": {"tuning.DRIFT_SHARE": 0},
    "recent quality for future cohorts": {"tuning.NEXT_QUALITY_HALF_LIFE": NEVER},
    "rescaling to recent actuals": {"tuning.SCALE_HALF_LIFE": NEVER},
    "constant churn of the old pool": {"tuning.POOL_CHURN_RANGE": (NONE, NONE)},
    "power-law decay of the old pool": {"tuning.POOL_STEEPEST_DECAY": 0},
    "mean reversion of new users": {"tuning.REVERSION_DAYS": NEVER},
    "smoothing of day effects": {"tuning.SMOOTHING_DAYS": NEVER},
    "trend of day effects": {"tuning.TREND_PRIOR": (0, 0.007)},
    "combination with the direct forecast": {"tuning.DIRECT_PRIOR": (0, 0.007)},
    "backtests of the weights": {"tuning.BACKTEST_DAYS_PER_OBSERVATION": NEVER},
    "direct forecast's bands": {"tuning.DIRECT_BAND_WEIGHT": 0},
    "fading of errors in new users": {"tuning.INTAKE_PERSISTENCE": 1},
}


def read_history(file):
    cohorts = open_users(file, {}).snapshot.activity.cohorts[TOTAL]
    return History(cohorts, dau(cohorts), Calendar())


def errors(ahead, actual):
    """The absolute error, and the 80% band's interval score (Gneiting and Raftery 2007) and coverage."""
    outside = np.maximum(ahead.lo_80 - actual, actual - ahead.hi_80).clip(min=0)
    interval = (ahead.hi_80 - ahead.lo_80 + 10 * outside).sum()
    return {"dau": np.abs(ahead.expected - actual).sum(), "interval": interval, "coverage": (outside == 0).mean()}


def cohort_errors(outlook, history, days):
    """DAU given the true new users, and the users who return at ages 1, 7 and 30."""
    sizes, active = history.cohorts.sizes[days], history.cohorts.active[days][:, RETENTION_AGES]
    planned = what_if(outlook, Scenario(dict(zip(outlook.dates.date, sizes, strict=True))))
    rates = np.vstack([ahead.expected for ahead in retention_forecasts(outlook, planned).values()])
    plan = np.abs(planned.dau.expected - history.dau[days]).sum()
    return {"plan": plan, "retention": np.nansum(np.abs(rates * sizes - active.T))}


def measure(history, origins, young=False):
    """A row for each origin and rule."""
    last, is_large = len(history.dau) - HORIZON - 1, np.median(history.cohorts.sizes) >= 30
    span = YOUNG if young else (max(FIRST_ORIGIN, last - SPAN), last)
    for origin in np.unique(np.linspace(*span, origins).astype(int)):
        past, days = history.first(origin), slice(origin, origin + HORIZON)
        case = {"origin": origin, "actual": history.dau[days].sum()}
        for rule, values in RULES.items():
            with ExitStack() as patches:
                for name, value in values.items():
                    patches.enter_context(patch(f"daybreak.growth.{name}", value))
                outlook = forecast_cohorts(past, HORIZON)
                extra = cohort_errors(outlook, history, days) if is_large else {}
            yield case | {"rule": rule} | errors(outlook.dau, history.dau[days]) | extra
        direct = forecast_rows(past.cohorts.days, [past.dau], HORIZON, past.calendar)
        yield case | {"rule": "cohorts (the engine alone)"} | errors(direct, history.dau[days])


def summary(rows):
    """In percent: the change in DAU's error by log, each measure's mean change, DAU's error, and its coverage."""
    sums = rows.groupby(["rule", "log"], sort=False).sum(min_count=1)
    logs = np.log(sums.filter(["dau", "interval", "plan", "retention"]).div(sums["actual"], axis=0)).unstack("log")
    logs = logs.loc[rows["rule"].unique()]
    changes = logs - logs.iloc[0]
    table = np.expm1(changes["dau"].join(changes.T.groupby(level=0).mean().T))
    coverage = rows.groupby("rule")["coverage"].mean()
    return 100 * table.assign(error=np.exp(logs["dau"].mean(axis=1)), coverage=coverage)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--origins", type=int, default=40)
    parser.add_argument("--young", action="store_true")
    options = parser.parse_args()
    tables = (
        pd.DataFrame(measure(read_history(log), options.origins, options.young)).assign(log=log.stem)
        for log in options.logs
    )
    print(summary(pd.concat(tables)).rename_axis(index="turned off", columns=None).round(1).to_string())
