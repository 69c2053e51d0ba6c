"""Judges every date since the last one judged, and moves incidents on. It reads no state or clock, and writes none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from daybreak.alerting.gaps import follow_gaps
from daybreak.alerting.grains import continue_groups
from daybreak.alerting.scopes import false_alarm_rates, scopes_of, still_watched
from daybreak.anomalies.assessment import Assessment, Observation
from daybreak.anomalies.causes import join_groups, with_explanation
from daybreak.anomalies.incident import Change, Incident, Mute
from daybreak.anomalies.judging import assess
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.restatements import replay_history, resume
from daybreak.anomalies.scores import LEADS, Scores
from daybreak.catalog.metrics import metrics_of
from daybreak.config.project import Config
from daybreak.core.explanation import Explanation
from daybreak.core.metric import Metric
from daybreak.core.segment import TOTAL, Segment
from daybreak.core.threads import map_on_cores
from daybreak.core.tree import split_of
from daybreak.dataset.model import Dataset
from daybreak.dataset.series import MetricSeries
from daybreak.state.verdicts import Reported

RECENT = timedelta(days=100)
"""How long closed incidents are shown."""
_EXPLAINED = timedelta(days=40)
"""How far back closed incidents are explained: enough for a monthly report."""
_METRICS_AT_ONCE = 4  # each takes memory while it is scored


@dataclass(frozen=True)
class Ledger:
    """What earlier runs stored."""

    incidents: tuple[Incident, ...] = ()
    definitions: Mapping[str, str] = field(default_factory=dict)
    """For each incident's id, the definition that its metric had."""
    reported: Mapping[str, Mapping[Segment, Mapping[datetime, Reported]]] = field(default_factory=dict)
    """By metric, scope and date."""
    mutes: tuple[Mute, ...] = ()


@dataclass(frozen=True, eq=False)
class ScoredMetric:
    series: MetricSeries
    """The total and then the segments."""
    scores: Scores
    scopes: tuple[Segment, ...]
    """The total, and each segment to which a report is limited. Each has incidents of its own."""
    incidents: tuple[Incident, ...] = ()

    @property
    def metric(self) -> Metric:
        return self.series.metric

    def assessment(self, segment: Segment = TOTAL, date: datetime | None = None) -> Assessment:
        """Of a date, by default the newest, as a report limited to `segment` gives it."""
        t = len(self.scores.dates) - 1 if date is None else self.scores.column_of[date]
        own = [incident for incident in self.incidents if incident.scope == segment]
        others = [incident for incident in self.incidents if incident.scope == TOTAL]
        return assess(self.scores, own or others, self.series.panel.row_of[segment], t)


@dataclass(frozen=True, eq=False)
class Evaluation:
    dataset: Dataset
    ledger: Ledger
    metrics: Mapping[str, ScoredMetric]
    """Those asked for that have a whole date."""
    incidents: tuple[Incident, ...]
    """The open and the recent ones, oldest first."""
    changes: tuple[Change, ...]
    """What the dates just judged brought about."""
    news: tuple[Change, ...]
    """What a commit logs. On a series' first live run, that is only the opening of what is still open."""
    unsaved: tuple[Incident, ...]
    reported: Mapping[tuple[str, Segment], Sequence[Reported]]
    """With `unsaved`, what a commit stores. It lacks a series that was already judged beyond this Dataset."""
    other_grain: tuple[Incident, ...] = ()
    """The log's hourly incidents if this is by the day, and its daily ones if this is by the hour."""

    def is_muted(self, incident: Incident) -> bool:
        return _is_muted(incident, self.ledger.mutes)


