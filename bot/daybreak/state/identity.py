"""Whose state and output folder these are. Another project must be refused, while the same one may change.

A project has no fixed id, since a copy would carry it too. It is known by its name, its sources and its recipients,
and the further a config is from the place where the project was last seen, the fewer of those may differ.
"""

import filecmp
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError
from sqlalchemy import Boolean, Column, Connection, Integer, Table, Text, select, text

from daybreak.core.errors import ConfigError
from daybreak.core.files import replacing
from daybreak.state.database import metadata, upsert
from daybreak.state.outbox import outbox

identity = Table(
    "identity",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("content", Text, nullable=False),
    Column("replaces_lost_state", Boolean, nullable=False),
)
_MARKER = "project.json"


class ForeignState(ConfigError):
    """The state or the output folder belongs to another project."""


class Identity(BaseModel, frozen=True):
    """A field is empty where it is not known, as in a state that version 0.1.0 wrote."""

    name: str = ""
    host: str = ""
    file: str = ""
    """The main config file."""
    output: str = ""
    state: str = ""
    warehouse: str = ""
    """Digests of where those three are."""
    definitions: dict[str, str] = {}
    """By metric."""
    data_files: dict[str, str] = {}
    """By metric, for those that read a file."""
    recipients: list[str] = []
    has_own_reports: bool = False

    def succeeding(self, last: Self | None, what: str, same_as: str | None, *, is_in_output: bool) -> Self:
        """What to store in place of `last`. Raises if `what` belongs to another project."""
        if last is None:
            return self
        has_moved = self._has_moved_from(last, is_in_output)
        differences = list(self._differences(last, is_copy=not has_moved and self._is_beside(last)))
        # A project may be edited in its place. A new container has a new host name, and perhaps one edit too.
        allowed = 2 if has_moved else 1 if last.file in ("", self.file) else 0
        if len(differences) > allowed and same_as != (last.file or self.file):
            whose = f"the project '{last.name}' ({last.file} on {last.host})" if last.file else "another project"
            raise ForeignState(
                f"{what} belongs to {whose}, which differs from '{self.name}' in its {' and '.join(differences)}. "
                "Give each project its own output and state.url. If the two are one project, set "
                f"same_as = '{last.file or self.file}' in [state]."
            )
        # A replica does not take the original's place, or a copy could be edited into another project unnoticed.
        place = last.model_dump(include={"host", "file", "output", "data_files"})
        is_replica = not has_moved and last.file not in ("", self.file)
        kept = {
            "has_own_reports": self.has_own_reports or last.has_own_reports,
            "recipients": self.recipients or last.recipients,
        }
        return self.model_copy(update=kept | (place if is_replica else {}))

    def _has_moved_from(self, last: Self, is_in_output: bool) -> bool:
        """Whether the config is where it was, is gone from there, or has brought its output folder along."""
        if is_in_output and last.output and last.output != self.output:
            return True
        return last.host == self.host and not _is_another_file(last.file, self.file)

    def _is_beside(self, last: Self) -> bool:
        return last.host == self.host and last.file != self.file

    def _differences(self, last: Self, *, is_copy: bool) -> Iterator[str]:
        """Beside the original, one changed source is a difference. Elsewhere it may be an edit on its way out."""
        if last.name and last.name != self.name:
            yield "name"
        shared = self.definitions.keys() & last.definitions.keys()
        same = {name for name in shared if last.definitions[name] in ("", self.definitions[name])}
        if is_copy:
            same = {name for name in same if _same_data(self.data_files.get(name), last.data_files.get(name))}
        has_other_metrics = bool(last.definitions) and (not same or (is_copy and same != shared))
        if has_other_metrics or last.warehouse not in ("", self.warehouse):
            yield "sources"
        if last.recipients and self.recipients and not set(last.recipients) & set(self.recipients):
            yield "recipients"


def read_identity(connection: Connection) -> Identity | None:
    """None for a new state. One from version 0.1.0 is known by what it has judged and sent."""
    if content := connection.scalar(select(identity.c.content)):
        return Identity.model_validate_json(content)
    # Not through its module, which the listening process cannot afford to import.
    metrics = connection.scalars(text("select distinct metric from verdicts")).all()
    # Reports' names are file names, and the names of Daybreak's own jobs are in brackets.
    recipients = connection.scalars(select(outbox.c.recipient).where(~outbox.c.job.startswith("(")).distinct()).all()
    if not metrics and not recipients:
        return None
    return Identity(definitions=dict.fromkeys(metrics, ""), recipients=recipients, has_own_reports=bool(recipients))


def save_identity(connection: Connection, project: Identity, *, replaces_lost_state: bool) -> None:
    row = {"id": 1, "content": project.model_dump_json(), "replaces_lost_state": replaces_lost_state}
    upsert(connection, identity, row, keep=["replaces_lost_state"])


def replaces_lost_state(connection: Connection) -> bool:
    """Whether this state was made because the project's earlier one had gone, and the owner has yet to be told."""
    return bool(connection.scalar(select(identity.c.replaces_lost_state)))


def accept_lost_state(connection: Connection) -> None:
    connection.execute(identity.update().values(replaces_lost_state=False))


def read_marker(output: Path) -> Identity | None:
    """Whose output folder it is. The marker is written once the project has a state."""
    try:
        return Identity.model_validate_json((output / _MARKER).read_bytes())
    except (OSError, ValidationError):
        return None


def write_marker(output: Path, project: Identity) -> None:
    with replacing(output / _MARKER) as partial:
        partial.write_text(project.model_dump_json(indent=1), encoding="utf-8")


def _is_another_file(theirs: str, ours: str) -> bool:
    try:
        return not Path(theirs).samefile(ours)
    except OSError as error:
        return isinstance(error, PermissionError)  # another user's project is still there


def _same_data(ours: str | None, theirs: str | None) -> bool:
    try:
        return not ours or not theirs or ours == theirs or filecmp.cmp(ours, theirs)
    except OSError:
        return True
