"""`daybreak notes`."""

from pathlib import Path
from typing import Annotated

import typer

from daybreak.cli import options
from daybreak.core.errors import InputError

_AUTHOR = "the analyst"


def notes(
    config: options.ProjectFile = Path("config.toml"),
    remove: Annotated[int | None, typer.Option("--remove", metavar="NUMBER", help="Remove this note.")] = None,
    unmute: Annotated[str | None, typer.Option("--unmute", metavar="METRIC", help="End this metric's mutes.")] = None,
) -> None:
    """List the notes and mutes that people have made, or remove one and tell the channels that it touched."""
    from daybreak.alerting import feedback
    from daybreak.catalog.metrics import metrics_of
    from daybreak.delivery.dispatch import flush_outbox
    from daybreak.project import Project
    from daybreak.render.templating import Words
    from daybreak.service.logs import log_plainly

    log_plainly()
    project = Project.open(config)
    metrics = metrics_of(project.settings)
    own = [mute for mute in feedback.active_mutes(project) if mute.metric == unmute]
    if unmute and not own:
        raise InputError(f"'{unmute}' is not muted.")
    if remove is not None:
        feedback.remove_note(project, remove, by=_AUTHOR)
    for mute in own:
        feedback.unmute(project, mute.metric, by=_AUTHOR, segment=mute.segment)
    if own or remove is not None:
        flush_outbox(project, wait=False)
    say = Words(project.settings.style, metrics)
    lines = [feedback.describe_note(say, note, None, metrics) for note in feedback.list_notes(project)]
    lines += [say.mute_notice(mute) for mute in feedback.active_mutes(project) if mute.metric in metrics]
    print(*lines or ["There is no note or mute."], sep="\n")
