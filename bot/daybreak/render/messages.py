"""Finished messages, as the outbox stores and sends them."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Block = dict[str, Any]
Tone = Literal["info", "success", "warning", "failure"]
EXPECTED, REAL, MUTE = "expected", "real", "mute"  # the action ids of an incident's buttons
SAMPLE_INCIDENT = "sample"  # the buttons' value in a test message


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Picture(_Stored):
    name: str
    """The file's name, which is also its Content-ID in an e-mail."""
    description: str
    png: bytes


class SlackMessage(_Stored):
    text: str
    """What notifications and screen readers show. It is already escaped."""
    blocks: tuple[Block, ...]
    chart: Picture | None = None

    def blocks_with_chart(self, file_id: str) -> list[Block]:
        """The blocks with the uploaded chart, which goes above the small print."""
        blocks = list(self.blocks)
        if self.chart:
            image = {"type": "image", "slack_file": {"id": file_id}, "alt_text": self.chart.description}
            blocks.insert(len(blocks) - (blocks[-1]["type"] == "context"), image)
        return blocks


class Plain(_Stored):
    """Text that is not escaped yet, since one message may go to several services."""

    lines: Sequence[str]
    tone: Tone = "info"
    subject: str = ""
    """The story that it is about."""


class Email(_Stored):
    subject: str
    text: str
    html: str
    pictures: tuple[Picture, ...] = ()
