"""`check --send-test`: a digest of simulated data, sent straight to every recipient. The state is not touched."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from daybreak.brief.model import Brief
from daybreak.core.errors import describe
from daybreak.core.finding import Finding
from daybreak.core.secrets import redact
from daybreak.delivery.channels import addresses_by_channel
from daybreak.delivery.channels.base import Channel, Undelivered
from daybreak.delivery.channels.slack import SlackChannel
from daybreak.jobs.run import run_report
from daybreak.project import Project
from daybreak.render.messages import SAMPLE_INCIDENT
from daybreak.render.pages import report_pdf
from daybreak.state.outbox import Message, Payload
from daybreak.state.runs import claim_of

_CONFIG = '[metrics.sample]\nfile = "sample.csv"\nlabel = "Sample metric"\n'
_DAYS = 120


def send_sample(project: Project) -> Iterator[Finding]:
    """For each recipient, the parts that were sent and a failure for each that was not. Nothing is retried."""
    settings, addresses = project.settings, addresses_by_channel(project.config)
    if not any(addresses.values()):
        yield Finding("failed", "Test", "There is nobody to send to. Add `slack`, `email` or `apprise` to a report.")
        return
    brief, pdf = _sample_brief(project), None
    try:
        pdf = report_pdf(brief, settings.style)
    except Exception as error:  # the other parts are still worth testing
        yield Finding("failed", "Test", f"The PDF could not be made. {redact(describe(error))}")
    for kind, named in addresses.items():
        payloads = kind(settings).format_digest(brief, lambda: pdf) if named else []
        for name, address in named.items():
            yield from _send(kind(settings), name, address, brief, payloads, absent=[] if pdf else ["the PDF"])
    if settings.slack and addresses[SlackChannel]:
        advice = "Click one while `daybreak serve` runs. It should answer that the buttons work."
        unanswered = "Nothing answers them until [slack] has an app_token or a signing_secret."
        yield Finding("note", "Test buttons", advice if settings.slack.takes_commands else unanswered)


def _send(
    channel: Channel, name: str, address: str, brief: Brief, payloads: Sequence[Payload], absent: Sequence[str]
) -> Iterator[Finding]:
    subject, thread = f"Test to {name}", None
    sent: list[str] = []
    failures: dict[str, str] = {}
    for payload in payloads:
        message = Message.unstored("test", claim_of(brief.period), name, payload.kind)
        parts = [channel.kinds[payload.kind] or "a reply"] if sent else list(channel.parts)
        try:
            receipt = channel.send(message, address, payload, thread)
        except Undelivered as error:
            failures[parts[0]] = str(error)
            if not sent:
                break
        else:
            thread = thread or receipt or None
            sent += [part for part in parts if part not in (*channel.left_out, *absent)]
    if sent:
        yield Finding("ok", subject, f"Sent {', '.join(sent)}.")
    for part, reason in (channel.left_out | failures).items():
        yield Finding("failed", subject, f"Could not send {part}. {redact(reason)}")


def _sample_brief(project: Project) -> Brief:
    """From a throwaway project whose one metric fell yesterday, so that the digest has a chart and buttons."""
    with TemporaryDirectory(prefix="daybreak-") as name:
        folder = Path(name)
        (folder / "config.toml").write_text(f'timezone = "{project.settings.timezone}"\n{_CONFIG}')
        _sample_rows(project.yesterday()).to_csv(folder / "sample.csv", index=False)
        throwaway = Project.open(folder / "config.toml")
        brief = run_report(throwaway, "daily", send=False).brief
        throwaway.state.dispose()
    assert brief, "a preview always writes its Brief"
    stories = tuple(
        story.model_copy(update={"incidents": tuple(replace(each, id=SAMPLE_INCIDENT) for each in story.incidents)})
        for story in brief.stories
    )
    marked = {"project": f"Test message from {project.settings.name}", "simulated": True, "stories": stories}
    return brief.model_copy(update=marked)


def _sample_rows(last: date) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(1000, 15, _DAYS).round()
    values[-1] = 600
    return pd.DataFrame({"date": pd.date_range(end=last, periods=_DAYS), "value": values})
