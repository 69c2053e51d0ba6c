"""Tells the owner without the outbox, when the state that holds it is what has failed."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from daybreak.core.errors import describe
from daybreak.delivery.channels import channels_by_recipient
from daybreak.delivery.channels.base import Channel, Temporary
from daybreak.delivery.routing import NOTICE, notice_key, notice_text
from daybreak.project import Project
from daybreak.state.outbox import Message

log = logging.getLogger(__name__)

_TRIES = 3
_LONGEST_PAUSE_SECONDS = 2
_told: set[str] = set()
_telling = threading.Lock()


def tell_owner_directly(project: Project, headline: str, cause: str, advice: str = "") -> None:
    """Once a day for each headline. Other processes know that by an empty file, if the output folder takes one."""
    settings, folder = project.settings, project.settings.output / "notices"
    paragraphs = notice_text(settings, headline, cause, advice)
    with _telling:
        for recipient, channel_type in channels_by_recipient(settings.owner).items():
            key = notice_key(recipient, headline, str(project.config.file))
            with suppress(OSError):
                _told.update(path.name for path in folder.iterdir())
            if key not in _told and _send(channel_type(settings), recipient, key, paragraphs):
                _told.add(key)
                with suppress(OSError):
                    folder.mkdir(exist_ok=True)
                    (folder / key).touch()


def _send(channel: Channel, recipient: str, key: str, paragraphs: list[str]) -> bool:
    """Whether the matter is settled: it has arrived, it may have, or it never will."""
    payload = channel.format_notice(paragraphs)
    message = replace(Message.unstored(NOTICE, datetime.now(UTC).date().isoformat(), recipient, payload.kind), key=key)
    for _ in range(_TRIES):
        try:
            channel.send(message, channel.addresses(channel.settings.owner)[recipient], payload, None)
        except Exception as error:
            log.warning("Not delivered to %s. %s", recipient, describe(error))
            if isinstance(error, Temporary):
                message = replace(message, in_doubt=message.in_doubt or error.in_doubt)
                time.sleep(min(channel.settings.service.retry_seconds, _LONGEST_PAUSE_SECONDS))
                continue
        return True
    return message.in_doubt
