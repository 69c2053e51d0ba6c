"""One row for each message and recipient, written before it is sent."""

import hashlib
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Literal, Self

from pydantic import BaseModel
from sqlalchemy import Boolean, Column, ColumnElement, Connection, Integer, LargeBinary, Table, Text, func, select

from daybreak.state.database import Moment, insert_new, metadata, upsert
from daybreak.state.runs import period_key

_CONTENT_GRACE = timedelta(hours=1)  # newer content is not pruned, since its message may not be committed yet

outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("job", Text, nullable=False),
    Column("period", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("recipient", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("attachment", Text),
    Column("thread", Text),
    Column("status", Text, nullable=False, index=True),
    Column("created_at", Moment, nullable=False),
    Column("retry_at", Moment, nullable=False),
    Column("expires_at", Moment, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("in_doubt", Boolean, nullable=False),
    Column("receipt", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("doubts", Integer, nullable=False, server_default="0"),
)
# Kept in the database so that any replica can send them, and keyed by hash so that fifty recipients share one PDF.
contents = Table(
    "contents",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Column("stored_at", Moment, nullable=False),
)


@dataclass(frozen=True)
class Payload:
    kind: str
    """Decides which channel sends it, and how that reads `content`."""
    content: bytes
    attachment: bytes | None = None

    @classmethod
    def of(cls, kind: str, model: BaseModel, attachment: bytes | None = None) -> Self:
        return cls(kind, model.model_dump_json().encode(), attachment)


@dataclass(frozen=True)
class Draft:
    recipient: str
    payload: Payload
    thread: str | None = None
    """The key of the message that this one replies to."""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Names the message to Slack and in its Message-ID. A draft whose key is already stored is dropped."""


@dataclass(frozen=True)
class Message:
    id: int
    key: str
    job: str
    period: str
    kind: str
    recipient: str
    content: str
    attachment: str | None
    thread: str | None
    status: Literal["pending", "sent", "failed"]
    created_at: datetime
    retry_at: datetime
    expires_at: datetime
    attempts: int
    in_doubt: bool
    """An attempt began, and nobody knows whether the provider took it."""
    receipt: str
    """The provider's id for the message, such as Slack's timestamp."""
    detail: str
    doubts: int
    """How many attempts have an unknown outcome."""

    @classmethod
    def unstored(cls, job: str, period: str, recipient: str, kind: str) -> Self:
        """For a payload that goes straight to a channel, and has no row."""
        now = datetime.now(UTC)
        row = _pending(now, timedelta(0))
        row |= {"id": 0, "key": uuid.uuid4().hex, "job": job, "period": period, "kind": kind, "recipient": recipient}
        row |= {"content": "", "attachment": None, "thread": None, "created_at": now, "in_doubt": False, "receipt": ""}
        return cls(**row)

    @property
    def pdf_name(self) -> str:
        return f"{self.job}-{period_key(self.period)}.pdf"

    @property
    def is_withdrawable(self) -> bool:
        """It has failed, or is queued with no attempt that may have arrived."""
        return self.status == "failed" or (self.status == "pending" and not self.in_doubt)


def enqueue(connection: Connection, job: str, period: str, drafts: Iterable[Draft], lifetime: timedelta) -> None:
    now = datetime.now(UTC)

    @cache
    def store(data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        upsert(connection, contents, {"digest": digest, "data": data, "stored_at": now}, keep=["data"])
        return digest

    for draft in drafts:
        payload, row = draft.payload, _pending(now, lifetime)
        row |= {"key": draft.key, "recipient": draft.recipient, "thread": draft.thread, "kind": payload.kind}
        row |= {"content": store(payload.content), "attachment": payload.attachment and store(payload.attachment)}
        row |= {"job": job, "period": period, "created_at": now, "in_doubt": False, "receipt": ""}
        insert_new(connection, outbox, [row])


def revive_failed(connection: Connection, jobs: Collection[str], since: datetime, lifetime: timedelta) -> None:
    """Queue again the failed messages written from `since` on, and those of each job's latest period."""
    other = outbox.alias()
    latest = select(func.max(other.c.period)).where(other.c.job == outbox.c.job).scalar_subquery()
    is_wanted = outbox.c.job.in_(jobs) & ((outbox.c.created_at >= since) | (outbox.c.period == latest))
    pending = _pending(datetime.now(UTC), lifetime)
    connection.execute(outbox.update().where(outbox.c.status == "failed", is_wanted).values(pending))


def hasten_messages(connection: Connection, later_than: datetime) -> bool:
    """Make due now the unsent messages that were timed, or given up, later than that. Returns whether any was."""
    expired_early = (outbox.c.status == "failed") & (outbox.c.created_at <= datetime.now(UTC))
    is_ahead = ((outbox.c.status == "pending") | expired_early) & (outbox.c.retry_at > later_than)
    if not connection.scalar(select(outbox.c.id).where(is_ahead).limit(1)):
        return False
    connection.execute(outbox.update().where(is_ahead).values(status="pending", retry_at=datetime.now(UTC)))
    return True


def _pending(now: datetime, lifetime: timedelta) -> dict[str, Any]:
    untried = {"attempts": 0, "doubts": 0, "detail": ""}
    return untried | {"status": "pending", "retry_at": now, "expires_at": now + lifetime}


def update_message(connection: Connection, message: Message, **values: Any) -> None:
    connection.execute(outbox.update().where(outbox.c.id == message.id).values(values))


def read_payload(connection: Connection, message: Message) -> Payload:
    is_needed = contents.c.digest.in_([message.content, message.attachment])
    data = dict(connection.execute(select(contents.c.digest, contents.c.data).where(is_needed)).all())
    return Payload(message.kind, data[message.content], data[message.attachment] if message.attachment else None)


def _messages(connection: Connection, *conditions: ColumnElement[bool]) -> list[Message]:
    rows = connection.execute(select(outbox).where(*conditions).order_by(outbox.c.id)).mappings()
    return [Message(**row) for row in rows]


def messages_by_key(connection: Connection, keys: Collection[str]) -> list[Message]:
    return _messages(connection, outbox.c.key.in_(keys))


def messages_of(connection: Connection, job: str, period: str) -> list[Message]:
    return _messages(connection, outbox.c.job == job, outbox.c.period == period)


def pending_messages(connection: Connection, recipient: str | None = None) -> list[Message]:
    conditions = [outbox.c.recipient == recipient] if recipient else []
    return _messages(connection, outbox.c.status == "pending", *conditions)


def unsent_messages(connection: Connection) -> list[Message]:
    return _messages(connection, outbox.c.status.in_(("pending", "failed")))


def prune_outbox(connection: Connection, before: datetime) -> None:
    """Old records go. So does the content of all that was sent, which is nearly all of the space."""
    connection.execute(outbox.delete().where(outbox.c.status != "pending", outbox.c.expires_at < before))
    unsent = select(outbox.c.id).where(outbox.c.status != "sent")
    needed = unsent.where((outbox.c.content == contents.c.digest) | (outbox.c.attachment == contents.c.digest))
    is_settled = contents.c.stored_at < datetime.now(UTC) - _CONTENT_GRACE
    connection.execute(contents.delete().where(is_settled, ~needed.exists()))
