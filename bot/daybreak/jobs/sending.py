"""Empties the outbox for a command that has to end."""

import time

from daybreak.delivery.dispatch import Dispatcher
from daybreak.project import Project
from daybreak.state.outbox import Message, messages_of, pending_messages


def flush_outbox(project: Project, *, wait: bool) -> None:
    """Send what is due. With `wait`, stay for retries about as long as a failing run is retried.

    Whatever is still pending then is sent by `serve`, or by the next `run` or `resend`.
    """
    service = project.settings.service
    deadline = time.monotonic() + wait * service.pause_after(service.run_attempts).total_seconds()
    dispatcher = Dispatcher(project.state, project.config)
    dispatcher.deliver()
    while time.monotonic() < deadline:
        with project.state.connect() as connection:
            if not pending_messages(connection):
                return
        time.sleep(min(service.poll_seconds, service.retry_seconds))
        dispatcher.deliver()


def undelivered(project: Project, job: str, period: str) -> list[str]:
    with project.state.connect() as connection:
        messages = messages_of(connection, job, period)
    return list(dict.fromkeys(describe_unsent(message) for message in messages if message.status != "sent"))


def describe_unsent(message: Message) -> str:
    state = "Not delivered" if message.status == "failed" else "Still queued"
    what = " (the PDF)" if message.kind == "file" else ""
    return f"{state}: {message.recipient}{what}. {message.detail}".strip()
