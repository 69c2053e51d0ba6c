"""The heavy part of a run: from the warehouse to files and unsent messages."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from daybreak.alerting.watch import watch
from daybreak.brief.model import Brief
from daybreak.config.style import StyleSettings
from daybreak.core.errors import DaybreakError, describe
from daybreak.core.files import replacing, write_file
from daybreak.core.memory import release_memory
from daybreak.core.observed import Snapshot
from daybreak.core.period import Period
from daybreak.core.secrets import redact
from daybreak.core.segment import Segment
from daybreak.dataset.completeness import late_metrics
from daybreak.dataset.snapshot import read_snapshot
from daybreak.delivery.addressing import Addresser, Mailbag
from daybreak.delivery.recipients import named_recipients
from daybreak.project import Project, now
from daybreak.render.digest import digest_text
from daybreak.render.pages import report_html, report_pdf
from daybreak.reporting.compose import compose
from daybreak.reporting.news import new_changes, openings_in
from daybreak.reporting.order import Built, Order
from daybreak.reporting.record import issue_forecasts
from daybreak.state.announcements import announced_to
from daybreak.state.outbox import messages_of
from daybreak.state.runs import find_run


def build(project: Project, order: Order) -> Built:
    report = project.config.report(order.report)
    metrics = project.settings.metrics_of(report)
    snapshot = _read(project, order, metrics)
    if order.may_wait and (late := [name for name in late_metrics(project, snapshot) if name in metrics]):
        return Built(late_metrics=tuple(late))

    release_memory()
    watched = watch(project, snapshot, live=order.live)
    changes, cursor = None, None
    if order.live:
        issue_forecasts(project, watched)
        changes, cursor = new_changes(project, order, metrics, Segment.of(report.segment))
    brief = compose(project, order.report, order.period, snapshot, watched, changes=changes, sent_late=order.late)

    faults = {name: reason for name, reason in snapshot.faults.items() if name in metrics}
    del snapshot, watched
    release_memory()
    documents = _Documents(brief, project.settings.style)
    bag, replaced = _address(project, order, documents, faults) if order.send else (Mailbag(), ())
    is_quiet = order.send and report.has_recipients and not bag.drafts
    files = documents.write(order.out or project.folder("reports"), _file_stem(project, order), with_pdf=not is_quiet)
    return Built(
        files=files,
        text=digest_text(brief, project.settings.style),
        problems=(*_once_each(faults), *documents.problems),
        drafts=tuple(bag.drafts),
        announcements=tuple(bag.announcements) if order.live else (),
        cursor=cursor,
        replaced=replaced,
    )


def _read(project: Project, order: Order, metrics: tuple[str, ...]) -> Snapshot:
    hourly = any(metric.grain == "hour" for metric in project.settings.metrics.values())
    end = order.end or Period.containing(project.local(now()), "hour" if hourly else "day").start
    snapshot = read_snapshot(project, end, refresh=order.refresh, live=order.live)
    if metrics and all(name in snapshot.faults for name in metrics):
        raise DaybreakError(f"No metric could be read. {snapshot.failures[metrics[0]]}")
    return snapshot


def _once_each(faults: Mapping[str, str]) -> list[str]:
    """A log's metrics fail for one reason, which is worth saying once."""
    names_of: dict[str, list[str]] = {}
    for name, fault in faults.items():
        names_of.setdefault(fault.removeprefix(name), []).append(name)
    return [", ".join(names) + cause for cause, names in names_of.items()]


def _address(
    project: Project, order: Order, documents: "_Documents", unread: Collection[str]
) -> tuple[Mailbag, tuple[str, ...]]:
    """The messages, and the keys of those that they replace. Only a forced run repeats a digest."""
    report, brief = project.config.report(order.report), documents.brief
    with project.state.connect() as connection:
        earlier = messages_of(connection, order.report, order.claim)
        served = {message.recipient for message in earlier if not order.force}
        # A live run moves the cursor, so it must still bring any news to those who have the digest.
        recipients = {name: kind for name, kind in named_recipients(report).items() if order.live or name not in served}
        replaced = tuple(message.key for message in earlier if order.force and message.is_withdrawable)
        told = [a for a in announced_to(connection, recipients if order.live else ()) if a.carrier not in replaced]
    # A backdated run's changes come from a replay. They show in its digest and join no thread.
    always = order.force or not report.alerts_only or (not order.live and bool(brief.changes))
    openings = openings_in(project, brief) if order.live else []
    addresser = Addresser(brief, documents.style, lambda: documents.pdf, told, openings, unread, threaded=order.live)
    return addresser.address(recipients, always=recipients.keys() - served if always else ()), replaced


def _file_stem(project: Project, order: Order) -> str:
    """A sent report's files are the record of what people were told, so a preview goes beside them."""
    stem = f"{order.report}-{order.period.key}"
    if order.send or order.out:
        return stem
    with project.state.connect() as connection:
        run = find_run(connection, order.report, order.claim)
        was_sent = (run and run.status == "done") or messages_of(connection, order.report, order.claim)
    return f"{stem}.preview" if was_sent else stem


@dataclass
class _Documents:
    brief: Brief
    style: StyleSettings
    problems: list[str] = field(default_factory=list)

    @cached_property
    def pdf(self) -> bytes | None:
        try:
            return report_pdf(self.brief, self.style)
        except Exception as error:  # the rest of the report is still worth sending
            self.problems.append(f"The PDF could not be made. {redact(describe(error))}")
            return None

    def write(self, folder: Path, stem: str, *, with_pdf: bool) -> tuple[Path, ...]:
        contents = {
            "html": report_html(self.brief, self.style).encode(),
            "pdf": self.pdf if with_pdf else None,
            "json": self.brief.model_dump_json(indent=1).encode(),
        }
        return tuple(_write(folder / f"{stem}.{suffix}", data) for suffix, data in contents.items() if data)


def _write(path: Path, data: bytes) -> Path:
    with replacing(path) as partial:
        write_file(partial, data)
    return path
