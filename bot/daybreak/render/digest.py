"""The short form of a report, described once for Slack, the terminal and an e-mail's text part."""

from dataclasses import dataclass
from typing import Literal

from daybreak.brief.figures import Reading
from daybreak.brief.model import Brief, Story
from daybreak.config.style import StyleSettings
from daybreak.render.report import Report

ICONS = {
    "bad": "🔴",
    "open": "🟠",
    "unresolved": "🟠",
    "lost": "🚧",
    "good": "🔵",
    "closed": "✅",
    "muted": "🔕",
    "late": "⏳",
    "failure": "🚧",
    "correction": "📝",
    "unusual": "⚪",
    "target": "🎯",
    "heading": "🧭",
}
_QUIET_STANDINGS = (
    "expected",
    "minor",
    "young",
    "short",
    "late",
    "not_due",
    "unjudged",
    "too_young",
    "no_cohort",
    "closed",
    "empty",
)
_MENTIONS_PER_LINE = 12
_NAMED_COMPANIONS = 4
"""How many of a story's other incidents its sentence names."""


@dataclass(frozen=True)
class DigestLine:
    kind: Literal["story", "notice", "metric", "quiet", "target"]
    text: str
    icon: str = ""
    lead: str = ""
    """Stressed, ahead of the text."""
    incident_id: str | None = None
    """The open incident that a reader can answer."""
    mentions: tuple[str, ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    """Addresses with their labels. These and `mentions` come from the config, and never from data."""


def digest_heading(report: Report) -> str:
    return f"{report.say.heading(report.brief)} · {report.say.status(report)}"


def digest_entries(report: Report) -> list[DigestLine]:
    """The most pressing first."""
    brief, say = report.brief, report.say
    notices = [DigestLine("notice", text, ICONS[kind]) for kind, text in report.notices]
    if campaign := brief.campaign:
        return [
            DigestLine("story", "", lead=say.verdict(report)),
            *notices,
            *(DigestLine("metric", say.effect(effect, terse=True)) for effect in report.told_effects),
            *([DigestLine("quiet", say.stay(campaign.stay))] if campaign.stay else []),
        ]
    # One closed incident is news. Several share a line, so that they do not crowd out what is still open.
    closed = [story for story in brief.stories if story.mood == "closed"]
    folded = closed if len(closed) > 1 else []
    stories = [story for story in brief.stories if not folded or story.mood != "closed"]
    return [
        *(_story(report, story) for story in stories),
        *notices,
        *([DigestLine("notice", say.closed_stories(folded), ICONS["closed"])] if folded else []),
        *_metrics(report, stories),
        *(DigestLine("target", say.day_heading(heading), ICONS["heading"]) for heading in report.other_headings),
        *(DigestLine("target", say.target(status), ICONS["target"]) for status in brief.targets),
    ]


def _story(report: Report, story: Story) -> DigestLine:
    lead = report.say.incident_lead(story.incidents[0], report.brief)
    still_open = next((incident.id for incident in story.incidents if incident.state == "open"), None)
    detail, links = report.say.story_detail(story), tuple(report.dashboards(story))
    return DigestLine("story", detail, ICONS[story.mood], lead, still_open, story.mentions, links)


def _metrics(report: Report, stories: list[Story]) -> list[DigestLine]:
    """The metrics' lines, without any figure that an incident's line has already given."""
    brief, say = report.brief, report.say
    if "metrics" not in brief.sections:
        return []
    unnamed = {i.id for story in stories for i in story.companions[_NAMED_COMPANIONS:]}
    told = {
        (i.metric, i.segment, seen.value)
        for story in stories
        for i in story.incidents
        if i.trigger != "gap" and i.id not in unnamed
        for seen in (i.headline, *[i.latest] * (i is story.incidents[0] and i.state == "open"))
    }
    readings = [r for r in report.worst_first if (r.metric, brief.segment, r.actual) not in told]
    entries = [DigestLine("metric", say.reading(r, brief.period)) for r in readings if r.status == "alert"]
    entries += [
        DigestLine("metric", say.gap_reading(r, brief.period), ICONS["failure"])
        for r in readings
        if r.standing == "gap"
    ]
    for line in _lines([reading for reading in readings if reading.standing == "unusual"]):
        text = say.several_unusual(line) if len(line) > 1 else say.unusual(line[0], brief.period)
        entries.append(DigestLine("metric", text, ICONS["unusual"]))
    for standing in _QUIET_STANDINGS:
        for line in _lines([reading for reading in readings if reading.standing == standing]):
            mentions = [say.mention(reading, brief.period, place) for place, reading in enumerate(line)]
            text = say.other_mentions(mentions, standing) or say.mentions(mentions, standing)
            entries.append(DigestLine("quiet", text))
    return entries + [DigestLine("metric", say.drivers(reading)) for reading in report.worst_first if reading.drivers]


def _lines(readings: list[Reading]) -> list[list[Reading]]:
    return [readings[start : start + _MENTIONS_PER_LINE] for start in range(0, len(readings), _MENTIONS_PER_LINE)]


def digest_text(brief: Brief, style: StyleSettings) -> str:
    report = Report(brief, style)
    lines = [
        " ".join(filter(None, (entry.icon or "  ", entry.lead, entry.text, *dict(entry.links))))
        for entry in digest_entries(report)
    ]
    return "\n".join([digest_heading(report), *lines, f"   {report.say.small_print(brief)}"])
