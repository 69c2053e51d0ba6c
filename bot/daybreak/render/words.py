"""Every sentence is a macro in `templates/sentences/`, written once and shared by all formats."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from daybreak.config.style import StyleSettings
from daybreak.core.metric import Metric
from daybreak.render.plain import one_line
from daybreak.render.templating import BUILT_IN, environment, naming_template_errors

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
