"""Who may see and change what. Guests can run commands, so nothing is open merely for being in the workspace."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from daybreak.anomalies.incident import Incident
from daybreak.config.project import Config
from daybreak.config.report import ReportSettings
from daybreak.core.errors import InputError, suggest
from daybreak.core.observed import Observed
from daybreak.core.segment import NULL, TOTAL, Segment
from daybreak.service.slack.request import Request


@dataclass(frozen=True)
class Access:
    reports: Mapping[str, ReportSettings]
    scopes: Mapping[str, tuple[Segment, ...]]
    """For each visible metric, the segments that may be seen, widest first. Their parts may be seen too."""
    is_full: bool
    may_edit: bool

    @classmethod
    def of(cls, config: Config, request: Request) -> Self:
        """A channel sees the metrics and segments of the reports that it receives. Listed members see all.

        In a direct message, a member sees what their channels do.
        """
        settings, slack = config.settings, config.settings.slack
        assert slack, "commands come only with [slack]"
        is_full = request.user in slack.full_access
        channels = {request.channel, *request.member_of}
        reports = {name: r for name, r in config.reports.items() if is_full or channels.intersection(r.slack)}
        scopes: dict[str, list[Segment]] = {name: [TOTAL] for name in settings.metric_names if is_full}
        for report in reports.values():
            for name in settings.metrics_of(report):
                scopes.setdefault(name, []).append(Segment.of(report.segment))
        widest_first = {name: tuple(sorted(dict.fromkeys(found), key=len)) for name, found in scopes.items()}
        return cls(reports, widest_first, is_full, slack.editors is None or request.user in slack.editors)

    def sees(self, metric: str, segment: Segment) -> bool:
        return any(segment.is_within(scope) for scope in self.scopes.get(metric, ()))

    def metrics_in(self, segment: Segment) -> list[str]:
        return [name for name in self.scopes if self.sees(name, segment)]

    def limited(self, incident: Incident) -> Incident:
        """The incident, with no word of the metrics that may not be seen."""
        return incident.limited_to(self.metrics_in(incident.scope))

    def widest(self, metric: str) -> list[Segment]:
        """The metric's visible segments that are not part of another."""
        scopes = self.scopes[metric]
        return [scope for scope in scopes if not any(scope.is_within(other) for other in scopes if other != scope)]

    def segment(self, observed: Observed, typed: Mapping[str, str]) -> Segment:
        """The typed segment, placed inside a visible one. No error or suggestion names anything outside it."""
        name = observed.metric.name
        dimensions = {dimension.lower(): dimension for dimension in observed.metric.dimensions}
        for dimension in typed:
            if dimension not in dimensions:
                raise InputError(f"{name} has no dimension '{dimension[:60]}'. {suggest(dimension, dimensions)}")
        wanted = {dimensions[dimension]: value for dimension, value in typed.items()}
        scope = self._scope_for(name, wanted)
        inside = [dict(leaf) for leaf in observed.leaves.segments if leaf.is_within(scope)]
        values = {d: _known_value(d, value, {leaf[d] for leaf in inside}) for d, value in wanted.items()}
        segment = Segment.of(values | dict(scope))
        if values and not any(leaf.is_within(segment) for leaf in observed.leaves.segments):
            raise InputError(f"{name} has no values for {segment}.")
        return segment

    def _scope_for(self, metric: str, wanted: Mapping[str, str]) -> Segment:
        """Of the visible segments that agree with what was typed, the one that adds least to it."""
        agreeing = [
            scope
            for scope in self.scopes[metric]
            if all(wanted[d].casefold() == str(value).casefold() for d, value in scope if d in wanted)
        ]
        if not agreeing:
            raise InputError(f"This channel sees {metric} only for {' and '.join(map(str, self.widest(metric)))}.")
        return min(agreeing, key=lambda scope: sum(d not in wanted for d in scope.dimensions))


def _known_value(dimension: str, typed: str, values: set[str | None]) -> str | None:
    spellings = {NULL if value is None else value.casefold(): value for value in values}
    if typed in values:
        return typed
    if typed.casefold() not in spellings:
        raise InputError(f"There is no {dimension} '{typed[:60]}' here. {suggest(typed, filter(None, values))}")
    return spellings[typed.casefold()]
