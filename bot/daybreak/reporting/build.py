"""The heavy part of a run: from the warehouse to files and unsent messages."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path

from daybreak.alerting.confirm import confirmed
from daybreak.alerting.ledger import evaluate_and_commit, follow_rotations, preview
from daybreak.brief.model import Brief
from daybreak.config.style import StyleSettings
from daybreak.core.errors import DaybreakError, InputError, describe
from daybreak.core.files import replacing
from daybreak.core.memory import release_memory
from daybreak.core.observed import Snapshot
from daybreak.core.period import Period
from daybreak.core.secrets import redact
from daybreak.core.segment import Segment
from daybreak.dataset.audience import Audience
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import read_snapshot
from daybreak.delivery.routing import Routing, route
from daybreak.forecast.models import DEFAULT, load_model
from daybreak.project import Project, now
from daybreak.render.digest import digest_text
from daybreak.render.pages import report_html, report_pdf
from daybreak.render.pdf import start_printer
from daybreak.render.typography import glyph_problem
from daybreak.reporting.compose import compose
from daybreak.reporting.index import write_index
from daybreak.reporting.news import new_changes, openings_in
from daybreak.reporting.request import ReportOutput, ReportRequest
from daybreak.reporting.tuning import OLD_DATA_DAYS
from daybreak.state.outbox import messages_of
from daybreak.state.runs import find_run

_LARGE_CELLS = 2_000_000  # with more, giving memory back between the stages is worth the time that it takes


def build(project: Project, request: ReportRequest, snapshot: Snapshot | None = None) -> ReportOutput:
    """A replay brings its own `snapshot`."""
    report = project.config.report(request.report)
    project = project.for_period(report.period)
    if request.writes and not report.alerts_only:
        start_printer()
    follow_rotations(project)
    if snapshot is None:
        with ThreadPoolExecutor(1) as meanwhile:
            meanwhile.submit(load_model, DEFAULT)  # while the warehouse answers
            snapshot = read_for(project, request)
    metrics = project.settings.metrics_of(report, snapshot.retention_grain)
    audience = Audience.of_report(project.config, request.report)
    dataset = project_dataset(project, snapshot, audience)
    is_large = sum(each.leaves.values.size for each in snapshot.metrics.values()) > _LARGE_CELLS
    release = release_memory if request.writes and is_large else lambda: None
    # A log's silence is told at once. Nobody can say that its hours will come.
    awaited = [name for name in metrics if not (report.period == "hour" and project.settings.has_hourly_form(name))]
    if not (request.may_wait and dataset.late.keys() & awaited):
        release()
        pause = project.settings.service.retry_seconds * request.may_wait
        snapshot, evaluation = confirmed(project, snapshot, preview(project, dataset, metrics), pause, audience)
        dataset = evaluation.dataset
    if request.may_wait and (late := [name for name in dataset.late if name in awaited]):
        return ReportOutput(late_metrics=tuple(late))

    changes, cursor = None, None
    if request.live:
        evaluation = evaluate_and_commit(project, snapshot, metrics, evaluation, audience)
        changes, cursor = new_changes(project, request, metrics, Segment.of(report.segment))
    brief = compose(project, request.report, request.period, evaluation, changes=changes, sent_late=request.late)

    drivers = {driver for name in metrics for driver in project.settings.drivers.get(name, ())}
    faults = {name: reason for name, reason in snapshot.faults.items() if name in metrics or name in drivers}
    faults |= {f.metric: f.reason for f in brief.failures if f.metric in dataset.metrics}  # such as a mistyped segment
    del snapshot, dataset, evaluation
    release()
    documents = _Documents(brief, project.settings.style)
    routing = _route(project, request, documents, faults) if request.send else Routing()
    if cursor and routing.holds_back and cursor.start is not None:
        cursor = replace(cursor, change=cursor.start)
    is_quiet = request.send and (report.has_recipients or report.alerts_only) and not routing.drafts
    files: tuple[Path, ...] = ()
    if not request.writes:
        text = digest_text(brief, project.settings.style)
        return ReportOutput(text=text, verdict=brief.verdict, routing=routing, cursor=cursor, brief=brief)
    try:
        files = documents.write(
            request.out or project.folder("reports"), _file_stem(project, request), with_pdf=not is_quiet
        )
        if not request.out:
            write_index(project)
    except OSError as error:
        problem = redact(f"The files cannot be written in {request.out or project.output}: {error.strerror}.")
        if not (request.send and report.has_recipients):
            raise InputError(problem) from None
        documents.problems.append(problem)  # the messages go through the state, which may be on another disk
    if not is_quiet and documents.font_problem:
        documents.problems.append(documents.font_problem)
    return ReportOutput(
        files=files,
        text=digest_text(brief, project.settings.style),
        problems=(*_once_each(faults), *documents.problems),
        verdict=brief.verdict,
        overdue=_overdue(brief) if request.live else (),
        old_data_ends=_end_of_old_data(brief),
        routing=routing,
        cursor=cursor,
    )


def reading_end(project: Project) -> datetime:
    """The local time up to which a run reads now."""
    hourly = project.settings.is_by_hour or any(metric.grain == "hour" for metric in project.settings.metrics.values())
    return Period.containing(project.local(now()), "hour" if hourly else "day").start


def read_for(project: Project, request: ReportRequest) -> Snapshot:
    metrics = project.settings.metrics_of(project.config.report(request.report))
    end = request.end or reading_end(project)
    snapshot = read_snapshot(project, end, refresh=request.refresh, live=request.live, metrics=metrics)
    if metrics and all(name in snapshot.faults for name in metrics):
        raise DaybreakError(f"No metric could be read. {snapshot.failures[metrics[0]]}")
    return snapshot


def _overdue(brief: Brief) -> tuple[str, ...]:
    """On a first late morning only readers are told. From the second on, the owner is too."""
    names: dict[datetime | None, list[str]] = {}
    for late in (late for late in brief.late if late.days):
        lag = timedelta(days=brief.metrics[late.metric].lag_days)
        names.setdefault(late.through and late.through + lag, []).append(late.metric)
    return tuple(
        f"{', '.join(metrics)}: " + (f"nothing complete since {day:%Y-%m-%d}." if day else "nothing complete yet.")
        for day, metrics in names.items()
    )


def _end_of_old_data(brief: Brief) -> date | None:
    ends = {late.metric: late.through for late in brief.late if late.through and late.days > OLD_DATA_DAYS}
    daily = [reading.metric for reading in brief.readings if brief.metrics[reading.metric].grain in ("hour", "day")]
    return max(ends[name] for name in daily).date() if daily and all(name in ends for name in daily) else None


def _once_each(faults: Mapping[str, str]) -> list[str]:
    """A log's metrics fail for one reason, which is worth saying once."""
    names_of: dict[str, list[str]] = {}
    for name, fault in faults.items():
        names_of.setdefault(fault.removeprefix(name), []).append(name)
    return [", ".join(names) + cause for cause, names in names_of.items()]


