"""Writes the command and config references from the code. Run it with `make references`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer.main
from pydantic.fields import FieldInfo

from daybreak.cli.app import app
from daybreak.config.base import Section
from daybreak.config.report import ReportSettings
from daybreak.config.settings import Settings

COMMANDS_INTRO = """# Commands

<!-- Written by `make references`. -->

Data goes to standard output, and progress to standard error. The exit code is 0 when done, 1 when a run or a delivery
failed, and 2 for bad usage, config or input. The analysis commands are also [Python functions](python.md).
"""
CONFIG_INTRO = """# Configuration

<!-- Written by `make references`. -->

A project is `config.toml` and one file per report in `reports/`, saved as UTF-8. It needs `[activity]` or at least one
`[metrics.NAME]`. `${NAME}` in any text reads that environment variable. Paths resolve against the folder of
`config.toml`. Without a `reports` folder, the built-in daily, weekly and monthly reports apply, and only write files.
"""


def commands_page() -> str:
    group: Any = typer.main.get_command(app)
    parts = [COMMANDS_INTRO]
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"daybreak {name}", terminal_width=116)
        parts.append(f"## {name}\n\n```\n{command.get_help(context)}\n```\n")
    return "\n".join(parts)


def config_page() -> str:
    tables = [*_tables(Settings, "config.toml", ""), *_tables(ReportSettings, "reports/NAME.toml", "")]
    return "\n".join([CONFIG_INTRO, *tables])


def _tables(model: type[Section], title: str, prefix: str) -> Iterator[str]:
    nested = {name: section for name, field in model.model_fields.items() if (section := _section(field))}
    rows = [_row(name, field) for name, field in model.model_fields.items() if name not in nested or field.description]
    yield "\n".join([f"## `{title}`\n", "| Key | Default | Meaning |", "|---|---|---|", *rows, ""])
    for name, section in nested.items():
        container = get_origin(model.model_fields[name].annotation)
        path = f"{prefix}{name}" + ".NAME" * (container is dict)
        yield from _tables(section, f"[[{path}]]" if container is tuple else f"[{path}]", f"{path}.")


def _section(field: FieldInfo) -> type[Section] | None:
    candidates = (field.annotation, *get_args(field.annotation))
    return next((c for c in candidates if isinstance(c, type) and issubclass(c, Section)), None)


def _row(name: str, field: FieldInfo) -> str:
    is_blank = field.default in (None, "", (), {}) or isinstance(field.default, Section)
    default = "" if is_blank else f"`{json.dumps(field.default, default=str)}`"
    choices = ", ".join(f"`{choice}`" for choice in _choices(field.annotation))
    meaning = f"{field.description} Choices: {choices}." if choices else field.description
    return f"| `{name}` | {'required' if field.is_required() else default} | {meaning} |"


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


PAGES = {"commands.md": commands_page, "configuration.md": config_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (Path(__file__).parent / file).write_text(page(), encoding="utf-8")
