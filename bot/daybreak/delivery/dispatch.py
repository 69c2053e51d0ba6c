"""Works through the outbox. Each recipient has a queue and a lease of its own, so none can hold up another."""

import logging
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from threading import Event

from sqlalchemy import Connection, Engine

from daybreak.config.project import Config
from daybreak.core.errors import describe
from daybreak.core.secrets import redact
from daybreak.delivery.channels import Channels
from daybreak.delivery.failure import Permanent, Temporary, Undelivered, Unverifiable
from daybreak.delivery.notices import NOTICE, tell_owner
from daybreak.state.leases import Lease, hold
from daybreak.state.outbox import Kind, Message, messages_by_key, pending_messages, read_content, update_message

log = logging.getLogger(__name__)

LANES: tuple[tuple[Kind, ...], ...] = (("slack", "file"), ("webhook",), ("email",))
"""Kinds that share a provider. Each lane has its own threads, so a hung mail server does not delay Slack."""
_CONNECTIONS = 3  # Microsoft 365 allows no more at once


@dataclass(frozen=True)
class Dispatcher:
    engine: Engine
    config: Config
    stopping: Event = field(default_factory=Event)

    def deliver(self) -> None:
        """Try each message that is due, and then the notices of any that failed for good."""
        with ThreadPoolExecutor(len(LANES)) as pool:
            list(pool.map(self.deliver_lane, LANES))
            list(pool.map(lambda kinds: self.deliver_lane(kinds, NOTICE), LANES))

    def deliver_lane(self, kinds: Collection[Kind], job: str | None = None) -> None:
        with self.engine.connect() as connection:
            pending = pending_messages(connection)
        recipients = {m.recipient: None for m in _due(pending) if m.kind in kinds and job in (None, m.job)}
        channels = Channels(self.config)
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            list(pool.map(lambda recipient: self._drain(channels, recipient), recipients))

    def _drain(self, channels: Channels, recipient: str) -> None:
        with hold(self.engine, f"delivery to {recipient}", self.config.settings.service.lease_seconds) as lease:
            while lease and not self.stopping.is_set():
                with lease.transaction() as connection:
                    due = _due(pending_messages(connection, recipient))
                    if not due:
                        return
                    message = due[0]
                    content = read_content(connection, message.content)
                    attachment = read_content(connection, message.attachment) if message.attachment else None
                    parents = messages_by_key(connection, [message.thread] if message.thread else [])
                    # Written first, so that whoever finds the row after a crash knows to check.
                    update_message(connection, message, in_doubt=True, attempts=message.attempts + 1)
                self._send(channels, lease, message, content, attachment, parents[0].receipt if parents else "")

    def _send(
        self, channels: Channels, lease: Lease, message: Message, content: bytes, attachment: bytes | None, thread: str
    ) -> None:
        about = {"job": message.job, "period": message.period, "kind": message.kind, "recipient": message.recipient}
        try:
            receipt = channels.send(message, content, attachment, thread or None)
        except Exception as error:
            failure = error if isinstance(error, Undelivered) else Permanent(describe(error), in_doubt=True)
            reason = redact(str(failure))
            # A report's final failure is logged as an error with the owner's notice, and a command ends with it.
            level = logging.INFO if isinstance(error, Permanent) and message.job != NOTICE else logging.WARNING
            log.log(
                level, "Not delivered to %s. %s", message.recipient, reason, extra=about, exc_info=failure is not error
            )
            with lease.transaction() as connection:
                self._record_failure(connection, message, failure)
        else:
            # Not under the lease: that the provider took it is true whoever holds the queue by now.
            with self.engine.begin() as connection:
                update_message(connection, message, status="sent", in_doubt=False, receipt=receipt, detail="")
            log.info("Delivered", extra=about)

    def _record_failure(self, connection: Connection, message: Message, failure: Undelivered) -> None:
        settings, now = self.config.settings, datetime.now(UTC)
        in_doubt = (message.in_doubt or failure.in_doubt) and not isinstance(failure, Unverifiable)
        outcome = {"in_doubt": in_doubt, "detail": redact(str(failure))}
        if isinstance(failure, Temporary) and now < message.expires_at:
            pause = max(settings.service.pause_after(message.attempts + 1), timedelta(seconds=failure.retry_after))
            update_message(connection, message, retry_at=now + pause, **outcome)
            return
        update_message(connection, message, status="failed", **outcome)
        if message.job != NOTICE:
            advice = "`daybreak status` lists what was not delivered. After the fix, `daybreak resend` sends it."
            tell_owner(connection, settings, f"the report '{message.job}' was not delivered", str(failure), advice)


def _due(pending: list[Message]) -> list[Message]:
    """A message waits for its thread, and for earlier ones of its kind to its recipient.

    So updates arrive in order and a Retry-After holds for the whole queue, while a stuck upload delays no text.
    """
    now, keys = datetime.now(UTC), {message.key for message in pending}
    first: dict[tuple[str, Kind], Message] = {}
    for message in pending:
        first.setdefault((message.recipient, message.kind), message)
    return [message for message in first.values() if message.retry_at <= now and message.thread not in keys]
