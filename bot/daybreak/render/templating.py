"""Finds templates, a project's own first, and reports their mistakes by file and line."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from jinja2 import (
    ChoiceLoader,
    Environment,
    FileSystemLoader,
    PrefixLoader,
    StrictUndefined,
    TemplateError,
    select_autoescape,
)

from daybreak.config.style import StyleSettings
from daybreak.core.bundled import BUNDLED
from daybreak.core.errors import ConfigError
from daybreak.render.charts.palette import Palette, tone_of
from daybreak.render.fonts import FONTS
from daybreak.render.numbers import NUMBER, PERCENT, Formatter
from daybreak.render.plain import shorten

BUILT_IN = BUNDLED / "templates"


@lru_cache(maxsize=8)
def environment(style: StyleSettings) -> Environment:
    """An override reaches the file that it replaces as `builtin/NAME`, so that it can extend it."""
    folders = [style.templates, BUILT_IN] if style.templates else [BUILT_IN]
    templates = Environment(
        loader=ChoiceLoader([FileSystemLoader(folders), PrefixLoader({"builtin": FileSystemLoader(BUILT_IN)})]),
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
