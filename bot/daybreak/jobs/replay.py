"""Runs a report over past mornings, as live runs would have, with a state that is thrown away."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from pydantic import SecretStr

from daybreak.alerting.ledger import preview
from daybreak.config.channels import Recipients, StateSettings
from daybreak.config.project import Config
from daybreak.core.errors import DaybreakError, InputError
from daybreak.core.observed import Snapshot
from daybreak.core.period import Period, midnight
from daybreak.dataset.earlier import as_read_before
from daybreak.dataset.project import project_dataset
from daybreak.delivery.routing import subject_of
from daybreak.forecast.engine.panels import reusing
from daybreak.jobs.run import store_messages
from daybreak.jobs.schedule import Schedule, periods_due
from daybreak.project import Project, clock_at, now
from daybreak.render.templating import Words
from daybreak.reporting.build import build, read_for, reading_end
from daybreak.reporting.request import ReportOutput, ReportRequest

_MOST_DAYS = 731
_STAND_IN = SecretStr("https://replay.invalid")  # `route` needs a recipient. Nothing dispatches this state's outbox.
_DIGEST_SECTIONS = ("incidents", "metrics", "targets", "record")  # the others show only on the page


@dataclass(frozen=True)
class Alert:
    key: tuple[str, ...]
    """What it tells of, apart from its wording and figures."""
    text: str


@dataclass(frozen=True)
class Morning:
    at: datetime
    """The local time of the run."""
    period: Period
    verdict: str
    digest: str
    alerts: tuple[Alert, ...]


@dataclass(frozen=True)
class Difference:
    """One period under two configs."""

    at: datetime
    own: Morning | None
    other: Morning | None
    lost: tuple[Alert, ...]
    gained: tuple[Alert, ...]
    """The alerts that only the other config sends."""


def replay(config: Config, name: str, first: date, last: date) -> Iterator[Morning]:
    """The runs that were due on the days from `first` through `last`."""
    with _throwaway(config, name) as project:
        due = _due(project, name, first, last)
        project = project.for_period(project.config.report(name).period)
        if not project.settings.is_by_hour:
            yield from _mornings(project, name, due, read_for(project, ReportRequest(name, max(due))))
            return
        # Only a few weeks of a log's hours are read, so each day needs a read of its own.
        for _, runs in groupby(due.items(), key=lambda run: project.local(run[1]).date()):
            day = dict(runs)
            with clock_at(max(day.values())):
                snapshot = read_for(project, ReportRequest(name, max(day)))
            yield from _mornings(project, name, day, snapshot)


def _mornings(project: Project, name: str, due: Mapping[Period, datetime], snapshot: Snapshot) -> Iterator[Morning]:
    # The engine's forecast of a date never depends on later ones, so all the mornings can share one pass.
    names = project.settings.metrics_of(project.config.report(name), snapshot.retention_grain)
    passes = [m.scores.replay for m in preview(project, project_dataset(project, snapshot), names).metrics.values()]
    for period, moment in due.items():
        request = ReportRequest(name, period, writes=False)
        with clock_at(moment), reusing(passes):
            cut = as_read_before(snapshot, reading_end(project), moment, project.settings.calendar.week_start)
            try:
                output = build(project, request, cut)
            except InputError as error:  # such as a review of a campaign that had not begun
                yield Morning(project.local(moment), period, "failed", str(error), ())
                continue
            with project.state.begin() as connection:
                store_messages(connection, project, request, output)
        yield Morning(project.local(moment), period, str(output.verdict), output.text, _alerts(project, output))


def compare(own: Sequence[Morning], other: Sequence[Morning]) -> list[Difference]:
    """The periods whose verdict or alerts differ."""
    ours, theirs = ({morning.period: morning for morning in side} for side in (own, other))
    found = []
    for period, either in sorted((theirs | ours).items()):
        a, b = ours.get(period), theirs.get(period)
        lost, gained = _lacking(a, b), _lacking(b, a)
        if lost or gained or not (a and b and a.verdict == b.verdict):
            found.append(Difference(either.at, a, b, lost, gained))
    return found


def _lacking(one: Morning | None, other: Morning | None) -> tuple[Alert, ...]:
    keys = {alert.key for alert in other.alerts} if other else set()
    return tuple(alert for alert in one.alerts if alert.key not in keys) if one else ()


@contextmanager
def _throwaway(config: Config, name: str) -> Iterator[Project]:
    """The project with an empty state and output folder, and none of its recipients."""
    report, nobody = config.report(name), dict(Recipients())
    sections = tuple(section for section in report.shown_sections if section in _DIGEST_SECTIONS)
    reports = {each: settings.model_copy(update=nobody) for each, settings in config.reports.items()}
    reports[name] = reports[name].model_copy(update={"webhooks": (_STAND_IN,), "sections": sections or ("incidents",)})
    with TemporaryDirectory(prefix="daybreak-") as folder:
        apart = {"output": Path(folder), "state": StateSettings(), "owner": Recipients()}
        settings, as_written = config.settings.model_copy(update=apart), config.as_written.model_copy(update=apart)
        project = Project(replace(config, settings=settings, as_written=as_written, reports=reports))
        try:
            yield project
        finally:
            project.state.dispose()


def _due(project: Project, name: str, first: date, last: date) -> dict[Period, datetime]:
    """A report with no schedule is taken to run at 08:00, or each hour if that is its period."""
    report, zone, today = project.config.report(name), project.settings.timezone, project.local(now()).date()
    if first > last:
        raise InputError(f"--from {first} is later than --to {last}. Swap them.")
    if last > today:
        raise InputError(f"--to {last} has not come yet in {zone}. Use {today} or earlier.")
    if (last - first).days >= _MOST_DAYS or first.year < 1900:
        raise InputError(f"A replay covers {_MOST_DAYS} days at most. Check --from {first}.")
    cron = report.schedule or ("5 * * * *" if report.period == "hour" else "0 8 * * *")
    since, until = (
        (midnight(day).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) - timedelta(seconds=1))
        for day in (first, last + timedelta(days=1))
    )
    due = periods_due(project, Schedule(cron, report.timezone or zone, report.period), since, min(until, now()))
    if not due:
        raise InputError(f"The report '{name}' was not due from {first} to {last}. Its schedule is '{cron}'.")
    return due


def _alerts(project: Project, output: ReportOutput) -> tuple[Alert, ...]:
    """What routing announced: changes to incidents, and late or failing data."""
    if not (brief := output.brief):
        raise DaybreakError("The run gave no Brief.")
    changes, alerts = {subject_of(change): change for change in brief.changes}, []
    say = Words(project.settings.style, brief.metrics) if changes else None
    for subject in (announcement.subject for announcement in output.routing.announcements):
        if say and (change := changes.get(subject)):
            where = change.incident.segment if change.incident else change.scope
            alerts.append(Alert((change.kind, change.metric, str(where)), say.change(change)))
        else:
            alerts.append(Alert((subject,), f"Data: {subject.replace(' 00:00:00', '')}."))
    return tuple(alerts)
