"""One request, with all that its answer may draw on. Nothing here reaches the warehouse."""

from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property

from daybreak.alerting.feedback import active_mutes, list_incidents, project_calendar
from daybreak.alerting.watch import Watch, watch
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.segment import Segment
from daybreak.dataset.snapshot import stored_snapshot
from daybreak.dataset.whole import whole_dates
from daybreak.project import Project, now
from daybreak.render.charts.canvas import Chart
from daybreak.render.charts.files import picture
from daybreak.render.messages import SlackMessage
from daybreak.render.slack import slack_text
from daybreak.render.templating import Words
from daybreak.service.slack.access import Access
from daybreak.service.slack.arguments import Arguments
from daybreak.service.slack.request import Request
from daybreak.state.runs import last_activity
from daybreak.warehouse.metrics import metrics_of


@dataclass(frozen=True)
class Judged:
    watch: Watch
    digests: dict[str, SlackMessage] = field(default_factory=dict)
    """Those drawn so far, by report."""


@dataclass
class LastRun:
    """The last run's data, and what has been worked out from it."""

    project: Project
    activity: datetime | None
    _judged: tuple[object, Judged] | None = None

    @cached_property
    def as_read(self) -> Snapshot:
        if snapshot := stored_snapshot(self.project):
            return snapshot
        raise InputError("There is no data yet. Answers come from the last report's run, and none has run.")

    @cached_property
    def whole(self) -> Snapshot:
        return whole_dates(self.project, self.as_read)

    @cached_property
    def say(self) -> Words:
        return Words(self.project.settings.style, metrics_of(self.project.settings))

    def judged(self) -> Judged:
        """Slow, so it is kept until somebody marks, mutes or notes something."""
        edits = (list_incidents(self.project), active_mutes(self.project), project_calendar(self.project))
        if not self._judged or self._judged[0] != edits:
            self._judged = edits, Judged(watch(self.project, self.as_read, live=False))
        return self._judged[1]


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
    arguments: Arguments
    last_run: LastRun

    @property
    def say(self) -> Words:
        return self.last_run.say

    @cached_property
    def calendar(self) -> Calendar:
        return project_calendar(self.project)

    @property
    def today(self) -> date:
        return self.project.local(now()).date()

    def observed(self, metric: str) -> Observed:
        if metric not in self.access.scopes:
            raise InputError("That needs a metric which no report to this channel shows.")
        found = self.last_run.whole.metrics.get(metric)
        if not found or found.total.dates.empty:
            raise InputError(f"The last run has no values for {metric}. The report says why.")
        return found

    def segment(self, observed: Observed) -> Segment:
        return self.access.segment(observed, self.arguments.pairs())

    def freshness(self, observed: Observed | None = None) -> str:
        """When the warehouse was read and, for one metric, how far its values go."""
        through = (observed.total.dates[-1].to_pydatetime(), observed.total.grain) if observed else None
        read_at = self.project.local(self.last_run.as_read.read_at)
        return self.say.freshness(read_at, self.project.settings.timezone, through, self.project.settings.simulated)

    def reply(self, *paragraphs: str, chart: Chart | None = None, about: Observed | None = None) -> SlackMessage:
        drawn = picture(chart, self.project.settings.style) if chart else None
        return slack_text(*filter(None, paragraphs), chart=drawn, footer=self.freshness(about))
