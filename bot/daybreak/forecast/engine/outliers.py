"""The one verdict on outliers and level shifts, which every filter shares."""

from typing import NamedTuple

from daybreak.forecast.engine.compiled import helper
from daybreak.forecast.engine.robust import clip

# An outlier this many times the earlier ones of a run starts a run of its own.
DWARFS = 2.5
RETURN_WITHIN = 28
REDESCEND = 0.3


class Watch(NamedTuple):
    """What the verdict on outliers remembers."""

    run: int
    """How many outliers in a row lay on one side, signed by that side."""
    smallest: float
    """The smallest of their errors."""
    shift: float
    """The latest level shift, which may yet be undone."""
    shifted_at: int


@helper
def judge(watch: Watch, t: int, error: float, limit: float, shift_run: int) -> tuple[Watch, float, float]:
    """Split a one-step error into a level shift and the part that the filters are shown. The rest is hidden."""
    run, smallest, shift, shifted_at = watch
    if abs(error) <= limit:
        return Watch(0, 0.0, shift, shifted_at), 0.0, error
    sign, recent = 1 if error > 0 else -1, t - shifted_at < RETURN_WITHIN
    if recent and abs(error + shift) < abs(shift) / 2:
        # The end of a recent shift, such as an outage, is believed at once.
        return Watch(0, 0.0, 0.0, t), error, 0.0
    continues = run * sign > 0 and abs(error) < DWARFS * smallest
    run, smallest = (run + sign, min(smallest, abs(error))) if continues else (sign, abs(error))
    if abs(run) < shift_run:
        # The further out a lone value lies, the less of it is shown.
        shown = sign * limit * (limit / abs(error)) ** (REDESCEND * (abs(run) == 1))
        return Watch(run, smallest, shift, shifted_at), 0.0, shown
    jump = sign * smallest
    return Watch(0, 0.0, jump + shift * (recent and shift * jump > 0), t), jump, clip(error - jump, limit)
