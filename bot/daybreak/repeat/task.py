"""What is to be predicted, and the past cut-offs from which to learn it. Days are counted from 1970."""

from dataclasses import dataclass

from daybreak.core.errors import TooLittleHistory
from daybreak.repeat import tuning

_WEEK = 7


@dataclass(frozen=True)
class Task:
    """For buyers whose first purchase fell in the `new_days` before a cut-off: do they buy in the `window_days` after?

    A cut-off is the first day that features may not see.
    """

    window_days: int
    new_days: int

    @property
    def step(self) -> int:
        """Days between cut-offs."""
        return max(self.window_days // tuning.CUTS_PER_WINDOW, _WEEK)


@dataclass(frozen=True)
class TrainingPlan:
    """A forward test: models are trained as if on `test_cut`, and judged by what its buyers did up to `end`."""

    task: Task
    end: int
    test_cut: int
    cuts: tuple[int, ...]

    @property
    def test_days(self) -> int:
        """The whole window, unless the log is too short to hold a test of it."""
        return self.end - self.test_cut


def plan_training(task: Task, first_day: int, end: int) -> TrainingPlan:
    """For a log that runs from `first_day` up to `end`.

    A cut-off is learnt from once half of its window has passed, since recent buyers are most like today's.
    """
    days, needed = end - first_day, task.window_days + tuning.LEAD_IN_DAYS
    if days < needed:
        raise TooLittleHistory(
            f"The log covers {days} days, and a window of {task.window_days} days needs {needed}: "
            f"{tuning.LEAD_IN_DAYS} to find first-time buyers, then the window to see who came back. "
            "Use a longer log or a shorter window."
        )
    test_days = min(task.window_days, (days - tuning.LEAD_IN_DAYS) * 2 // 3) or 1
    test_cut, half = end - test_days, (test_days + 1) // 2
    before = range(test_cut - half, first_day + _WEEK - 1, -task.step)[: tuning.EARLIER_CUTS]
    between = range(test_cut - half + task.step, test_cut - task.step // 2, task.step)
    after = range(end - half, test_cut + task.step // 2, -task.step)
    return TrainingPlan(task, end, test_cut, tuple(sorted({*before, *between, test_cut, *after})))