def _route(project: Project, request: ReportRequest, documents: "_Documents", unread: Collection[str]) -> Routing:
    brief, live, force = documents.brief, request.live, request.force
    openings = openings_in(project, brief) if live else []
    return route(
        project, brief, lambda: documents.pdf, request.claim, openings=openings, unread=unread, live=live, force=force
    )


def _file_stem(project: Project, request: ReportRequest) -> str:
    """A sent report's files are the record of what people were told, so a preview goes beside them."""
    stem = f"{request.report}-{request.period.key}"
    if request.send or request.out:
        return stem
    with project.state.connect() as connection:
        run = find_run(connection, request.report, request.claim)
        was_sent = (run and run.status == "done") or messages_of(connection, request.report, request.claim)
    return f"{stem}.preview" if was_sent else stem


@dataclass
class _Documents:
    brief: Brief
    style: StyleSettings
    problems: list[str] = field(default_factory=list)

    @cached_property
    def pdf(self) -> bytes | None:
        try:
            return report_pdf(self.brief, self.style, lambda: (self.font_problem, self.json))
        except Exception as error:  # the rest of the report is still worth sending
            self.problems.append(f"The PDF could not be made. {redact(describe(error))}")
            return None

    @cached_property
    def html(self) -> str:
        return report_html(self.brief, self.style)

    @cached_property
    def json(self) -> str:
        return self.brief.model_dump_json(indent=1)

    @cached_property
    def font_problem(self) -> str | None:
        """The page has all the text that the PDF and the charts draw."""
        return glyph_problem([self.html])

    def write(self, folder: Path, stem: str, *, with_pdf: bool) -> tuple[Path, ...]:
        pdf = self.pdf if with_pdf else None
        contents = {"html": self.html.encode(), "pdf": pdf, "json": self.json.encode()}
        return tuple(_write(folder / f"{stem}.{suffix}", data) for suffix, data in contents.items() if data)


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(data)
    return path
