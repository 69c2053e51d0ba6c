"""Keeps secrets out of logs, reports and tracebacks.

A driver that quotes a secret may cut it short, change its case, escape it or split it up. So any long enough piece of
a secret is hidden, in each of its usual spellings.
"""

import html
import json
import os.path
import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote, quote_plus, unquote

_SHORTEST = 4  # characters; hiding anything shorter would mangle ordinary words
_PIECE = 8  # characters in a row that give part of a secret away
_WORD = re.compile(r"[A-Z]?[a-z]{1,10}|[A-Z]{1,10}")
_NUMBER_OR_DATE = re.compile(r"-?\d{1,9}(\.\d{1,6})?|\d{4}-\d\d-\d\d")
_CREDENTIAL_NAME = re.compile(
    r"pass|pwd|token|secret|key|credential|authorization|salt|signature|(^|_)(pin|pw|sig|auth)$", re.I
)
_URL = re.compile(r"[\w+.-]+://")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)\S+(@)")
_OWN_PASSWORD = re.compile(r"^([\w+.-]+://[^/:]*:)(.+)(@[^@/:?]*)", re.DOTALL)
_URL_OPTION = re.compile(r"[?&;]([^=&;]+)=([^&;]+)")


@dataclass(frozen=True, order=True)
class KnownSecret:
    text: str
    stand_in: str = "***"
    has_secret_pieces: bool = True
    """False for a URL or a path, whose pieces, such as `postgresql`, are all over ordinary messages."""


_known: set[KnownSecret] = set()
_plain_variables: dict[str, str] = {}


def remember_secret(secret: str, stand_in: str = "***") -> None:
    is_url = bool(_URL.match(secret))
    if len(secret) >= _SHORTEST:
        _known.add(KnownSecret(secret, stand_in, has_secret_pieces=not is_url))
    if is_url:
        remember_credentials(secret)


def remember_credentials(url: str) -> None:
    """A URL's password and secret options. In a web address, such as a webhook's, the path is the credential."""
    found = [value for name, value in _URL_OPTION.findall(url) if names_a_secret(name)]
    if match := _OWN_PASSWORD.match(url):
        # A parser ends a password at its first unescaped @, and then quotes the rest as the host's name.
        _, has_tail, tail = match[2].partition("@")
        found += [match[2], *re.split("[@/:?#]", match[2]), *([tail + match[3]] if has_tail else [])]
    if url.startswith("http") and len(path := "".join(url.split("/", 3)[3:])) >= _PIECE:
        found.append(path)
    _known.update(KnownSecret(text) for text in found if len(text) >= _SHORTEST)


def remember_variable(name: str, value: str) -> None:
    """A value from the environment is secret, unless it is a short word, a number or a date under a harmless name."""
    stand_in = f"${{{name}}}"
    is_plain = _WORD.fullmatch(value) or _NUMBER_OR_DATE.fullmatch(value)
    if len(value) < _SHORTEST or (is_plain and not names_a_secret(name)):
        _plain_variables[value] = stand_in
    elif os.path.isdir(value) or os.path.isfile(value):  # noqa: PTH112, PTH113 (Path raises for a long name)
        _known.add(KnownSecret(value, stand_in, has_secret_pieces=False))
    else:
        remember_secret(value, stand_in)


def names_a_secret(name: str) -> bool:
    """Whether a variable or a driver's option is one such as `API_TOKEN` or `private_key_file_pwd`."""
    return bool(_CREDENTIAL_NAME.search(name)) and not name.lower().endswith(("_file", "_path"))


def known_secrets() -> frozenset[KnownSecret]:
    """For a child process, which did not read the config itself."""
    return frozenset(_known)


def inherit_secrets(secrets: frozenset[KnownSecret]) -> None:
    _known.update(secrets)


def redact(text: str) -> str:
    """Text from a driver or a server passes through here before anyone sees or stores it."""
    # Where two cover the same text, the variable's name wins, since it tells the reader what to look at.
    found = [(start, end, secret.stand_in) for secret in known_secrets() for start, end in _whole(secret.text, text)]
    found += [(*span, "***") for s in known_secrets() if s.has_secret_pieces for span in _pieces(s.text, text)]
    parts, shown_from = [], 0
    for start, end, stand_in in sorted(found, key=lambda span: (span[0], -span[1], span[2])):
        if start >= shown_from:
            parts += [text[shown_from:start], stand_in]
        shown_from = max(shown_from, end)
    return _URL_PASSWORD.sub(r"\1***\2", "".join(parts) + text[shown_from:])


def without_variables(sql: str) -> str:
    """A query with `${NAME}` in place of every value from the environment, secret or not."""
    sql = redact(sql)
    for value, stand_in in _plain_variables.items():
        sql = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_]|\w*\}})", stand_in, sql)
    return sql


def without_credentials(url: str) -> str:
    """The same before and after a password or a token in the URL is rotated."""
    url = _URL_OPTION.sub(
        lambda option: f"{option[0][0]}{option[1]}=***" if names_a_secret(option[1]) else option[0], url
    )
    return _OWN_PASSWORD.sub(r"\1***\3", url)


def _whole(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """A secret that is an ordinary word is not looked for inside longer ones."""
    lowered = _lower(text)
    for spelling in _spellings(secret):
        if spelling in lowered:
            pattern = rf"(?<![a-z]){spelling}(?![a-z])" if spelling.isalpha() and _WORD.fullmatch(secret) else None
            yield from (match.span() for match in re.finditer(pattern or re.escape(spelling), lowered))


def _pieces(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Runs of text that are part of the secret, except for an ordinary word in it, such as `password`."""
    lowered, (pieces, short_tokens, words) = _lower(text), _parts_of(secret)
    runs: list[list[int]] = []
    for start in (start for start in range(len(text)) if lowered[start : start + _PIECE] in pieces):
        if runs and start <= runs[-1][1]:
            runs[-1][1] = start + _PIECE
        else:
            runs.append([start, start + _PIECE])
    yield from ((start, end) for start, end in runs if re.sub(r"^[\W_]+|[\W_]+$", "", lowered[start:end]) not in words)
    if short_tokens:
        yield from (token.span() for token in re.finditer(r"[^\W_]+", lowered) if token[0] in short_tokens)


@cache
def _parts_of(secret: str) -> tuple[set[str], set[str], set[str]]:
    """In lower case: its pieces, the shorter tokens that a SQL parser may quote alone, and its ordinary words."""
    pieces = {each[start : start + _PIECE] for each in _spellings(secret) for start in range(len(each) - _PIECE + 1)}
    tokens = re.findall(r"[^\W_]+", secret)
    words = {token.lower() for token in tokens if _WORD.fullmatch(token)}
    short = {_lower(token) for token in tokens if _SHORTEST <= len(token) < _PIECE and not token.isdigit()}
    return pieces, short - words, words


@cache
def _spellings(secret: str) -> set[str]:
    """In lower case."""
    spellings = set()
    for text in (secret, unquote(secret)):
        raw = text.encode(errors="backslashreplace")
        spellings |= {text, " ".join(text.split()), text.replace("'", "''"), text.replace("''", "'")}
        spellings |= {quote(raw), quote(raw, safe=""), quote_plus(raw), b64encode(raw).decode().rstrip("=")}
        spellings |= {repr(text)[1:-1], repr(raw)[2:-1], json.dumps(text)[1:-1], html.escape(text)}
    return {_lower(spelling) for spelling in spellings if len(spelling) >= _SHORTEST}


def _lower(text: str) -> str:
    """Of the same length, so that positions hold. Only a dotted capital I grows in lower case."""
    return text.replace("İ", "i").lower()
