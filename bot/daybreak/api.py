"""Daybreak's functions for Python. They are the ones that the command line calls."""

from daybreak.core.errors import DaybreakError, InputError, TooLittleHistory
from daybreak.pipeline.detect import detect
from daybreak.pipeline.explain import explain
from daybreak.pipeline.forecast.ahead import coefficients, forecast
from daybreak.pipeline.forecast.backtest import backtest
from daybreak.pipeline.forecast.diagnose import diagnose
from daybreak.pipeline.growth.command import growth, growth_accounting, retention_by_cohort, targets
from daybreak.pipeline.project import Project
from daybreak.pipeline.repeat.command import repeat
from daybreak.pipeline.run import run_report
from daybreak.pipeline.status import status

__all__ = [
    "DaybreakError",
    "InputError",
    "Project",
    "TooLittleHistory",
    "backtest",
    "coefficients",
    "detect",
    "diagnose",
    "explain",
    "forecast",
    "growth",
    "growth_accounting",
    "repeat",
    "retention_by_cohort",
    "run_report",
    "status",
    "targets",
]
