"""Block Kit pieces that keep data as text and stay within Slack's limits."""

import html
import json
import re
from collections.abc import Iterable

from daybreak.render.messages import Block

EXPECTED, REAL, MUTE = "expected", "real", "mute"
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
