"""Throwaway projects, and the command line as a user runs it."""

import contextlib
import io
import sys
from dataclasses import dataclass
from textwrap import dedent
from unittest import mock

from daybreak.cli import main
from daybreak.project import Project


def write_project(folder, config, **reports):
    """Write config.toml and a file in reports/ for each keyword, then open the project."""
    (folder / "reports").mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(dedent(config))
    for name, text in reports.items():
        (folder / "reports" / f"{name}.toml").write_text(dedent(text))
    return Project.open(folder / "config.toml")


@dataclass
class Result:
    code: int
    out: str
    err: str


def daybreak(*arguments):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["daybreak", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    return Result(code, out.getvalue(), err.getvalue())
