"""The commands that analyse the stored data."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import cast, get_args

import pandas as pd

from daybreak.alerting.feedback import list_incidents
from daybreak.analyses.explain import why as explain
from daybreak.analyses.retention import pooled_cohorts
from daybreak.config.report import ReportSettings
from daybreak.core.arrays import known
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.explanation import Against
from daybreak.core.forecast import Forecast
from daybreak.core.observed import Observed
from daybreak.core.panel import dates_after
from daybreak.core.period import Period
from daybreak.core.rollup import narrow
from daybreak.core.segment import Segment
from daybreak.core.target import Target
from daybreak.dataset.drivers import DriverChange, future_sources
from daybreak.dataset.plan import targets_between
from daybreak.dataset.series import MODEL_FAILURE, MetricSeries
from daybreak.dataset.targets import judge_targets
from daybreak.forecast.engine import DEFAULT
from daybreak.growth.scenario import Scenario, what_if
from daybreak.growth.views import period_heat_map, retention_heat_map
from daybreak.render.charts.cohorts import HeatMap
from daybreak.render.charts.plot import Plot
from daybreak.render.charts.ranking import Ranking
from daybreak.render.charts.series import series_chart
from daybreak.render.messages import SlackMessage
from daybreak.render.numbers import Formatter
from daybreak.render.slack import slack_text
from daybreak.reporting.compare import gap
from daybreak.reporting.readings import assumption
from daybreak.service.slack.answers.figures import Span, actual_span, figure_lines, outcome_lines, part_lines, parts_of
from daybreak.service.slack.answers.question import Question

_STEPS = {
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
    "month": timedelta(days=30),
    "quarter": timedelta(days=90),
}
_LEVERS = ("new_users", "retention")
_CHANGE = re.compile(r"([+-]?\d[\d,]{0,12}(?:\.\d+)?)(%?)")

_MOST_RECURRING = 12


def forecast(q: Question) -> SlackMessage:
    observed = q.observed(q.metric)
    name, segment, horizon = observed.metric.name, q.segment(observed), _horizon(q, observed, 30)
    series = q.dataset.series(name, segment)
    ahead = series.forecast(horizon)
    if ahead.failed:
        raise InputError(f"{name}: {MODEL_FAILURE}")
    if _table(ahead)["forecast"].isna().all() and not series.states.on_cycle.any():
        raise TooLittleHistory(f"{name} has too little history for a forecast.")
    table, actuals = _table(ahead), series.panel.series(segment).dropna()
    if (last := table.last_valid_index()) is None:
        raise InputError(f"{name} never has a value on those weekdays. Ask for more days.")
    latest = (actuals.index[-1], actuals.iloc[-1])
    text = q.say.forecast_answer(name, segment, last, table.loc[last].to_dict(), latest)
    if outcome := "\n".join(outcome_lines(q, series, ahead)):
        is_whole_answer = q.reading.days and (
            observed.metric.arithmetic.accumulates or q.reading.days.first == last.date()
        )
        text = outcome if is_whole_answer else f"{outcome}\n{text}"
    incidents = [i for i in list_incidents(q.project) if i.grain == observed.metric.grain]
    assumes = assumption(incidents, name, segment, table["forecast"])
    drivers = f"{_driver_futures(q, series, ahead)} {q.say.no_experiment()}" if series.panel.drivers else ""
    return q.reply(text, q.say.assumption(assumes), drivers, chart=_chart(q, observed, segment, table), about=observed)


def why(q: Question) -> SlackMessage:
    observed = q.observed(q.metric)
    segment, days = q.segment(observed), q.reading.days
    if (q.reading.against or "expected") not in get_args(Against):
        raise InputError("A gap is explained against expected, target, last week or last year.")
    against = cast(Against, q.reading.against or "expected")
    first, last = (days.first, days.last) if days else (None, None)
    found = explain(
        q.project,
        q.dataset,
        observed.metric.name,
        first,
        last,
        against=against,
        within=segment,
        permitted=q.access.metrics_in(segment),
    )
    fmt = Formatter(q.project.settings.style.locale)
    parts = [(fmt.segment(part.segment), part.contribution) for part in found.causes or found.largest]
    if parts and found.causes and found.rest is not None:
        parts.append(("All the rest", found.rest))
    chart = Ranking(q.say.gap_chart(found), parts, observed.metric) if parts else None
    last_day = (found.end - timedelta(seconds=1)).date()
    split = ""
    if q.reading.by:
        span, series = Span(found.start, found.end), q.dataset.series(q.metric, segment)
        split = part_lines(q, *parts_of(q, series, span), span, "last-year" if against == "last-year" else "last-week")
    return q.reply(q.say.gap_answer(found, last_day), q.say.cause(found), split, chart=chart, about=observed)


def retention(q: Question) -> SlackMessage:
    settings, metrics = q.project.settings, q.dataset.metrics
    usual = [name for name in settings.metrics_of(ReportSettings(), q.dataset.retention_grain) if name in metrics]
    usual = [name for name in usual if metrics[name].metric.retention]
    seen = [name for name, each in metrics.items() if each.metric.retention and name in q.access.scopes]
    names = [name for name in usual if name in seen] or seen
    if not names:
        raise InputError("No report to this channel shows retention.")
    segment = q.segment(q.dataset.metrics[names[0]])
    lines = []
    for name in filter(lambda name: q.access.sees(name, segment), names):
        if q.reading.days or q.reading.by or q.reading.against:
            series = q.dataset.series(name, segment)
            span, said = actual_span(q, series)
            lines += [*said, *figure_lines(q, series, span, q.reading.against)]
            lines += [part_lines(q, *parts_of(q, series, span), span, q.reading.against)] if q.reading.by else []
            continue
        lines.append(q.say.pooled_retention(name, segment, *pooled_cohorts(q.dataset.series(name, segment).panel)))
    # The map shows every age and the cohorts' sizes.
    shows_map = all(q.access.sees(name, segment) for name in (*usual, *names, "new_users"))
    grid = None
    if shows_map and (cohorts := q.dataset.period_cohorts(names[0], segment)):
        grid = period_heat_map(cohorts, names[0], q.dataset.calendar.week_start)
    elif shows_map:
        with suppress(InputError):  # no cohorts are kept for the segment, or they are too few
            grid = retention_heat_map(q.dataset.outlook(segment, 90), "week", q.dataset.calendar.week_start)
    return q.reply("\n".join(lines), chart=HeatMap(grid) if grid else None)


def whatif(q: Question) -> SlackMessage:
    driven = {name: drivers for name, drivers in q.project.settings.drivers.items() if name in q.access.scopes}
    levers = sorted({driver for drivers in driven.values() for driver in drivers} - set(_LEVERS))
    has_no_other = levers and "dau" not in q.access.scopes
    if driver := q.arguments.choice("lever", levers) if has_no_other else q.arguments.leading(levers):
        return _driver_whatif(q, driver, [name for name, drivers in driven.items() if driver in drivers])
    observed = q.observed("dau")
    segment, horizon = q.segment(observed), _horizon(q, observed, 90)
    scenario = _scenario(q)
    outlook = q.dataset.outlook(segment, horizon)
    outcome = what_if(outlook, scenario)
    table = _table(outcome.dau).assign(baseline=outlook.dau.expected[0])
    text = q.say.whatif_answer(scenario, segment, table.index[-1], table.iloc[-1].to_dict())
    return q.reply(text, *outcome.notes, chart=_chart(q, observed, segment, table), about=observed)


def _driver_whatif(q: Question, driver: str, names: list[str]) -> SlackMessage:
    """A line for each metric that the driver moves, and a chart of the first."""
    first, typed = q.observed(names[0]), q.arguments.word("change, such as -20%")
    q.arguments.finish()
    change, lines, charts = DriverChange.parse(driver, typed), [], []
    for observed in map(q.observed, names):
        name, segment = observed.metric.name, q.segment(observed)
        series, horizon = q.dataset.series(name, segment), _steps_in(q, observed, timedelta(days=30))
        changed = change.applied(series, horizon)
        baseline, ahead = series.forecast(horizon, DEFAULT), changed.forecast(horizon, DEFAULT)
        span = series.panel.end, Period.starting(ahead.dates[-1].to_pydatetime(), series.panel.grain).end
        before, after = series.outcomes(baseline, *span)[0].estimate, changed.outcomes(ahead, *span)[0].estimate
        if not (against := gap(known(after.expected), known(before.expected))):
            raise TooLittleHistory(f"{name} has too little history for a forecast.")
        lines.append(q.say.driver_answer(driver, typed, name, segment, ahead.dates[-1], after, against))
        lines.append(_driver_futures(q, series, ahead))
        charts.append(_chart(q, observed, segment, _table(ahead).assign(baseline=baseline.expected[0])))
    return q.reply(*lines, q.say.no_experiment(), chart=charts[0], about=first)


def _driver_futures(q: Question, series: MetricSeries, ahead: Forecast) -> str:
    sources = future_sources(series, ahead.dates)
    return str(q.say.driver_futures({q.say.name(driver): source for driver, source in sources.items()}))


def _scenario(q: Question) -> Scenario:
    changes: dict[str, float] = {}
    while q.arguments or not changes:
        lever = q.arguments.choice("lever", _LEVERS)
        match = _CHANGE.fullmatch(q.arguments.word("change, such as +20%"))
        if not match or (lever == "retention" and not match[2]):
            raise InputError("Write the change as +20% or -5%. New users may also be a number a day, such as +500.")
        amount = float(match[1].replace(",", ""))
        key = "retention" if lever == "retention" else "acquisition" if match[2] else "extra_new_users"
        changes[key] = amount / 100 if match[2] else amount
    return Scenario(
        acquisition=changes.get("acquisition", 0),
        extra_new_users=changes.get("extra_new_users", 0),
        retention=changes.get("retention", 0),
    )


def targets(q: Question) -> SlackMessage:
    settings, days, today = q.project.settings, q.reading.days, q.dataset.last_day
    first, last = (days.first, days.last) if days else (today, today)
    seen = [goal for goal in settings.targets if q.access.sees(goal.metric, Segment.of(goal.segment))]
    if not seen:
        return slack_text("No target is set for the metrics that this channel sees.")
    asked, unread = list[Target](), dict[str, None]()
    for goal in (goal for goal in seen if q.reading.is_about(goal.metric, Segment.of(goal.segment))):
        try:
            asked += targets_between(goal, q.dataset.calendar_of(goal.metric), first, last)[-_MOST_RECURRING:]
        except InputError:  # Its text may quote the plan file, which is not for every reader.
            unread[q.say.unread_plan(goal.metric)] = None
    visible = [g for g in asked if not days or (days.first <= g.last_day and (g.first_day or days.last) <= days.last)]
    if not visible and not unread:
        return slack_text("No target is set for that.")
    statuses = judge_targets(q.dataset, visible)
    return q.reply("\n".join(f"🎯 {q.say.target(status)}" for status in statuses), *unread)


def _horizon(q: Question, observed: Observed, default: int) -> int:
    return _steps_in(q, observed, default * min(_STEPS[observed.total.grain], timedelta(days=3)))


def _steps_in(q: Question, observed: Observed, default: timedelta) -> int:
    step, limit = _STEPS[observed.total.grain], q.project.settings.limits.max_horizon
    steps = q.length(default, observed.total.end) // step
    if (days := q.reading.days) and 0 <= steps <= limit:  # the dates that begin by then, since months differ in length
        dates = dates_after(observed.total.dates[-1], steps + 2, observed.total.grain)
        steps = int((dates.date <= days.last).sum())
    if not 1 <= steps <= limit:
        raise InputError(f"Ask for 1 to {limit:,} {observed.total.grain}s ahead (limits.max_horizon).")
    return steps


def _table(ahead: Forecast) -> pd.DataFrame:
    return ahead.table(ahead.segments[0])


def _chart(q: Question, observed: Observed, segment: Segment, ahead: pd.DataFrame) -> Plot:
    past = narrow(observed, segment).total.series().rename("value").tail(max(60, 2 * len(ahead)))
    title = q.say.series(observed.metric.name, segment)
    return series_chart(observed.metric, ahead.join(past, how="outer"), events=q.dataset.calendar.events, title=title)
