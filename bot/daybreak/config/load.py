"""Reads and validates TOML. Every error names the file, the key and the fix."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from daybreak.config.base import Section
from daybreak.core.errors import ConfigError, suggest
from daybreak.core.secrets import names_a_secret, redact, remember_variable

S = TypeVar("S", bound=Section)
Location = Sequence[str | int]

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_QUERY_KEYS = ("sql", "where", "table")
_PATTERN_FIXES = {
    r"^[a-z][a-z0-9_]*$": "use lower-case letters, digits and underscores, starting with a letter",
    r"^[CGDZ][A-Z0-9]{8,}$": "use the channel's id, such as C0123456789, from the bottom of its About tab",
    r"^#[0-9a-fA-F]{6}$": "use a colour such as #2457a6",
    r"^[A-Z]{3}$": "use an ISO code such as USD",
}


def load_section(model: type[S], file: Path, folder: Path, *, as_written: bool = False) -> S:
    """Read `file` as `model`, resolving its paths against `folder`.

    With `as_written`, a credential in a query stays `${NAME}`. Such settings describe a project and cannot run.
    """
    try:
        raw = tomllib.loads(text := file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise ConfigError(f"{file} does not exist. Run `daybreak init`, or name the file with --config.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{file} cannot be read as TOML: {error}") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} cannot be read as TOML: {error}{_look_alike(text, error)}") from None
    try:
        return model.model_validate(_expand(raw, file, (), as_written), context={"folder": folder})
    except ValidationError as error:
        lines = [f"{file}: {_key(found['loc'])}: {_problem(model, found)}" for found in error.errors()]
        raise ConfigError(redact("\n".join(lines))) from None


def reason_of(error: ErrorDetails) -> str:
    """A validator's own words, without the label that Pydantic puts before them."""
    return error["msg"].removeprefix("Value error, ")


def _look_alike(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Text pasted from a page or a chat has curly quotes and no-break spaces, which an editor shows like plain ones."""
    if not (place := re.search(r"line (\d+), column (\d+)", str(error))):
        return ""
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    if character.isascii() or character.isalnum():
        return ""
    return f". That character is a {unicodedata.name(character, 'special one').lower()}. Type a plain one in its place."


def _expand(value: Any, file: Path, location: Location, as_written: bool) -> Any:
    if isinstance(value, dict):
        return {key: _expand(item, file, (*location, key), as_written) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, file, (*location, index), as_written) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    for name in _VARIABLE.findall(value):
        if not os.environ.get(name):
            raise ConfigError(f"{file}: {_key(location)}: the variable {name} is not set. Export it, then try again.")
        remember_variable(name, os.environ[name])
    keeps_credentials = as_written and location[-1] in _QUERY_KEYS
    return _VARIABLE.sub(lambda m: m[0] if keeps_credentials and names_a_secret(m[1]) else os.environ[m[1]], value)


def _key(location: Location) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    return "".join(parts).lstrip(".") or "top level"


def _problem(model: type[Section], error: ErrorDetails) -> str:
    match error["type"]:
        case "extra_forbidden":
            *parents, typed = error["loc"]
            return f"unknown key. {suggest(str(typed), _section_at(model, parents).model_fields)}"
        case "missing":
            return "this key is required. Add it."
        case "tuple_type":
            return 'this is a list. Write it as ["first", "second"], or as [[name]] for a list of tables.'
        case "string_pattern_mismatch":
            return _PATTERN_FIXES.get(error["ctx"]["pattern"], error["msg"])
    return reason_of(error).replace("Input should", "the value should")


def _section_at(model: type[Section], location: Location) -> type[Section]:
    """The section that holds the keys at `location`, stepping over list indexes and names that users choose."""
    parts = iter(location)
    for part in parts:
        annotation: Any = model.model_fields[str(part)].annotation
        if getattr(annotation, "__origin__", None) in (dict, tuple):
            next(parts)
        model = next(c for c in (annotation, *get_args(annotation)) if isinstance(c, type) and issubclass(c, Section))
    return model
