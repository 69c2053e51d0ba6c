"""The day so far: where each hourly metric is heading, and which sources have fallen silent."""

from collections.abc import Collection, Iterable
from dataclasses import astuple, replace
from datetime import date, timedelta

from daybreak.anomalies.incident import Incident
from daybreak.brief.figures import Heading
from daybreak.config.settings import Settings
from daybreak.core.observed import Silence
from daybreak.core.segment import Segment
from daybreak.dataset.model import Dataset
from daybreak.dataset.today import day_end
from daybreak.reporting.compare import band, gap

_GOING_ON = timedelta(hours=3)
"""An open incident is taken to go on if one of the hours this recent was abnormal."""


def heading(dataset: Dataset, name: str, segment: Segment, incidents: Iterable[Incident], day: date) -> Heading | None:
    """None unless the metric's hours add up to a day, are on time, and have reached `day`."""
    total = dataset.metrics[name].total
    if total.dates.empty or total.end.date() != day or name in dataset.late:
        return None
    moving = [
        i
        for i in incidents
        if (i.state, i.grain, i.scope) == ("open", "hour", segment) and i.trigger != "gap"
        if name in counted_in(i) and i.last_abnormal >= total.end - _GOING_ON
    ]
    found = day_end(dataset, name, segment, moving)
    if not found or not (ending := band(astuple(found.total))):
        return None
    return Heading(
        metric=name,
        segment=segment,
        through=found.through,
        so_far=found.so_far,
        band=ending,
        against_expected=gap(ending.expected, found.expected),
        assumes="persistence" if found.persists else None,
    )


def counted_in(incident: Incident) -> list[str]:
    """The metrics whose day it moves: the one in which its cost is counted, and its own."""
    return [incident.cost.metric, incident.metric] if incident.cost else [incident.metric]


def silences(dataset: Dataset, settings: Settings, names: Collection[str]) -> tuple[Silence, ...]:
    """One for each source and time, named after the first of `names` that it holds back."""
    found: dict[tuple[object, ...], Silence] = {}
    for name in names:
        for source in settings.with_inputs([name]):
            for silence in dataset.silences.get(source, ()):
                found.setdefault((silence.since, silence.outcome), replace(silence, metric=name))
    return tuple(sorted(found.values(), key=lambda silence: silence.since))
