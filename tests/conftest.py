import gc
import os

import pytest
import time_machine
from hypothesis import settings

pytest_plugins = [
    "tests.support.databases",
    "tests.support.stand_ins",
    "tests.support.trino",
    "tests.support.warehouses",
]

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_runtest_setup():
    """Each report run collects garbage twice. That takes most of its time unless the imported libraries are exempt."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def no_proxy():
    """slack-sdk takes a proxy from the environment even for loopback addresses."""
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        os.environ.pop(name, None)


@pytest.fixture
def clock():
    """The morning on which the simulated shop's last day has loaded."""
    from tests.support.shops import DAY, morning_after

    with time_machine.travel(morning_after(DAY)) as traveller:
        yield traveller


@pytest.fixture
def cheap_pdf(monkeypatch):
    """Most of a small run's time is the PDF."""
    monkeypatch.setattr("daybreak.reporting.build.report_pdf", lambda *_: b"%PDF")


@pytest.fixture(autouse=True, scope="session")
def compiled_engine():
    """Or whichever test came first would see the note that it is being compiled."""
    from daybreak.forecast.models import DEFAULT, load_model

    load_model(DEFAULT)


@pytest.fixture
def slack():
    from tests.support.slack import FakeSlack

    with FakeSlack() as fake:
        yield fake


@pytest.fixture
def smtp(tmp_path):
    from tests.support.smtp import FakeSmtp

    with FakeSmtp(tmp_path) as fake:
        yield fake


@pytest.fixture(params=["sqlite", "postgresql"])
def state_url(request, tmp_path):
    """An empty database of each kind that can hold the state."""
    return (
        f"sqlite:///{tmp_path}/state.sqlite" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )
