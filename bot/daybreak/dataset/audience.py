"""What readers may be told. A note's text and a source's error are for fewer people than the numbers are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from daybreak.config.project import Config
from daybreak.config.report import ReportSettings
from daybreak.config.settings import Settings
from daybreak.core.calendar import Event
from daybreak.state.marks import Note

SOURCE_FAILURE = "Its source failed. The analyst can see why with daybreak status."
"""Stands for the error itself, which may quote a query, an address or the rows of any segment."""


@dataclass(frozen=True)
class Audience:
    """The readers of one report, or the members of one Slack conversation."""

    settings: Settings
    reports: tuple[ReportSettings, ...]
    channel: str | None = None

    @classmethod
    def of_report(cls, config: Config, name: str) -> Self:
        return cls(config.settings, (config.report(name),))

    @classmethod
    def of_channel(cls, config: Config, channel: str, member_of: Sequence[str] = ()) -> Self:
        """`member_of` gives the channels of a direct message's one reader."""
        reports = tuple(r for r in config.reports.values() if {channel, *member_of}.intersection(r.slack))
        return cls(config.settings, reports, channel)

    def may_read(self, note: Note) -> bool:
        is_own = self.channel is not None and note.channel == self.channel
        return is_own or any(self._may_show(report, note) for report in self.reports)

    def events_of(self, notes: Sequence[Note]) -> tuple[Event, ...]:
        """The notes' events, with a number in place of any text that is not for these readers.

        Events with one name share one learnt effect. Those that did still do, so all readers get the same forecast.
        """
        names = {event.name: event.name for event in self.settings.events}
        names |= {note.event.name: note.event.name for note in notes if self.may_read(note)}
        return tuple(replace(n.event, name=names.setdefault(n.event.name, f"Note {n.id}")) for n in notes)

    def _may_show(self, report: ReportSettings, note: Note) -> bool:
        if report.event == note.event.name:  # the report's own file names it
            return True
        if note.channel and report.has_recipients:
            if note.channel not in report.slack:
                return False
            if len(report.names) == 1:
                return True
        # A note covers what its channel saw in full. The report's other readers must see at least that.
        covered = note.event.metrics or self.settings.metric_names
        return not report.segment and set(covered) <= set(self.settings.metrics_of(report))
