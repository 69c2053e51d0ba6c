"""One request, with all that its answer may draw on. Nothing here reaches the warehouse."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property

from daybreak.alerting.feedback import active_mutes, list_incidents
from daybreak.catalog.metrics import metrics_of
from daybreak.core.errors import InputError
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.period import Grain, midnight
from daybreak.core.segment import Segment
from daybreak.dataset.audience import Audience
from daybreak.dataset.model import Dataset
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import stored_snapshot
from daybreak.project import Project, now
from daybreak.render.charts.canvas import Chart
from daybreak.render.charts.files import picture
from daybreak.render.messages import SlackMessage
from daybreak.render.slack import slack_text
from daybreak.render.templating import Words
from daybreak.service.slack.access import Access
from daybreak.service.slack.grammar.arguments import Arguments
from daybreak.service.slack.grammar.reading import Reading
from daybreak.service.slack.grammar.vocabulary import Vocabulary
from daybreak.service.slack.request import Request
from daybreak.state.marks import read_notes
from daybreak.state.runs import last_activity


@dataclass
class LastRun:
    """The last run's data, and what has been worked out from it."""

    project: Project
    activity: datetime | None
    _feedback: object = None
    _digests: dict[str, SlackMessage] = field(default_factory=dict)
    _vocabularies: dict[object, Vocabulary] = field(default_factory=dict)

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.stored(self.project.settings.metric_names)

    def stored(self, metrics: Sequence[str], grain: Grain = "day") -> Snapshot:
        if snapshot := stored_snapshot(self.project.for_period(grain), metrics):
            return snapshot
        raise InputError("There is no data yet. Answers come from the last report's run, and none has run.")

    @cached_property
    def say(self) -> Words:
        return Words(self.project.settings.style, metrics_of(self.project.settings))

    def vocabulary(self, access: Access) -> Vocabulary:
        if (key := (*access.reports, access.is_full)) not in self._vocabularies:
            stored: Mapping[str, Observed] = {}
            with suppress(InputError):  # before the first run, only segments have no names
                stored = self.snapshot.metrics
            self._vocabularies[key] = Vocabulary.of(access, metrics_of(self.project.settings), stored)
        return self._vocabularies[key]

    def digests(self) -> dict[str, SlackMessage]:
        """Those drawn so far, by report. They are slow, so they are kept until somebody marks, mutes or notes."""
        with self.project.state.connect() as connection:
            feedback = (
                list_incidents(self.project, since=datetime.min),
                active_mutes(self.project),
                read_notes(connection),
            )
        if feedback != self._feedback:
            self._feedback, self._digests = feedback, {}
        return self._digests


_latest: list[LastRun] = []


def last_run(project: Project) -> LastRun:
    """Read again only after a run or a reload."""
    with project.state.connect() as connection:
        activity = last_activity(connection)
    if not _latest or _latest[0].project is not project or _latest[0].activity != activity:
        _latest[:] = [LastRun(project, activity)]
    return _latest[0]


@dataclass(frozen=True)
class Question:
    project: Project
    request: Request
    access: Access
    reading: Reading
    last_run: LastRun
    shared: bool = False

    @cached_property
    def arguments(self) -> Arguments:
        return Arguments(self.reading.words)

    @property
    def metric(self) -> str:
        assert self.reading.metric, "the grammar asks which metric is meant"
        return self.reading.metric

    def length(self, default: timedelta, start: datetime) -> timedelta:
        """How far the question looks ahead of `start`."""
        if self.reading.days:
            return midnight(self.reading.days.last) + timedelta(days=1) - start
        return default if self.reading.length is None else self.reading.length

    @property
    def say(self) -> Words:
        return self.last_run.say

    @property
    def audience(self) -> Audience | None:
        """Who will read the answer. None for a member with full access who keeps it private."""
        is_unlimited = self.access.is_full and not self.shared
        channel, member_of = self.request.channel, self.request.member_of
        return None if is_unlimited else Audience.of_channel(self.project.config, channel, member_of)

    @cached_property
    def dataset(self) -> Dataset:
        return project_dataset(self.project, self.last_run.snapshot, self.audience)

    @property
    def today(self) -> date:
        return self.project.local(now()).date()

    def observed(self, metric: str) -> Observed:
        if metric not in self.access.scopes:
            raise InputError("That needs a metric which no report to this channel shows.")
        found = self.dataset.metrics.get(metric)
        if not found or found.total.dates.empty:
            raise InputError(f"The last run has no values for {metric}. The analyst can see why.")
        return found

    def segment(self, observed: Observed) -> Segment:
        return self.access.segment(observed, self.reading.segment)

    def freshness(self, observed: Observed | None = None, snapshot: Snapshot | None = None) -> str:
        """When the warehouse was read and, for one metric, how far its values go."""
        through = (observed.total.dates[-1].to_pydatetime(), observed.total.grain) if observed else None
        snapshot = snapshot or self.last_run.snapshot
        read_at = self.project.local(snapshot.load_of(observed.metric.name).read_at if observed else snapshot.read_at)
        return self.say.freshness(read_at, self.project.settings.timezone, through, self.project.settings.simulated)

    def reply(self, *paragraphs: str, chart: Chart | None = None, about: Observed | None = None) -> SlackMessage:
        drawn = picture(chart, self.project.settings.style) if chart else None
        return slack_text(*filter(None, paragraphs), chart=drawn, footer=self.freshness(about))
