from dataclasses import dataclass

import pytest

from daybreak.delivery.dispatch import Dispatcher, flush_outbox
from daybreak.project import Project
from daybreak.state.outbox import enqueue, messages_of
from tests.support.shops import open_shop


@dataclass
class Outbox:
    project: Project

    def add(self, *drafts):
        with self.project.state.begin() as connection:
            enqueue(connection, "daily", "2026-03-10", drafts, self.project.settings.service.message_lifetime)

    def try_once(self):
        Dispatcher(self.project).deliver()

    def send(self, *drafts):
        """Deliver, retries included, and return the records."""
        self.add(*drafts)
        flush_outbox(self.project, wait=True)
        while any(message.status == "pending" for message in self.records()):
            flush_outbox(self.project, wait=True)
        return self.records()

    def records(self):
        with self.project.state.connect() as connection:
            return messages_of(connection, "daily", "2026-03-10")


@pytest.fixture
def make_outbox(tmp_path):
    return lambda config, report, service="", **more: Outbox(open_shop(tmp_path, config, service, daily=report, **more))
