"""Daybreak's functions for Python. They are the ones that the command line calls."""

from daybreak.analyses.backtest import backtest
from daybreak.analyses.detect import detect
from daybreak.analyses.diagnose import diagnose
from daybreak.analyses.explain import explain
from daybreak.analyses.forecast import coefficients, forecast
from daybreak.analyses.growth import growth, growth_accounting, retention_by_cohort, targets
from daybreak.analyses.repeat.command import repeat
from daybreak.analyses.show import show
from daybreak.core.errors import DaybreakError, InputError, TooLittleHistory
from daybreak.jobs.run import run_report
from daybreak.jobs.status import status
from daybreak.project import Project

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
    "show",
    "status",
    "targets",
]
