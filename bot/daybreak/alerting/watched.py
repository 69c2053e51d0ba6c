"""What watching a snapshot yields."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from daybreak.anomalies.assessment import Assessment
from daybreak.anomalies.incident import Change, Incident, Mute
from daybreak.anomalies.judging import assess
from daybreak.anomalies.scores import Scores
from daybreak.core.metric import Metric
from daybreak.core.observed import Lateness
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL, Segment
from daybreak.forecast.engine import Replay


@dataclass(frozen=True, eq=False)
class Watched:
    metric: Metric
    panel: Panel
    """The total and then the segments, up to the newest date that is whole."""
    scores: Scores
    incidents: tuple[Incident, ...] = ()

    @property
    def replay(self) -> Replay:
        """Its own panel has a provisional date raised by the usual shortfall."""
        return self.scores.replay

    def verdict(self, segment: Segment = TOTAL, date: datetime | None = None) -> Assessment:
        """The verdict on a date, by default the newest, as a report limited to `segment` gives it."""
        t = len(self.panel.dates) - 1 if date is None else self.scores.column_of[date]
        own = [incident for incident in self.incidents if incident.scope == segment]
        others = [incident for incident in self.incidents if incident.scope == TOTAL]
        return assess(self.scores, own or others, self.panel.row_of[segment], t)


@dataclass(frozen=True, eq=False)
class Watch:
    metrics: Mapping[str, Watched]
    problems: Mapping[str, str]
    """Why a metric has no verdict yet."""
    late: Mapping[str, Lateness]
    incidents: tuple[Incident, ...]
    """The open and the recent ones, oldest first."""
    changes: tuple[Change, ...]
    """What this call logged, or what it would have."""
    mutes: tuple[Mute, ...]

    def incidents_in(
        self, start: datetime, end: datetime, metrics: Collection[str], scope: Segment = TOTAL
    ) -> tuple[Incident, ...]:
        """Those of a report that were open at any time from `start` up to `end`, unless withdrawn since."""
        own = (i for i in self.incidents if i.scope == scope and i.metric in metrics and i.state != "corrected")
        lags = {name: timedelta(days=watched.metric.lag_days) for name, watched in self.metrics.items()}
        return tuple(
            incident
            for incident in own
            for lag in [lags.get(incident.metric, timedelta())]
            if incident.start + lag < end and (incident.closed is None or incident.closed + lag >= start)
        )

    def is_muted(self, incident: Incident) -> bool:
        return any(mute.covers(incident.metric, incident.scope) for mute in self.mutes)
