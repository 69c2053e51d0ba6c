"""Works through the outbox. Each recipient has a queue and a lease of its own, so none can hold up another."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from threading import Event

from sqlalchemy import Connection

from daybreak.core.errors import describe
from daybreak.core.secrets import redact
from daybreak.delivery.channels import CHANNELS, channel_for
from daybreak.delivery.channels.base import Channel, Permanent, Temporary, Undelivered, Unverifiable
from daybreak.delivery.routing import NOTICE, tell_owner
from daybreak.project import Project
from daybreak.state.leases import Lease, hold
from daybreak.state.outbox import Message, Payload, messages_by_key, pending_messages, read_payload, update_message

log = logging.getLogger(__name__)

Lane = type[Channel] | None
LANES: list[Lane] = [*CHANNELS, None]
"""Each has its own threads, so a hung mail server does not delay Slack. None has the kinds that no channel sends."""
_CONNECTIONS = 3  # open at once in each lane; Microsoft 365 allows no more
_MOST_COPIES = 3  # attempts of unknown outcome, for a message that cannot be looked for
_ROLLOUT = timedelta(minutes=15)  # how long a message to an unknown recipient waits for a replica with newer settings


@dataclass(frozen=True)
class Dispatcher:
    project: Project
    stopping: Event = field(default_factory=Event)

    def deliver(self) -> None:
        """Try each message that is due, and then the notices of any that failed for good."""
        with ThreadPoolExecutor(len(LANES)) as pool:
            list(pool.map(self.deliver_lane, LANES))
            list(pool.map(lambda lane: self.deliver_lane(lane, NOTICE), LANES))

    def deliver_lane(self, lane: Lane, job: str | None = None) -> None:
        with self.project.state.connect() as connection:
            due = _due(pending_messages(connection))
        recipients = {m.recipient: None for m in due if channel_for(m.kind) is lane and job in (None, m.job)}
        channels = {kind: channel(self.project.settings) for channel in CHANNELS for kind in channel.kinds}
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            list(pool.map(lambda recipient: self._drain(channels, recipient), recipients))

    def _drain(self, channels: dict[str, Channel], recipient: str) -> None:
        with hold(self.project.state, f"delivery to {recipient}", self.project.settings.service.lease_seconds) as lease:
            while lease and not self.stopping.is_set():
                with lease.transaction() as connection:
                    due = _due(pending_messages(connection, recipient))
                    if not due:
                        return
                    message, payload = due[0], read_payload(connection, due[0])
                    parents = messages_by_key(connection, [message.thread] if message.thread else [])
                    # Written before the send, so that after a crash the row shows that it may have arrived.
                    counts = {"attempts": message.attempts + 1, "doubts": message.doubts + 1}
                    update_message(connection, message, in_doubt=True, **counts)
                self._send(channels.get(message.kind), lease, message, payload, parents[0].receipt if parents else "")

    def _send(self, channel: Channel | None, lease: Lease, message: Message, payload: Payload, thread: str) -> None:
        about = {"job": message.job, "period": message.period, "kind": message.kind, "recipient": message.recipient}
        try:
            if not channel:
                raise Permanent(f"No channel sends messages of the kind '{message.kind}'. Is a replica out of date?")
            if message.doubts >= _MOST_COPIES and message.kind not in channel.findable:
                raise Unverifiable(
                    f"A message to {message.recipient} was sent {message.doubts} times and never confirmed, so it may "
                    f"have arrived each time. Ask before you send it again. {message.detail}".strip()
                )
            receipt = channel.send(message, self._address(channel, message), payload, thread or None)
        except Exception as error:
            failure = error if isinstance(error, Undelivered) else Permanent(describe(error), in_doubt=True)
            reason, is_unexpected = redact(str(failure)), failure is not error
            # `tell_owner` logs a report's permanent failure as an error, so it needs no warning here.
            level = logging.INFO if isinstance(error, Permanent) and message.job != NOTICE else logging.WARNING
            log.log(level, f"Not delivered to {message.recipient}. {reason}", extra=about, exc_info=is_unexpected)
            with lease.transaction() as connection:
                self._record_failure(connection, message, failure)
        else:
            # Recorded even if the lease has been lost, or its new holder would send the message again.
            with self.project.state.begin() as connection:
                update_message(connection, message, status="sent", in_doubt=False, receipt=receipt, detail="")
            log.info("Delivered", extra=about)

    def _address(self, channel: Channel, message: Message) -> str:
        """Taken from the current config, so that a recipient who was removed gets nothing that was queued."""
        config = self.project.config
        recipients = config.settings.owner if message.job == NOTICE else config.reports.get(message.job)
        if recipients and (address := channel.addresses(recipients).get(message.recipient)):
            return address
        failure = Temporary if datetime.now(UTC) - message.created_at < _ROLLOUT else Permanent
        raise failure(f"{message.recipient} no longer receives {message.job}.")

    def _record_failure(self, connection: Connection, message: Message, failure: Undelivered) -> None:
        settings, now = self.project.settings, datetime.now(UTC)
        in_doubt = (message.in_doubt or failure.in_doubt) and not isinstance(failure, Unverifiable)
        outcome = {"in_doubt": in_doubt, "doubts": message.doubts + failure.in_doubt, "detail": redact(str(failure))}
        if isinstance(failure, Temporary) and now < message.expires_at:
            pause = max(settings.service.pause_after(message.attempts + 1), timedelta(seconds=failure.retry_after))
            update_message(connection, message, retry_at=now + pause, **outcome)
            return
        update_message(connection, message, status="failed", retry_at=now, **outcome)
        if message.job != NOTICE:
            advice = "`daybreak status` lists what was not delivered. After the fix, `daybreak resend` sends it."
            fate = "may not have been delivered" if isinstance(failure, Unverifiable) else "was not delivered"
            tell_owner(connection, settings, f"the report '{message.job}' {fate}", str(failure), advice)


def _due(pending: list[Message]) -> list[Message]:
    """A message waits for its thread, and for earlier ones of its kind to its recipient.

    So updates arrive in order and a Retry-After holds for the whole queue, while a stuck upload delays no text.
    """
    now, keys = datetime.now(UTC), {message.key for message in pending}
    first: dict[tuple[str, str], Message] = {}
    for message in pending:
        first.setdefault((message.recipient, message.kind), message)
    return [message for message in first.values() if message.retry_at <= now and message.thread not in keys]


def flush_outbox(project: Project, *, wait: bool) -> None:
    """Send what is due. With `wait`, stay for retries about as long as a failing run is retried.

    Whatever is still pending then is sent by `serve`, or by the next `run` or `resend`.
    """
    service = project.settings.service
    deadline = time.monotonic() + wait * service.pause_after(service.run_attempts).total_seconds()
    dispatcher = Dispatcher(project)
    dispatcher.deliver()
    while time.monotonic() < deadline:
        with project.state.connect() as connection:
            if not pending_messages(connection):
                return
        time.sleep(min(service.poll_seconds, service.retry_seconds))
        dispatcher.deliver()


def describe_unsent(message: Message) -> str:
    state = "Not delivered" if message.status == "failed" else "Still queued"
    channel = channel_for(message.kind)
    what = f" ({label})" if channel and (label := channel.kinds[message.kind]) else ""
    return f"{state}: {message.recipient}{what}. {message.detail}".strip()
