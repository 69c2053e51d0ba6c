"""Locks that expire, so that work held by a dead process is taken up by another."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sqlalchemy import Column, ColumnElement, Connection, Engine, Table, Text, func, select, text

from daybreak.core.errors import DaybreakError, StateError
from daybreak.state.database import Moment, metadata, upsert

log = logging.getLogger(__name__)

_RENEWALS = 4  # times that a lease is renewed within its length, so that one failed renewal does not lose it
_IMPLAUSIBLE = timedelta(minutes=15)  # a lease that lasts this much too long was taken while the clock was ahead

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("expires_at", Moment, nullable=False),
)


class LeaseLost(DaybreakError):
    """This process stalled for longer than its lease, and another has taken over."""


@dataclass(frozen=True)
class Lease:
    engine: Engine
    name: str
    seconds: float
    holder: str = field(default_factory=lambda: uuid.uuid4().hex)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Renews the lease and locks its row, so that what is written inside comes from the one true holder."""
        with self.engine.begin() as connection:
            if connection.dialect.name == "postgresql":  # or a host that vanished here would keep the row locked
                connection.execute(text("set local idle_in_transaction_session_timeout = '60s'"))
            expiry = _clock(connection) + timedelta(seconds=self.seconds)
            if not connection.execute(leases.update().where(self._is_mine).values(expires_at=expiry)).rowcount:
                raise LeaseLost(f"Another process has taken over {self.name}.")
            yield connection

    @property
    def _is_mine(self) -> ColumnElement[bool]:
        return (leases.c.name == self.name) & (leases.c.holder == self.holder)

    def take(self) -> bool:
        with self.engine.begin() as connection:
            now = _clock(connection)
            expiry = now + timedelta(seconds=self.seconds)
            mine = {"name": self.name, "holder": self.holder, "expires_at": expiry}
            return upsert(connection, leases, mine, where=~leases.c.expires_at.between(now, expiry + _IMPLAUSIBLE))

    def renew_until(self, done: threading.Event) -> None:
        with suppress(LeaseLost):
            while not done.wait(self.seconds / _RENEWALS):
                try:
                    with self.transaction():
                        pass
                except StateError as error:
                    log.warning("Could not renew the lease on %s. %s", self.name, error)

    def release(self) -> None:
        with self.engine.begin() as connection:
            connection.execute(leases.delete().where(self._is_mine))


@contextmanager
def hold(engine: Engine, name: str, seconds: float) -> Iterator[Lease | None]:
    """The named lease, renewed until the block ends, or None while another process has it."""
    lease = Lease(engine, name, seconds)
    if not lease.take():
        yield None
        return
    done = threading.Event()
    threading.Thread(target=lease.renew_until, args=(done,), daemon=True).start()
    try:
        yield lease
    finally:
        done.set()
        lease.release()


def try_writing(engine: Engine) -> None:
    """Raises if the state is read-only, full or locked, none of which a read would show."""
    with engine.begin() as connection:
        upsert(connection, leases, {"name": "(probe)", "holder": uuid.uuid4().hex, "expires_at": _clock(connection)})


def _clock(connection: Connection) -> datetime:
    """Replicas go by the server's clock, since their own may disagree."""
    if connection.dialect.name == "postgresql":
        now: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
        return now
    return datetime.now(UTC)
