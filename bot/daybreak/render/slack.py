"""Slack messages in Block Kit: the digest with its thread, news of an incident, and plain answers."""

import html
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from daybreak.anomalies.incident import Change
from daybreak.brief.model import Brief
from daybreak.config.style import StyleSettings
from daybreak.render.charts.files import picture
from daybreak.render.digest import ICONS, DigestLine, digest_entries, digest_heading
from daybreak.render.messages import EXPECTED, MUTE, REAL, Block, Picture, SlackMessage
from daybreak.render.report import Report

TEXT_LIMIT = 3000
# Slack allows 50 blocks and refuses somewhere above 12,000 characters. The rest is room for the chart.
_BLOCK_LIMIT, _SIZE_LIMIT = 48, 10_500
_ZERO_WIDTH_SPACE = "\u200b"
_MARKUP = re.compile(r"[*~`]|(?<![^\W_])_|_(?![^\W_])")
_LOOKALIKES = {"*": "∗", "~": "∼", "`": "ˋ", "_": "ˍ"}


def escape(text: str) -> str:
    """Text that can neither ping, link nor restyle. Slack has no escape for `*_~`, so look-alikes stand in."""
    text = _MARKUP.sub(lambda mark: _LOOKALIKES[mark[0]], text)
    return html.escape(re.sub("@(?=here|channel|everyone)", "@" + _ZERO_WIDTH_SPACE, text), quote=False)


def cut(mrkdwn: str, limit: int = TEXT_LIMIT) -> str:
    """Shorten escaped text, never inside an entity."""
    return mrkdwn if len(mrkdwn) <= limit else re.sub(r"&\w*$", "", mrkdwn[: limit - 1]) + "…"


def section(mrkdwn: str) -> Block:
    return {"type": "section", "text": _text(mrkdwn)}


def context(mrkdwn: str) -> Block:
    return {"type": "context", "elements": [_text(mrkdwn)]}


def buttons(incident_id: int | str) -> Block:
    labels = {EXPECTED: "Expected", REAL: "Real", MUTE: "Mute 7 days"}
    return {
        "type": "actions",
        "elements": [
            {
                "type": "button",
                "action_id": key,
                "value": str(incident_id),
                "text": {"type": "plain_text", "text": text},
            }
            for key, text in labels.items()
        ],
    }


def sections(lines: Iterable[str]) -> list[Block]:
    """Escaped lines in as few sections as will hold them."""
    texts: list[str] = []
    for line in lines:
        if texts and len(texts[-1]) + len(line) < TEXT_LIMIT:
            texts[-1] += "\n" + line
        else:
            texts.append(line)
    return [section(text) for text in texts if text.strip()]


def fits(blocks: list[Block]) -> bool:
    return len(blocks) <= _BLOCK_LIMIT and len(json.dumps(blocks, ensure_ascii=False)) <= _SIZE_LIMIT


def _text(mrkdwn: str) -> Block:
    # Without `verbatim`, Slack turns a bare @here into a mention and a bare address into a link.
    return {"type": "mrkdwn", "text": cut(mrkdwn), "verbatim": True}


# How many lines of each kind the digest shows, so that it reads in twenty seconds. The rest go to its thread.
_ROOM = {"story": 4, "notice": 4, "metric": 6, "quiet": 4, "target": 4}
_NOTIFICATION_LIMIT = 400
_MOST_CHANGES = 12


def slack_digest(brief: Brief, style: StyleSettings, *, webhook: bool = False) -> tuple[SlackMessage, ...]:
    """The digest, then the messages for its thread. A webhook has no thread, buttons or uploads."""
    report = Report(brief, style)
    heading, small_print = section(f"*{escape(digest_heading(report))}*"), report.say.small_print(brief)
    shown, rest = _choose(digest_entries(report), frame=[heading, context(escape(small_print * 2))])
    if rest:
        small_print = f"{report.say.the_rest('full report' if webhook else 'thread')} {small_print}"
    blocks = (heading, *_blocks(shown, with_buttons=not webhook), context(escape(small_print)))
    text = _notification(report.say.subject(report))
    if webhook:
        return (SlackMessage(text=text, blocks=blocks),)
    chart = report.lead_chart()
    digest = SlackMessage(text=text, blocks=blocks, chart=picture(chart, style) if chart else None)
    return digest, *(_message(entries) for entries in _pack(rest))


