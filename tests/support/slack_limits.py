"""Slack's published limits on a message, and what would make it ping somebody."""

import json
import re

_CONTROL = re.compile(r"<[!@#]")
_BARE_MENTION = re.compile(r"(?<!\w)@(here|channel|everyone)\b")
_COUNTS = {"context": ("elements", 10), "actions": ("elements", 25)}


def check_message(message):
    """The limits that a `chat.postMessage` body breaks."""
    blocks = message.get("blocks") or []
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    kinds = [block.get("type") for block in blocks]
    rules = {
        "over 50 blocks": len(blocks) > 50,
        "blocks too long": sum(len(text["text"]) for text in _objects(blocks, "mrkdwn", "plain_text")) > 12_000,
        "text over 40,000": len(message.get("text") or "") > 40_000,
        "no text": not blocks and not message.get("text"),
        "bad block ids": len(ids) != len(set(ids)) or any(len(name) > 255 for name in ids),
        "more than one table": kinds.count("table") > 1,
        "more than two visualizations": kinds.count("data_visualization") > 2,
        "empty or long text": any(not 0 < len(t["text"]) <= 3000 for t in _objects(blocks, "mrkdwn", "plain_text")),
        "bad button": any(_is_bad_button(button) for button in _objects(blocks, "button")),
    }
    return [rule for rule, broken in rules.items() if broken] + [
        f"bad {block.get('type')} block: {json.dumps(block)[:200]}" for block in blocks if _is_bad_block(block)
    ]


def pings(message):
    """The texts in a message that Slack would turn into a mention."""
    texts = list(_objects(message.get("blocks") or [], "mrkdwn"))
    found = [t["text"] for t in texts if _CONTROL.search(t["text"])]
    found += [t["text"] for t in texts if not t.get("verbatim") and _BARE_MENTION.search(t["text"])]
    top = message.get("text") or ""
    return found + [top] * bool(_CONTROL.search(top) or (message.get("link_names") and _BARE_MENTION.search(top)))


def words(message):
    """All the text that a reader of the message sees."""
    texts = [text["text"] for text in _objects(message.get("blocks") or [], "mrkdwn", "plain_text", "raw_text")]
    return "\n".join(texts) or message.get("text", "")


def buttons(message):
    return list(_objects(message.get("blocks") or [], "button"))


def _objects(value, *types):
    if isinstance(value, dict):
        if value.get("type") in types:
            yield value
        yield from _objects(list(value.values()), *types)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _objects(item, *types)


def _is_bad_button(button):
    return len(button["text"]["text"]) > 75 or len(button.get("value", "")) > 2000 or len(button.get("url", "")) > 3000


def _is_bad_block(block):
    match block.get("type"):
        case "section":
            fields = block.get("fields", [])
            return not (fields or "text" in block) or len(fields) > 10 or any(len(f["text"]) > 2000 for f in fields)
        case "header":
            return block["text"]["type"] != "plain_text" or len(block["text"]["text"]) > 150
        case "context" | "actions":
            key, most = _COUNTS[block["type"]]
            return not 0 < len(block[key]) <= most
        case "image":
            sources = len(block.get("slack_file", {})) + ("image_url" in block)
            return sources != 1 or not 0 < len(block.get("alt_text", "")) <= 2000
        case "markdown":
            return not 0 < len(block["text"]) <= 12_000
        case "table":
            size = sum(len(cell.get("text", "")) for row in block["rows"] for cell in row)
            return len(block["rows"]) > 100 or max(map(len, block["rows"])) > 20 or size > 10_000
    return block.get("type") not in ("divider", "rich_text", "data_table", "data_visualization")
