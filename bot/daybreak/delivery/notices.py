"""Tells `[owner]` when Daybreak itself fails."""

import hashlib
import logging
from datetime import UTC, datetime

from sqlalchemy import Connection

from daybreak.config.settings import Settings
from daybreak.core.secrets import redact
from daybreak.delivery.recipients import named_recipients
from daybreak.render.messages import Email
from daybreak.state.outbox import Draft, enqueue

log = logging.getLogger(__name__)

NOTICE = "(owner)"
"""The job that notices belong to."""


def tell_owner(connection: Connection, settings: Settings, headline: str, cause: str, advice: str = "") -> None:
    """Queue a notice. The same headline and cause are told once a day, however many runs or replicas meet them."""
    from daybreak.render.slack import slack_text  # brings pandas, which a process that only delivers can do without

    sender = "Daybreak" if settings.name == "Daybreak" else f"Daybreak for {settings.name}"
    headline, cause = f"{sender}: {headline}", redact(cause)
    log.error("%s. %s", headline, cause)
    paragraphs = [text for text in (headline, cause, advice) if text]
    email = Email(subject=" ".join(headline.split()), text="\n\n".join(paragraphs), html="", pictures=())
    today = datetime.now(UTC).date().isoformat()
    drafts = [
        Draft(
            kind,
            recipient,
            (email if kind == "email" else slack_text(*paragraphs)).model_dump_json().encode(),
            key=hashlib.sha256(repr((today, recipient, headline, cause)).encode()).hexdigest()[:32],
        )
        for recipient, kind in named_recipients(settings.owner).items()
    ]
    enqueue(connection, NOTICE, today, drafts, settings.service.message_lifetime)
