"""Reads a project's sources into one Snapshot. Each source fails alone, and is cached alone."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path

from daybreak.catalog.metrics import metrics_of
from daybreak.core.errors import DaybreakError, QueryError
from daybreak.core.metric import Metric
from daybreak.core.observed import Load, Snapshot
from daybreak.core.period import Period
from daybreak.core.secrets import redact
from daybreak.core.segment import Segment
from daybreak.dataset.formulas import declare_formulas
from daybreak.dataset.hours import with_sighting
from daybreak.project import CLOCK_SKEW, Project, now
from daybreak.warehouse import cache
from daybreak.warehouse.cache import CacheHeader, Stored
from daybreak.warehouse.connection import SharedConnection, is_ready
from daybreak.warehouse.readers import Reader, ReadOrder, readers_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inspection:
    """One source, as `check` reports it."""

    name: str
    queries: tuple[str, ...]
    snapshot: Snapshot
    notes: tuple[str, ...]


def read_snapshot(
    project: Project,
    end: datetime,
    *,
    refresh: bool = False,
    recheck: bool = False,
    keep: bool = True,
    live: bool = True,
    metrics: Sequence[str] | None = None,
) -> Snapshot:
    """The values before the local time `end`, of the sources that hold `metrics` or else of all.

    Only recent days are read where the cache has the rest, unless `refresh` is set. With `recheck`, so is all that
    the cache cannot be shown to have right. Without `keep` the cache is left as it is. Without `live` only a sound
    read is kept, so that an outage takes no data away from Slack.
    """
    with closing(_Session(project)) as session:
        parts = [
            _read(project, reader, end, session, [], refresh=refresh, recheck=recheck, keep=keep, live=live)
            for reader in _readers(project, metrics)
        ]
    return declare_formulas(_joined(parts, end, now()), _formulas(project))


def stored_snapshot(project: Project, metrics: Sequence[str] | None = None) -> Snapshot | None:
    """What the last runs read, without touching the warehouse. None if there is none for the present config."""
    parts = []
    for reader in _readers(project, metrics):
        if stored := _cached(project, reader, skip=["origins"]):
            parts.append(_snapshot(reader, stored))
    if not parts:
        return None
    oldest = min([part for part in parts if part.metrics] or parts, key=lambda part: part.read_at)
    return declare_formulas(_joined(parts, oldest.end, oldest.read_at), _formulas(project))


def inspect_sources(project: Project, end: datetime, metrics: Sequence[str] | None = None) -> list[Inspection]:
    """Read each source as the next run would, and store nothing."""
    inspections = []
    with closing(_Session(project)) as session:
        for reader in _readers(project, metrics):
            sent: list[str] = []
            snapshot = _read(project, reader, end, session, sent, refresh=False, recheck=False, keep=False, live=False)
            notes = reader.notes(snapshot) if snapshot.metrics else []
            notes += ["ready_sql says that loading has not finished."] * (not snapshot.load_of(reader.metrics[0]).ready)
            inspections.append(Inspection(reader.name, tuple(sent), snapshot, tuple(notes)))
    return inspections


class _Session(SharedConnection):
    """Also runs each readiness query once, however many sources share it."""

    def __init__(self, project: Project) -> None:
        super().__init__(project.settings)
        self._answers: dict[tuple[str, date], bool | DaybreakError] = {}

    def is_ready(self, metric: str, end: datetime, sent: list[str]) -> bool:
        """Whether the day of the metric's last date before `end` has loaded."""
        if not (sql := self._settings.ready_sql_of(metric)):
            return True
        day = Period.last_complete(end, self._settings.grain_of(metric)).last_day
        if (sql, day) not in self._answers:
            try:
                self._answers[sql, day] = is_ready(sql, self._settings, day, sent)
            except DaybreakError as error:
                self._answers[sql, day] = QueryError(f"Its ready_sql failed. {error}")
        if isinstance(answer := self._answers[sql, day], DaybreakError):
            raise answer
        return answer


def _readers(project: Project, metrics: Sequence[str] | None) -> list[Reader]:
    named = [report.segment for report in project.config.reports.values()]
    named += [target.segment for target in project.settings.targets]
    readers = readers_of(project.settings, [Segment.of(segment) for segment in named])
    needed = set(project.settings.needed_for(metrics or ()))
    return [reader for reader in readers if metrics is None or needed & set(reader.metrics)]


def _formulas(project: Project) -> list[Metric]:
    """Those not asked for are also worked out where their inputs were read, since they explain the others."""
    settings = project.settings
    names = list(filter(settings.inputs_of, settings.with_inputs(settings.metric_names)))
    names = [name for name in names if not (settings.is_by_hour and settings.needs_whole_days(name))]
    known = metrics_of(settings) if names else {}
    return [known[name] for name in names]


def _file(project: Project, reader: Reader) -> Path:
    return project.output / "cache" / reader.file_name


