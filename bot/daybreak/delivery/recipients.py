"""The names under which recipients are stored."""

import hashlib

from pydantic import SecretStr

from daybreak.config.channels import Recipients
from daybreak.state.outbox import Kind


def webhook_name(url: SecretStr) -> str:
    """The URL is a secret, so the state and the logs hold only this."""
    return f"webhook {hashlib.sha256(url.get_secret_value().encode()).hexdigest()[:8]}"


def named_recipients(recipients: Recipients) -> dict[str, Kind]:
    """Each recipient once, with the kind of message that it takes."""
    kinds: dict[str, Kind] = {}
    kinds.update(dict.fromkeys(recipients.slack, "slack"))
    kinds.update(dict.fromkeys(map(webhook_name, recipients.webhooks), "webhook"))
    kinds.update(dict.fromkeys(recipients.email, "email"))
    return kinds