def evaluate(dataset: Dataset, names: Collection[str], config: Config, ledger: Ledger) -> Evaluation:
    """Once its result is committed, evaluating the same dates again changes nothing."""
    with_dates = [name for name in names if name in dataset.metrics and len(dataset.metrics[name].total.dates)]
    found = map_on_cores(lambda name: _scored(dataset, name, scopes_of(config, name)), with_dates, _METRICS_AT_ONCE)
    metrics = dict(zip(with_dates, found, strict=True))
    watched = still_watched(config, ledger.incidents)
    other_grain = [i for i in watched if not config.settings.is_own_grain(i.metric, i.grain)]
    stored, outdated = _current_incidents([i for i in watched if i not in other_grain], ledger, dataset)
    incidents = [i for i in stored if i.metric not in metrics and i.opened < dataset.end]
    changes, news, reported, rates = [], [], {}, false_alarm_rates(config, metrics)
    for name, scored in metrics.items():
        for scope in scored.scopes:
            monitor = _monitor(scored, scope, rates[name])
            before = ledger.reported.get(name, {}).get(scope, {})
            own = [incident for incident in stored if (incident.metric, incident.scope) == (name, scope)]
            is_backdated = bool(before) and max(before) > scored.scores.dates[-1]
            moved, changed = _moved_on(monitor, dataset, own, {} if is_backdated else before)
            # Nobody was told of a log's ordinary hour, so its restatement is no news.
            told = [change for change in changed if change.incident or not scored.metric.by_hour]
            incidents += moved
            changes += told
            if not is_backdated:
                news += told if before else [Change.to(i, "opened") for i in moved if i.state == "open"]
                reported[name, scope] = _reported(monitor, moved, changed, before, name in dataset.first_readings)

    explainer, known = _Explainer(dataset, metrics, stored), {incident.id for incident in stored}
    explained = [explainer.explained(incident) for incident in incidents]
    old = [incident for incident in explained if incident.id in known]
    new = join_groups((i for i in explained if i.id not in known), old, metrics_of(config.settings))
    new = continue_groups(new, other_grain)
    # An incident that opens under a mute is held back, and is announced if it is still open when the mute ends.
    final = {i.id: i for i in old} | {i.id: replace(i, held=_is_muted(i, ledger.mutes)) for i in new}
    held = [i for i in final.values() if i.held and i.state == "open" and (i.metric, i.scope) in reported]
    released = [replace(i, held=False) for i in held if not _is_muted(i, ledger.mutes)]
    changes, news = (
        explainer.told(each, final) + [Change.to(i, "opened") for i in released] for each in (changes, news)
    )
    final |= {incident.id: incident for incident in released}
    unsaved = [i for i in final.values() if (i.metric, i.scope) in reported and i not in stored]
    return Evaluation(
        dataset,
        ledger,
        {
            name: replace(m, incidents=tuple(i for i in final.values() if i.metric == name and i.trigger != "gap"))
            for name, m in metrics.items()
        },
        tuple(final.values()),
        tuple(changes),
        tuple(news),
        (*unsaved, *(incident.closed_as("expired") for incident in outdated if incident.state == "open")),
        reported,
        tuple(other_grain),
    )


def score(series: MetricSeries) -> Scores:
    shortfall = series.shortfall
    as_read = replace(shortfall, first_readings=series.panel.values[:, -1]) if shortfall.share else shortfall
    return Scores(series.replay(LEADS[series.panel.grain]), as_read)


def _scored(dataset: Dataset, name: str, scopes: Sequence[Segment]) -> ScoredMetric:
    # A segment is scored only for its alerts, or as some report's scope.
    series = dataset.monitored(name, scopes, with_segments=dataset.metrics[name].metric.alerts)
    return ScoredMetric(series, score(series), tuple(scope for scope in scopes if scope in series.panel.row_of))


def _current_incidents(
    watched: Sequence[Incident], ledger: Ledger, dataset: Dataset
) -> tuple[list[Incident], list[Incident]]:
    """Those that go on, and those whose metric has been redefined since, which are closed without a word."""
    definitions = {name: observed.metric.definition for name, observed in dataset.metrics.items()}
    outdated = [i for i in watched if i.metric in definitions and definitions[i.metric] != ledger.definitions[i.id]]
    return [incident for incident in watched if incident not in outdated], outdated


def _monitor(scored: ScoredMetric, scope: Segment, rate: float) -> Monitor:
    panel = scored.series.panel
    inside = [row for row, segment in enumerate(panel.segments) if segment != scope and segment.is_within(scope)]
    own = scored.metric if scope == TOTAL else replace(scored.metric, alert_below=None, alert_above=None)
    return Monitor(own, scored.scores, [panel.row_of[scope], *inside], rate)