def _cached(project: Project, reader: Reader, skip: Sequence[str] = ()) -> Stored | None:
    """What was read while the clock was ahead does not count, or it would stand until that time came."""
    stored = cache.load(_file(project, reader), reader.key, skip)
    return stored if stored and stored.header.read_at <= now() + CLOCK_SKEW else None


def _read(
    project: Project,
    reader: Reader,
    end: datetime,
    session: _Session,
    sent: list[str],
    *,
    refresh: bool,
    recheck: bool,
    keep: bool,
    live: bool,
) -> Snapshot:
    moment, file = now(), _file(project, reader)
    end = min(end, project.local(moment))  # a day that is not over has no value yet
    last = _cached(project, reader)
    reconciles = timedelta(days=project.settings.warehouse.reconcile_days)
    previous = (
        last if last and last.tables and not refresh and moment - last.header.reconciled_at < reconciles else None
    )
    # A run for an earlier period, such as last week, must not take the newest days away from Slack.
    keep = keep and (last is None or last.header.end <= end)
    reconciled_at = previous.header.reconciled_at if previous else moment
    header = CacheHeader(
        key=reader.key,
        end=end,
        read_at=moment,
        reconciled_at=reconciled_at,
        ready=True,
        sightings=last.header.sightings if last else (),
    )
    try:
        ready = session.is_ready(reader.metrics[0], end, sent)
        keep = keep and (live or ready)
        trusted, doubted = (None, previous) if recheck else (previous, None)
        order = ReadOrder(end, project.local(moment), session, trusted, keep, sent, doubted)
        facts, tables = reader.read(order)
        if last:
            last.tables.clear()  # they may be as large as the new ones, and a failure loads them again
        stored = Stored(header.model_copy(update={"facts": facts, "ready": ready}), tables)
        snapshot = _loaded(reader, stored, last.header.newest if last else None)
        hourly = next((each for each in snapshot.metrics.values() if each.total.grain == "hour"), None)
        sightings = with_sighting(header.sightings, hourly, order.seen_at) if hourly else ()
        snapshot = replace(
            snapshot, loads={n: replace(load, sightings=sightings) for n, load in snapshot.loads.items()}
        )
        stored = Stored(stored.header.model_copy(update={"newest": _newest(snapshot), "sightings": sightings}), tables)
    except Exception as error:
        # What a refresh or a reconciliation set out to replace is not kept, so the next run tries that again.
        before = (previous and cache.load(file, reader.key)) or Stored(header, {})
        stored = Stored(before.header.model_copy(update={"failure": _cause(reader, error)}), before.tables)
        snapshot = _snapshot(reader, stored)
    if keep and (live or not stored.header.failure):
        try:
            project.folder("cache")
            cache.save(file, stored)
        except OSError as error:
            log.warning("%s could not be cached, so the next run reads more than it needs to: %s", reader.name, error)
    return snapshot


def _newest(snapshot: Snapshot) -> tuple[datetime, float] | None:
    values = next((observed.total.series().dropna() for observed in snapshot.metrics.values()), None)
    return None if values is None or values.empty else (values.index[-1].to_pydatetime(), float(values.iloc[-1]))


def _loaded(reader: Reader, stored: Stored, read_before: tuple[datetime, float] | None = None) -> Snapshot:
    header = stored.header
    is_incremental = header.reconciled_at != header.read_at
    load = Load(header.end, header.read_at, header.ready, is_incremental, read_before, sightings=header.sightings)
    return replace(reader.snapshot(stored), loads=dict.fromkeys(reader.metrics, load))


def _snapshot(reader: Reader, stored: Stored) -> Snapshot:
    header, cause = stored.header, stored.header.failure
    if not cause:
        try:
            return _loaded(reader, stored)
        except DaybreakError as error:  # a limit was lowered since
            cause = str(error)
    failures = {
        name: cause if cause.startswith((f"{name} ", f"{name}:")) else f"{name}: {cause}" for name in reader.metrics
    }
    return Snapshot(header.end, header.read_at, {}, failures)


def _cause(reader: Reader, error: Exception) -> str:
    if isinstance(error, DaybreakError):
        return redact(str(error))
    log.debug("%s could not be read", reader.name, exc_info=error)
    return redact(f"It could not be read ({type(error).__name__}: {error}).")


def _joined(parts: Sequence[Snapshot], end: datetime, read_at: datetime) -> Snapshot:
    return Snapshot(
        end,
        read_at,
        {name: observed for part in parts for name, observed in part.metrics.items()},
        {name: failure for part in parts for name, failure in part.failures.items()},
        next((part.activity for part in parts if part.activity), None),
        frozenset(name for part in parts for name in part.too_young),
        {name: load for part in parts for name, load in part.loads.items()},
        plans={name: plan for part in parts for name, plan in part.plans.items()},
    )