def slack_change(
    brief: Brief, changes: Sequence[Change], style: StyleSettings, *, webhook: bool = False
) -> SlackMessage:
    """Changes of one kind that share a cause. An alert that opens or worsens comes with its chart and buttons."""
    report, incident = Report(brief, style), changes[0].incident
    say, kind = report.say, changes[0].kind
    footer = context(escape(say.heading(brief)))
    if incident and kind in ("opened", "escalated"):
        others = [change.incident for change in changes[1:] if change.incident]
        text = f"{say.change(changes[0])} {say.companions(incident.beside(others))}".strip()
        story = next((s for s in brief.stories if s.incidents[0].group == incident.group), None)
        line = DigestLine("story", text, ICONS["bad" if incident.harmful else "good"], incident_id=incident.id)
        if story:
            text = f"{text} {say.story_outlook(story)}".strip()
            line = replace(line, text=text, mentions=story.mentions, links=tuple(report.dashboards(story)))
        alert, leads = [line], story and story.incidents[0].id == incident.id
        chart = picture(report.story_chart(story), style) if story and leads and not webhook else None
        return SlackMessage(text=_notification(text), blocks=(*_blocks(alert, not webhook), footer), chart=chart)

    icon = ICONS[{"recovered": "closed", "expired": "unresolved"}.get(kind, "correction")]
    entries = [DigestLine("notice", say.change(change), icon) for change in changes[:_MOST_CHANGES]]
    if len(changes) > _MOST_CHANGES:
        entries.append(DigestLine("notice", say.left_out(len(changes) - _MOST_CHANGES, "full report")))
    return SlackMessage(text=_notification(entries[0].text), blocks=(*_blocks(_pack(entries)[0]), footer))


def slack_text(*paragraphs: str, chart: Picture | None = None, footer: str = "") -> SlackMessage:
    """Plain text of any length and origin as one message. What does not fit is cut, and an ellipsis shows it."""
    small_print = [context(cut(escape(footer), 500))] if footer.strip() else []
    blocks = [block for paragraph in paragraphs for block in sections(escape(paragraph).split("\n"))] or [section("…")]
    if not fits(blocks + small_print):
        blocks = blocks[:48]
        while not fits([*blocks, section("…"), *small_print]):
            blocks.pop()
        blocks.append(section("…"))
    return SlackMessage(text=_notification(" ".join(paragraphs[:1])), blocks=(*blocks, *small_print), chart=chart)


def _choose(entries: list[DigestLine], frame: list[Block]) -> tuple[list[DigestLine], list[DigestLine]]:
    """What the digest shows, and what is left for its thread."""
    shown: list[DigestLine] = []
    rest: list[DigestLine] = []
    seen: Counter[str] = Counter()
    for entry in entries:
        seen[entry.kind] += 1
        has_room = seen[entry.kind] <= _ROOM[entry.kind] and fits(frame + _blocks([*shown, entry]))
        (shown if has_room else rest).append(entry)
    return shown, rest


def _pack(entries: list[DigestLine]) -> list[list[DigestLine]]:
    messages: list[list[DigestLine]] = []
    for entry in entries:
        if messages and fits(_blocks([*messages[-1], entry])):
            messages[-1].append(entry)
        else:
            messages.append([entry])
    return messages


def _message(entries: list[DigestLine]) -> SlackMessage:
    return SlackMessage(text=_notification(entries[0].lead or entries[0].text), blocks=tuple(_blocks(entries)))


def _blocks(entries: list[DigestLine], with_buttons: bool = True) -> list[Block]:
    blocks: list[Block] = []
    for (_, incident_id), together in groupby(entries, lambda entry: (entry.kind, entry.incident_id)):
        lines = list(together)
        blocks += sections(map(_mrkdwn, lines))
        blocks += sections(filter(None, map(_references, lines)))  # apart, so that cutting a long line spares them
        if incident_id and with_buttons:
            blocks.append(buttons(incident_id))
    return blocks


def _mrkdwn(entry: DigestLine) -> str:
    return " ".join(filter(None, (entry.icon, entry.lead and f"*{escape(entry.lead)}*", escape(entry.text))))


def _references(entry: DigestLine) -> str:
    """The only text that pings or links."""
    mentions = [f"<!subteam^{owner}>" if owner.startswith("S") else f"<@{owner}>" for owner in entry.mentions]
    return " · ".join([*mentions, *(f"<{html.escape(url, False)}|{escape(label)}>" for url, label in entry.links)])


def _notification(text: str) -> str:
    return cut(escape(text), _NOTIFICATION_LIMIT)
