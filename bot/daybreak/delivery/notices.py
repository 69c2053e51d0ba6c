"""Tells `[owner]` when Daybreak itself fails."""

import hashlib
import logging
from datetime import UTC, datetime

from sqlalchemy import Connection

from daybreak.config.settings import Settings
from daybreak.core.secrets import redact
from daybreak.delivery.channels import channels_by_recipient
from daybreak.state.outbox import Draft, enqueue

log = logging.getLogger(__name__)

NOTICE = "(owner)"
"""The job that notices belong to."""


def tell_owner(connection: Connection, settings: Settings, headline: str, cause: str, advice: str = "") -> None:
    """Queue a notice. The same headline and cause are told once a day, however many runs or replicas meet them."""
    sender = "Daybreak" if settings.name == "Daybreak" else f"Daybreak for {settings.name}"
    headline, cause = f"{sender}: {headline}", redact(cause)
    log.error("%s. %s", headline, cause)
    paragraphs = [text for text in (headline, cause, advice) if text]
    today, drafts = datetime.now(UTC).date().isoformat(), []
    for recipient, channel in channels_by_recipient(settings.owner).items():
        key = hashlib.sha256(repr((today, recipient, headline, cause)).encode()).hexdigest()[:32]
        drafts.append(Draft(recipient, channel(settings).format_notice(paragraphs), key=key))
    enqueue(connection, NOTICE, today, drafts, settings.service.message_lifetime)
