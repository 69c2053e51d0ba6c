"""Keeps secrets out of logs, reports and tracebacks."""

import re

_known: set[str] = set()
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)\S+(@)")
_SHORTEST = 4  # hiding anything shorter would mangle ordinary words


def remember_secret(secret: str) -> None:
    if len(secret) >= _SHORTEST:
        _known.add(secret)


def known_secrets() -> frozenset[str]:
    """For a child process, which did not read the config itself."""
    return frozenset(_known)


def redact(text: str) -> str:
    """Text from a driver or a server passes through here before anyone sees or stores it."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "***")
    return _URL_PASSWORD.sub(r"\1***\2", text)
