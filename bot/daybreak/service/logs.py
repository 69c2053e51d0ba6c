"""Logs on standard error, with secrets removed."""

import json
import logging
from datetime import UTC, datetime

from daybreak.core.secrets import redact

_FIELDS = ("job", "period", "status", "kind", "recipient", "user", "channel", "command")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": super().format(record),
            **{name: str(getattr(record, name)) for name in _FIELDS if hasattr(record, name)},
        }
        return json.dumps({name: redact(value) for name, value in entry.items()})


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def log_as_json() -> None:
    """For the service: one object a line, with our own progress and everybody's warnings."""
    _log_to_stderr(logging.getLogger(), _Json())
    logging.getLogger("daybreak").setLevel(logging.INFO)
    logging.captureWarnings(True)


def log_plainly() -> None:
    """For a person at a terminal: our own warnings."""
    _log_to_stderr(logging.getLogger("daybreak"), _Plain())
    logging.getLogger("daybreak.delivery.routing").setLevel(logging.CRITICAL)  # the command prints the owner's notices


def _log_to_stderr(logger: logging.Logger, formatter: logging.Formatter) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logger.handlers = [handler]
