"""Carries one scope of a metric on from the last date that was reported."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from daybreak.anomalies.corrections import correct
from daybreak.anomalies.incident import Change, Incident
from daybreak.anomalies.signals import Lookout
from daybreak.anomalies.step import advance
from daybreak.anomalies.verdict import Verdict


def carry_on(
    lookout: Lookout, stored: Sequence[Incident], reported: Mapping[datetime, Verdict]
) -> tuple[list[Incident], list[Change]]:
    """Correct what was reported, and then judge every later date."""
    dates = lookout.scores.panel.dates
    first = int(dates.searchsorted(max(reported), side="right"))
    incidents, corrections = correct(lookout, stored, reported, range(first))
    incidents, changes = advance(lookout, incidents, range(first, len(dates)))
    return incidents, corrections + changes


def start_afresh(lookout: Lookout, stored: Sequence[Incident]) -> tuple[list[Incident], list[Change]]:
    """Replay all history. An incident that was stored keeps what people said about it."""
    dates = lookout.scores.dates
    incidents, changes = advance(lookout, [], range(len(dates)))
    twins = {incident.id: incident for incident in stored}

    def with_mark(incident: Incident) -> Incident:
        twin = twins.get(incident.id, incident)
        return twin if twin.mark and twin.closed and twin.closed <= dates[-1] else replace(incident, mark=twin.mark)

    return [with_mark(incident) for incident in incidents], changes
