"""The short form of a report, described once for Slack, the terminal and an e-mail's text part."""

from dataclasses import dataclass
from typing import Literal

from daybreak.brief.figures import Reading
from daybreak.render.report import Report

ICONS = {
    "bad": "🔴",
    "good": "🔵",
    "closed": "✅",
    "muted": "🔕",
    "late": "⏳",
    "failure": "🚧",
    "correction": "📝",
    "unusual": "⚪",
    "target": "🎯",
}
_MENTIONS_PER_LINE = 12
_NAMED_INCIDENTS = 5
"""A story's lead and the companions that its sentence names."""


@dataclass(frozen=True)
class Entry:
    kind: Literal["story", "notice", "metric", "quiet", "target"]
    text: str
    icon: str = ""
    lead: str = ""
    """Stressed, ahead of the text."""
    incident_id: str | None = None
    """The open incident that a reader can answer."""


def digest_heading(report: Report) -> str:
    return f"{report.say.heading(report.brief)} · {report.say.status(report)}"


def digest_entries(report: Report) -> list[Entry]:
    """The most pressing first."""
    brief, say = report.brief, report.say
    notices = [Entry("notice", text, ICONS[kind]) for kind, text in report.notices]
    if campaign := brief.campaign:
        return [
            Entry("story", "", lead=say.verdict(report)),
            *notices,
            *(Entry("metric", say.effect(effect, terse=True)) for effect in report.told_effects),
            *([Entry("quiet", say.stay(campaign.stay))] if campaign.stay else []),
        ]
    targets = [Entry("target", say.target(status), ICONS["target"]) for status in brief.targets]
    return [*_stories(report), *notices, *_metrics(report), *targets]


def _stories(report: Report) -> list[Entry]:
    entries = []
    for story in report.brief.stories:
        mood, incident = report.mood_of(story), story.incidents[0]
        still_open = next((one.id for one in story.incidents if one.state == "open"), None)
        lead = report.say.incident_lead(incident, report.brief)
        entries.append(Entry("story", report.say.story_detail(story), ICONS[mood], lead, still_open))
    return entries


def _metrics(report: Report) -> list[Entry]:
    brief, say = report.brief, report.say
    if "metrics" not in brief.sections:
        return []
    readings = [reading for reading in report.worst_first if not _is_told(report, reading)]
    flagged = [reading for reading in readings if reading.status in ("alert", "unusual")]
    expected = [reading for reading in readings if reading.status == "expected"]
    unjudged = [reading for reading in readings if reading.status in ("late", "unjudged") and reading.period]
    return [
        *(
            Entry("metric", say.unusual(reading, brief.period), ICONS["unusual"])
            if reading.status == "unusual"
            else Entry("metric", say.reading(reading, brief.period))
            for reading in flagged
        ),
        *(Entry("quiet", say.as_expected(line)) for line in _lines(report, expected)),
        *(Entry("quiet", " · ".join(line)) for line in _lines(report, unjudged)),
    ]


def _is_told(report: Report, reading: Reading) -> bool:
    """Whether an incident's own line already gives this very figure."""
    named = (incident for story in report.brief.stories for incident in story.incidents[:_NAMED_INCIDENTS])
    return any(
        (one.metric, one.segment, one.headline.value) == (reading.metric, report.brief.segment, reading.actual)
        for one in named
    )


def _lines(report: Report, readings: list[Reading]) -> list[list[str]]:
    period = report.brief.period
    mentions = [report.say.mention(r, period, place) for place, r in enumerate(readings)]
    return [mentions[start : start + _MENTIONS_PER_LINE] for start in range(0, len(mentions), _MENTIONS_PER_LINE)]
