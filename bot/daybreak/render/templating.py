"""Finds templates and sentences, a project's own first, and reports their mistakes by file and line."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, Self

from jinja2 import (
    ChoiceLoader,
    Environment,
    FileSystemBytecodeCache,
    FileSystemLoader,
    PrefixLoader,
    StrictUndefined,
    TemplateError,
    select_autoescape,
)
from jinja2.bccache import Bucket

from daybreak.config.style import StyleSettings
from daybreak.core.bundled import BUNDLED
from daybreak.core.errors import ConfigError
from daybreak.core.metric import Metric
from daybreak.render.charts.canvas import Palette, tone_of
from daybreak.render.numbers import NUMBER, PERCENT, Formatter
from daybreak.render.typography import FONTS, one_line, shorten

BUILT_IN = BUNDLED / "templates"


class _CompiledTemplates(FileSystemBytecodeCache):
    """Jinja keeps them in a private temporary folder. A report must not fail because that is gone or full."""

    @classmethod
    def if_possible(cls) -> Self | None:
        try:
            return cls(pattern="daybreak-%s.cache")
        except (OSError, RuntimeError):
            return None

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@lru_cache(maxsize=8)
def environment(style: StyleSettings) -> Environment:
    """An override reaches the file that it replaces as `builtin/NAME`, so that it can extend it."""
    folders = [style.templates, BUILT_IN] if style.templates else [BUILT_IN]
    templates = Environment(
        loader=ChoiceLoader([FileSystemLoader(folders), PrefixLoader({"builtin": FileSystemLoader(BUILT_IN)})]),
        bytecode_cache=_CompiledTemplates.if_possible(),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
    )
    templates.filters["shorten"] = shorten
    templates.globals.update(
        style=style,
        fmt=Formatter(style.locale),
        colours=Palette(style.accent),
        tone_of=tone_of,
        FONTS=FONTS,
        NUMBER=NUMBER,
        PERCENT=PERCENT,
    )
    return templates


@contextmanager
def naming_template_errors() -> Iterator[None]:
    try:
        yield
    except TemplateError as error:
        where = "A template is missing"
        for frame, line in traceback.walk_tb(error.__traceback__):
            # A macro that Python calls directly still has the line numbers of its compiled code.
            if template := frame.f_globals.get("__jinja_template__"):
                where = f"{template.filename}, line {template.get_corresponding_lineno(line)}"
            elif not frame.f_code.co_filename.endswith(".py"):
                where = f"{frame.f_code.co_filename}, line {line}"
        raise ConfigError(f"{where}: {error.message}") from error


# What a template's layout leaves before punctuation, and a full stop after a date that ends in one ("2. Apr.").
_SURPLUS = re.compile(r" (?=[.,;:](?: |$))|(?<=\w\.)\.(?= |$)")


class Words:
    """`say.target(status)` calls the macro `target` and gives one line of plain text, for each format to escape.

    A project's macro replaces the built-in one of its name, whichever file it is in.
    """

    def __init__(self, style: StyleSettings, metrics: Mapping[str, Metric]) -> None:
        names = [f"builtin/sentences/{path.name}" for path in sorted(BUILT_IN.glob("sentences/*.txt"))]
        if style.templates:
            names += [f"sentences/{path.name}" for path in sorted(style.templates.glob("sentences/*.txt"))]
        self._macros: dict[str, Callable[..., str]] = {}
        with naming_template_errors():
            for name in names:
                module = environment(style).get_template(name).make_module({"say": self, "metrics": metrics})
                self._macros |= vars(module)

    def __getattr__(self, name: str) -> Callable[..., str]:
        if name.startswith("_") or name not in self._macros:
            raise AttributeError(name)
        return partial(self._say, name)

    def _say(self, name: str, /, *arguments: Any, **options: Any) -> str:
        with naming_template_errors():
            return _SURPLUS.sub("", one_line(self._macros[name](*arguments, **options)))
