import pytest
import time_machine

from daybreak.reporting import build
from tests.support.shops import DAY, morning_after


@pytest.fixture
def clock():
    with time_machine.travel(morning_after(DAY)) as traveller:
        yield traveller


@pytest.fixture
def cheap_pdf(monkeypatch):
    """Most of a small run's time is the PDF."""
    monkeypatch.setattr(build, "report_pdf", lambda *_: b"%PDF")
