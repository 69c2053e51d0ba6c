"""Puts a report's parts together."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from daybreak.alerting.evaluate import Evaluation
from daybreak.anomalies.incident import Change
from daybreak.brief.figures import Reading
from daybreak.brief.model import Brief, Campaign, Failure
from daybreak.catalog.definitions import definitions
from daybreak.catalog.metrics import metrics_of
from daybreak.core.calendar import Event
from daybreak.core.errors import InputError, suggest
from daybreak.core.period import Period
from daybreak.dataset.series import MODEL_FAILURE
from daybreak.growth.attribution import compare_cohorts
from daybreak.project import Project, now
from daybreak.reporting.campaign import event_effect
from daybreak.reporting.highlights import highlights
from daybreak.reporting.readings import readings
from daybreak.reporting.sections import SECTIONS, Fields
from daybreak.reporting.stories import stories
from daybreak.reporting.today import silences
from daybreak.reporting.view import LONG_HORIZON, View


def compose(
    project: Project,
    name: str,
    period: Period,
    evaluation: Evaluation,
    *,
    changes: Sequence[Change] | None = None,
    sent_late: bool = False,
) -> Brief:
    """The Brief of report `name`. Without `changes`, as in a preview, it tells of those within the period."""
    view = View(project, project.config.report(name), period, evaluation)
    settings, metrics = project.settings, metrics_of(project.settings)
    if changes is None:
        changes = [
            c
            for c in evaluation.changes
            if period.start <= c.date + timedelta(days=metrics[c.metric].lag_days) < period.end
        ]
    changes = tuple(
        replace(change, incident=change.incident and change.incident.limited_to(view.names))
        for change in changes
        if change.metric in view.names and change.scope == view.segment
    )
    found = readings(view)
    return Brief(
        project=settings.name,
        report=name,
        title=view.report.title,
        period=period,
        segment=view.segment,
        timezone=settings.timezone,
        made_at=project.local(now()),
        known_through=_known_through(view),
        simulated=settings.simulated,
        sent_late=sent_late,
        metrics={name: view.scored[name].metric if name in view.scored else metrics[name] for name in view.names},
        readings=found,
        left_out=tuple(metrics[n].title for n in settings.left_out_of(view.report, view.dataset.retention_grain)),
        failures=_failures(view),
        late=tuple(
            late for metric, late in view.dataset.late.items() if metric in view.names and not _is_unborn(view, metric)
        ),
        silences=silences(view.dataset, settings, view.names) if period.grain == "hour" else (),
        headings=tuple(view.headings.values()),
        mutes=tuple(m for m in evaluation.ledger.mutes if m.metric in view.names and m.covers(m.metric, view.segment)),
        events=_events(view),
        definitions=tuple(definitions(settings, view.names).values()),
        **(_review(view, view.report.event) if view.report.event else _contents(view, found, changes)),
    )


def _contents(view: View, found: tuple[Reading, ...], changes: tuple[Change, ...]) -> Fields:
    """Incidents are always told, because the verdict rests on them, whichever sections show."""
    fields: Fields = {"sections": view.report.shown_sections, "stories": stories(view, changes), "changes": changes}
    for section in view.report.shown_sections:
        if section in SECTIONS:
            fields |= SECTIONS[section](view)
    if "highlights" in view.report.shown_sections and view.is_long:
        fields["highlights"] = highlights(view, found, fields["stories"], fields.get("tree"))
    return fields


def _review(view: View, name: str) -> Fields:
    """The review of the latest event with this name that has begun."""
    begun = [event for event in view.dataset.calendar.events if event.first_day <= view.period.last_day]
    event = max((event for event in begun if event.name == name), key=lambda event: event.first_day, default=None)
    if event is None:
        known = {event.name for event in begun}
        raise InputError(f"No event named '{name}' has begun by {view.period.last_day}. {suggest(name, known)}")
    daily = [metric for metric, scored in view.scored.items() if scored.metric.grain == "day"]
    effects = (event_effect(view.series[metric], event, view.period.end) for metric in daily)
    stay = compare_cohorts(view.cohorts, event.first_day, event.last_day) if view.cohorts else None
    return {"sections": (), "campaign": Campaign(event=event, effects=tuple(filter(None, effects)), stay=stay)}


def _known_through(view: View) -> date | None:
    days = [scored.series.panel.dates[-1].date() for scored in view.scored.values() if scored.metric.grain == "day"]
    return max((day for day in days if day > view.period.last_day), default=None)


def _is_unborn(view: View, name: str) -> bool:
    """A young log's day-30 retention would have no value yet, whatever it is that holds the log back."""
    return bool(view.dataset.metrics[name].metric.retention) and name not in view.scored and "dau" in view.names


def _failures(view: View) -> tuple[Failure, ...]:
    reasons = {name: _failure(view, name) for name in view.names if name not in view.dataset.too_young}
    return tuple(Failure(metric=name, reason=why.removeprefix(f"{name}: ")) for name, why in reasons.items() if why)


def _failure(view: View, name: str) -> str | None:
    if name in view.dataset.failures:
        return view.dataset.failures[name]
    if name in view.scored:
        return MODEL_FAILURE if view.segment in view.scored[name].scores.replay.past.failed else None
    if name in view.evaluation.metrics:
        return f"{name} has no values for {view.segment}."
    return None if name in view.dataset.late else f"{name} has no complete value yet."


def _events(view: View) -> tuple[Event, ...]:
    reach = timedelta(days=2 * LONG_HORIZON)
    return tuple(
        event
        for event in view.dataset.calendar.events
        if event.last_day >= view.period.first_day - reach
        and event.first_day <= view.period.last_day + reach
        and (not event.metrics or set(event.metrics) & set(view.names))
    )
