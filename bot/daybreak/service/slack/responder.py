"""Gets each answer from a warm worker process and posts it."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from threading import Thread

from daybreak.core.errors import DaybreakError
from daybreak.delivery.channels.base import Temporary, Undelivered
from daybreak.delivery.channels.slack import (
    BadBlocks,
    Blocks,
    ImageNotReady,
    send_when_ready,
    send_without_chart,
    slack_failures,
    upload_chart,
    web_client,
)
from daybreak.delivery.channels.webhook import post_to_url
from daybreak.jobs.worker import Interrupted, Worker
from daybreak.project import Project
from daybreak.render.messages import SlackMessage
from daybreak.service.logs import log_as_json
from daybreak.service.slack.request import Answer, Request
from daybreak.state.runs import last_activity

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 300  # the time limit of one answer
_LONGEST_PAUSE_SECONDS = 30  # before the one retry of a reply, whatever Slack's Retry-After asks
# Before each later try with a chart. A response_url takes five posts, and the answer itself may need three.
_IMAGE_PAUSE_SECONDS = (3, 30)
_THREADS = 4  # requests in progress at once, so that posting one answer does not delay the next


class Responder:
    """Answers are computed in a child process. Here they would hold the GIL and delay Slack's acknowledgements."""

    def __init__(self, current: Callable[[], Project]) -> None:
        self._current = current
        self._worker = Worker(log_as_json)
        self._threads = ThreadPoolExecutor(_THREADS)
        self._warmed_for: tuple[Project, datetime | None] | None = None

    def submit(self, request: Request, response_url: str) -> None:
        self._threads.submit(self._respond, request, response_url)

    def reply(self, decide: Callable[[], str], response_url: str) -> None:
        """Post the text that `decide` returns, if any. It runs on another thread, so it may ask Slack."""

        def work() -> None:
            with _logging_failures("An answer"):
                if text := decide():
                    self._post(_notice(text), response_url)

        self._threads.submit(work)

    def warm(self) -> None:
        """After each run the worker loads the new data, so that the first person to ask does not wait for it."""
        project = self._current()
        with project.state.connect() as connection:
            state = (project, last_activity(connection))
        if state != self._warmed_for:
            self._warmed_for = state
            for report in project.config.reports:  # one call each, so that a command can get in between
                self._worker.call(_ANSWER_SECONDS, _warm, project, report)
            log.info("Ready to answer from the stored data")

    def close(self) -> None:
        self._worker.close()
        self._threads.shutdown()

    def _respond(self, request: Request, response_url: str) -> None:
        about = {"user": request.user, "channel": request.channel, "command": request.button or request.text[:200]}
        try:
            answer = self._worker.call(_ANSWER_SECONDS, _answer, self._current(), self._with_channels(request))
            log.info("Answered", extra=about)
        except Interrupted:
            answer = _notice("Daybreak is restarting. Ask again in a minute.")
        except DaybreakError as error:
            # The cause may name data that this person cannot see.
            log.error("Could not answer. %s", error, extra=about)
            answer = _notice("Daybreak could not answer that. The reason is in its log.")
        self._post(answer, response_url)

    def _with_channels(self, request: Request) -> Request:
        """Slack is asked each time, so whoever leaves a channel loses its data at once."""
        config = self._current().config
        settings, served = config.settings.slack, {channel for r in config.reports.values() for channel in r.slack}
        assert settings, "a reload cannot remove [slack]"
        if not request.channel.startswith("D") or request.channel in served or request.user in settings.full_access:
            return request
        try:
            with slack_failures(""):
                pages = web_client(settings).users_conversations(
                    user=request.user, types="public_channel,private_channel", exclude_archived=True, limit=999
                )
                joined = {channel["id"] for page in pages for channel in page["channels"]}
        except Undelivered as error:
            log.error("Could not look up a member's channels. %s", error, extra={"user": request.user})
            return request
        return replace(request, member_of=tuple(sorted(joined & served)))

    def _post(self, answer: Answer, response_url: str) -> None:
        settings = self._current().settings.slack
        assert settings, "a reload cannot remove [slack]"
        audience = "in_channel" if answer.shared else "ephemeral"
        body = {"text": answer.message.text, "response_type": audience, "replace_original": False}

        def send(blocks: Blocks) -> None:
            try:
                post_to_url(response_url, body | {"blocks": blocks}, "an answer")
            except Temporary as error:
                if error.in_doubt:
                    raise
                time.sleep(min(error.retry_after or 1, _LONGEST_PAUSE_SECONDS))
                post_to_url(response_url, body | {"blocks": blocks}, "an answer")

        message = answer.message
        with _logging_failures("An answer"):
            file_id = message.chart and upload_chart(web_client(settings), message.chart, _log_omission)
            late_chart: Blocks = ()
            if file_id:
                blocks = message.blocks_with_chart(file_id)
                try:
                    send(blocks)
                    return
                except ImageNotReady:
                    late_chart = [block for block in blocks if block["type"] == "image"]
                except BadBlocks as error:
                    _log_omission("the chart", str(error))
            # The words are the whole answer, so they do not wait for their picture.
            send_without_chart(message, send, _log_omission)
            if late_chart:
                Thread(target=_send_late, args=[partial(send, late_chart)], daemon=True).start()


def _send_late(send_chart: Callable[[], None]) -> None:
    with _logging_failures("An answer's chart"):
        send_when_ready(send_chart, _IMAGE_PAUSE_SECONDS)


def _log_omission(part: str, reason: str) -> None:
    log.warning("Answering without %s. %s", part, reason)


@contextmanager
def _logging_failures(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("%s was not delivered. %s", what, error, exc_info=not isinstance(error, Undelivered))


def _notice(text: str) -> Answer:
    return Answer(SlackMessage(text=text, blocks=({"type": "section", "text": {"type": "plain_text", "text": text}},)))


def _answer(project: Project, request: Request) -> Answer:
    """This and `_warm` import in the worker, which keeps the analysis libraries out of the listening process."""
    from daybreak.service.slack.commands import answer

    return answer(project, request)


def _warm(project: Project, report: str) -> None:
    from daybreak.service.slack.commands import warm

    warm(project, report)
