import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from daybreak.state.database import open_state
from daybreak.state.leases import Lease, LeaseLost, hold, leases
from tests.support.network import eventually


@pytest.fixture
def engine(state_url):
    return open_state(state_url)


def test_of_many_takers_one_gets_the_lease(engine):
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: Lease(engine, "work", 600).take(), range(8))) == 1


def test_a_released_lease_is_free_at_once(engine):
    with hold(engine, "work", 600) as first, hold(engine, "work", 600) as second:
        assert first and second is None
    with hold(engine, "work", 600) as third:
        assert third


def test_a_holder_that_stalled_can_neither_write_nor_release(engine):
    stalled = Lease(engine, "work", 0.01)
    assert stalled.take()
    time.sleep(0.02)
    assert Lease(engine, "work", 600).take()
    with pytest.raises(LeaseLost), stalled.transaction():
        pass
    stalled.release()
    assert not Lease(engine, "work", 600).take()


def test_a_held_lease_is_renewed(engine):
    def expiry():
        with engine.connect() as connection:
            return connection.scalar(select(leases.c.expires_at))

    with hold(engine, "work", 0.2):
        first = expiry()
        eventually(lambda: expiry() > first)
