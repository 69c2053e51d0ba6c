"""What-ifs. The cohort model runs with and without a change, and the difference is added to the baseline forecast."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.errors import InputError
from daybreak.core.forecast import Forecast
from daybreak.growth.outlook import Outlook, Parts, banded, deviations_of

LARGEST_CHANGE = 1000.0


@dataclass(frozen=True)
class Scenario:
    """Changes to the cohorts still to come. 0.2 means 20% more."""

    new_users: Mapping[date, float] = field(default_factory=dict)
    """A plan. Days that it leaves out keep their forecast."""
    acquisition: float = 0.0
    extra_new_users: float = 0.0
    """Added to each day, after `acquisition`."""
    retention: float = 0.0
    start: date | None = None
    """The first cohort that the three changes apply to. The default is the first day ahead."""

    def __post_init__(self) -> None:
        for name, change in (("acquisition", self.acquisition), ("retention", self.retention)):
            if not -1 <= change <= LARGEST_CHANGE:
                raise InputError(
                    f"The change in {name} is {change:+.0%}. It must lie from -100% to {LARGEST_CHANGE:+,.0%}."
                )
        if not np.isfinite(self.extra_new_users):
            raise InputError("The extra new users must be a number.")


@dataclass(frozen=True, eq=False)
class WhatIf:
    dau: Forecast
    new_users: Forecast
    parts: Parts
    """They add up to `dau`."""
    lifts: Floats
    """(horizon,) the change in each coming cohort's retention."""
    notes: tuple[str, ...]


def what_if(outlook: Outlook, scenario: Scenario) -> WhatIf:
    projection, changed = outlook.projection, outlook.dates >= pd.Timestamp(scenario.start or outlook.dates[0])
    new_users, lifts = _intake(outlook, scenario, changed), scenario.retention * changed
    before, after = projection.parts(outlook.new_users.expected[0]), projection.parts(new_users.expected[0], lifts)
    baseline = outlook.parts
    moved = Parts(*(shown + new - plain for shown, new, plain in zip(baseline, after, before, strict=True)))
    # A blended baseline can lie below the cohorts' own sum, so a deep cut could otherwise make a part negative.
    parts = Parts(*np.maximum(moved, 0)).scaled_to(np.maximum(moved.total, moved.new.clip(min=0)))
    # The baseline's band is scaled as the cohort model's is. A plan narrows it, since planned users are certain.
    widths = (
        np.ptp(projection.deviations(*case)[:2], axis=0) for case in ((new_users, lifts), (outlook.new_users, 0.0))
    )
    stretch = divide(*widths)
    deviations = deviations_of(outlook.dau) * np.nan_to_num(stretch, nan=1)
    dau = banded(outlook.dau, parts.total, deviations, outlook.dau.models[0])
    return WhatIf(dau, new_users, parts, lifts, _notes(outlook, scenario))


def _intake(outlook: Outlook, scenario: Scenario, changed: Flags) -> Forecast:
    baseline = outlook.new_users
    planned = np.array([scenario.new_users.get(day, np.nan) for day in baseline.dates.date], dtype=float)
    is_unplanned = np.isnan(planned)
    factors = 1 + scenario.acquisition * changed
    sizes = np.where(is_unplanned, baseline.expected[0], planned) * factors + scenario.extra_new_users * changed
    model = baseline.models[0] if is_unplanned.all() else "plan"
    return banded(baseline, sizes * outlook.is_open, deviations_of(baseline) * factors * is_unplanned, model)


def _notes(outlook: Outlook, scenario: Scenario) -> tuple[str, ...]:
    dates = outlook.dates
    first, last, notes = dates[0].date(), dates[-1].date(), []
    start = max(scenario.start or first, first)
    if start > last:
        raise InputError(f"The change starts on {start}, after the forecast ends on {last}. Use a longer horizon.")
    if scenario.new_users:
        covered = sum(first <= day <= last for day in scenario.new_users)
        if not covered:
            raise InputError(f"The plan has no day within the forecast, which runs from {first} to {last}.")
        if covered < len(dates):
            notes.append(f"The plan covers {covered} of the {len(dates)} days. The others keep their forecast.")
    closed = dates.date[~np.broadcast_to(outlook.is_open, len(dates))]
    if count := sum(scenario.new_users.get(day, 0) > 0 for day in closed):
        notes.append(f"The plan has new users on {count} closed day{'s' * (count > 1)}, and they are left out.")
    if min([scenario.start or first, *scenario.new_users]) < first:
        notes.append(f"Dates before {first} are ignored: a scenario never changes earlier cohorts.")
    if scenario.retention:
        notes.append(
            f"The {scenario.retention:+.1%} scales the whole retention curve, at every age from day 1, "
            f"of users who are new from {start} on. Earlier cohorts do not change."
        )
    return tuple(notes)
