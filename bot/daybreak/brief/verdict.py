"""A report's verdict. It is calm only when nothing speaks against that, and each reason has a name."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from daybreak.brief.model import Brief

Verdict = Literal["incident", "data", "calm"]
IncidentReason = Literal["attention", "still_open", "unresolved", "worth_knowing", "muted"]
DataReason = Literal["late", "unreadable", "gap", "unjudged"]
CalmReason = Literal["now_closed", "unusual", "as_expected", "nothing_amiss", "closed", "too_young", "nothing_due"]
Reason = IncidentReason | DataReason | CalmReason

_OF_MOOD: dict[str, IncidentReason] = {
    "bad": "attention",
    "open": "still_open",
    "unresolved": "unresolved",
    "good": "worth_knowing",
    "muted": "muted",
}


def reasons_of(brief: "Brief") -> tuple[Reason, ...]:
    """The most pressing first. There is always one."""
    return tuple(_against_calm(brief)) or (_why_calm(brief),)


def verdict_of(reason: Reason) -> Verdict:
    return "incident" if reason in get_args(IncidentReason) else "data" if reason in get_args(DataReason) else "calm"


def _against_calm(brief: "Brief") -> Iterator[IncidentReason | DataReason]:
    moods, readings = {story.mood for story in brief.stories}, brief.readings
    yield from (reason for mood, reason in _OF_MOOD.items() if mood in moods)
    if brief.campaign and any(reading.status == "alert" for reading in readings):  # A review tells no stories.
        yield "attention"
    is_silent = any(not silence.outcome for silence in brief.silences)
    if brief.late or is_silent or any(reading.status == "late" for reading in readings):
        yield "late"
    if brief.failures:
        yield "unreadable"
    if "lost" in moods or any(reading.standing == "gap" or reading.missing_days for reading in readings):
        yield "gap"
    # A metric that is too young to alert, and far outside its band, may well be an incident.
    if any(r.too_young and r.standing == "unusual" and abs(r.miss or 0) >= 0.3 for r in readings):
        yield "unjudged"


def _why_calm(brief: "Brief") -> CalmReason:
    standings = {reading.standing for reading in brief.readings}
    if brief.stories:
        return "now_closed"
    if standings & {"unusual", "alert"}:
        return "unusual"
    if standings == {"expected"}:
        return "as_expected"
    if standings & {"expected", "minor"}:
        return "nothing_amiss"
    if standings & {"unjudged", "too_young", "young"}:
        return "too_young"
    return "closed" if "closed" in standings else "nothing_due"