def _moved_on(
    monitor: Monitor, dataset: Dataset, stored: Sequence[Incident], reported: Mapping[datetime, Reported]
) -> tuple[list[Incident], list[Change]]:
    """From the last date that was reported or, with none, from the start of history."""
    newest, name, judged = monitor.scores.dates[-1], monitor.metric.name, max(reported, default=None)
    stored_gaps, stored = [i for i in stored if i.trigger == "gap"], [i for i in stored if i.trigger != "gap"]
    gaps, gap_changes = follow_gaps(
        monitor, dataset.states[name], stored_gaps, newest - _EXPLAINED, judged, name in dataset.late
    )
    if reported:
        incidents, changes = resume(monitor, stored, {date: each.verdict for date, each in reported.items()})
    else:
        incidents, changes = replay_history(monitor, stored, newest - RECENT)
        changes = [change for change in changes if change.date == newest]
    return incidents + gaps, gap_changes + changes


def _reported(
    monitor: Monitor,
    incidents: Sequence[Incident],
    changes: Sequence[Change],
    before: Mapping[datetime, Reported],
    is_first_reading: bool,
) -> list[Reported]:
    """The assessments of the dates just judged or corrected."""
    scores, newest = monitor.scores, monitor.scores.dates[-1]
    last, moves = max(before, default=None), [incident for incident in incidents if incident.trigger != "gap"]
    judged = [date for date in scores.dates if date > last] if last else [newest]
    corrected = [change.date for change in changes if change.correction and change.date in before]
    found = (assess(scores, moves, monitor.rows[0], scores.column_of[date]) for date in corrected + judged)
    return [Reported(a, a.reading.value if is_first_reading and a.reading.date == newest else None) for a in found]


def _is_muted(incident: Incident, mutes: Collection[Mute]) -> bool:
    return any(mute.covers(incident.metric, incident.scope) for mute in mutes)


class _Explainer:
    """Explains each incident once for each run of abnormal dates that it has had."""

    def __init__(self, dataset: Dataset, metrics: Mapping[str, ScoredMetric], stored: Sequence[Incident]) -> None:
        self._dataset, self._metrics = dataset, metrics
        self._known: dict[tuple[str, tuple[Observation, ...]], Explanation | None] = {
            self._key(incident): incident.explanation for incident in stored if not self._lacks_factors(incident)
        }

    def explained(self, incident: Incident) -> Incident:
        dataset, key, scored = self._dataset, self._key(incident), self._metrics.get(incident.metric)
        is_shown = incident.closed is None or incident.closed >= dataset.end - _EXPLAINED
        if scored and is_shown and key not in self._known:
            found = with_explanation(incident, scored.series.panel, dataset.metrics, dataset.calendar)
            self._known[key] = found.explanation
        return replace(incident, explanation=self._known.get(key, incident.explanation))

    def told(self, changes: Sequence[Change], final: Mapping[str, Incident]) -> list[Change]:
        """The changes that are not held back, explained and in time order. A group's first incident leads."""
        told = [change for change in changes if change.incident is None]
        for change in changes:
            if change.incident and not final[change.incident.id].held:
                incident = replace(self.explained(change.incident), group=final[change.incident.id].group)
                told.append(replace(change, incident=incident))

        def place(change: Change) -> tuple[datetime, bool]:
            noticed = change.date + timedelta(days=self._metrics[change.metric].metric.lag_days)
            return noticed, change.incident is not None and change.incident.id != change.incident.group

        return sorted(told, key=place)

    def _lacks_factors(self, incident: Incident) -> bool:
        """Whether it was explained for a report that does not read its metric's factors, and this one does."""
        if incident.metric not in self._metrics or (incident.explanation and incident.explanation.factors):
            return False
        metrics = {name: observed.metric for name, observed in self._dataset.metrics.items()}
        return bool(split_of(incident.metric, metrics).children)

    @staticmethod
    def _key(incident: Incident) -> tuple[str, tuple[Observation, ...]]:
        return incident.id, tuple(reading for reading in incident.readings if reading.date <= incident.last_abnormal)
