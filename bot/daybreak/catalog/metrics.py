"""The metrics that a config describes."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from daybreak.config.growth import CohortSettings
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings, LogSource, Source, Watching, query_of
from daybreak.core.errors import InputError
from daybreak.core.formula import degree, parse
from daybreak.core.kinds import kind_of_formula
from daybreak.core.metric import Kind, Metric, Unit
from daybreak.core.retention import Retention

_BUILT_IN: dict[str, tuple[str, Kind, Unit]] = {
    "dau": ("DAU", "distinct", "number"),
    "new_users": ("New users", "sum", "number"),
    "wau": ("WAU", "distinct", "number"),
    "mau": ("MAU", "distinct", "number"),
    "stickiness": ("Stickiness", "ratio", "percent"),
}
_FOLLOW_DAU = {"wau", "mau", "stickiness"}  # their alerts would only repeat DAU's, days later
_DECIDES_NO_VALUE = {*Watching.model_fields, "by", "unit", "factors", "metrics", "lag_days", "partition", "ready_sql"}
_DECIDES_NO_VALUE |= {"plan"}
_DECIDES_NO_VALUE |= {"event", "retention"}  # these decide only the metrics that use them


def metrics_of(settings: Settings) -> dict[str, Metric]:
    found = log_metrics(settings) if settings.activity else {}
    for name in settings.with_inputs(settings.metric_names):
        if settings.inputs_of(name):
            found[name] = _formula_metric(name, found, settings)
        elif settings.cohorts and name not in settings.metrics:
            found[name] = activity_metric(name, settings.cohorts, settings)
        elif name not in found:
            found[name] = own_metric(name, settings)
    by_hour = {name for name in found if settings.is_by_hour and settings.has_hourly_form(name)}
    return {name: _by_hour(found[name]) if name in by_hour else found[name] for name in settings.metric_names}


def _by_hour(daily: Metric) -> Metric:
    """A series of its own. The thresholds, the model and the drivers are for a day's value."""
    return replace(
        daily,
        label="Active users" if (daily.name, daily.label) == ("dau", "DAU") else daily.label,
        grain="hour",
        by_hour=True,
        alert_below=None,
        alert_above=None,
        model="default",
        drivers=(),
        definition=digest(daily.definition, "hour"),
    )


def log_metrics(settings: Settings) -> dict[str, Metric]:
    """All that are counted in `[activity]`."""
    if not (source := settings.activity):
        return {}
    found = {name: activity_metric(name, source, settings) for name in settings.built_in_metrics}
    found |= {name: _event_metric(name, source, settings) for name in settings.event_metrics}
    return found | {each.name: each for name in settings.funnels for each in _funnel_metrics(name, source, settings)}


def activity_metric(name: str, source: ActivitySettings | CohortSettings, settings: Settings) -> Metric:
    """One that `[activity]` or `[cohorts]` yields by itself."""
    metric = Metric(name, dimensions=settings.with_groups(source.by), definition=definition_of(source, settings))
    if name in _BUILT_IN:
        label, kind, unit = _BUILT_IN[name]
        metric = replace(metric, label=label, kind=kind, unit=unit)
    else:
        retention = Retention.parse(name.removeprefix("retention_"))
        metric = replace(_as_retention(metric, retention, settings), label=retention.label)
    given = source.metrics.get(name, Watching()).model_dump(exclude_unset=True)
    # A threshold asks for alerts as plainly as the switch does.
    alerts = name not in _FOLLOW_DAU or bool({"alert_below", "alert_above"} & set(given))
    return replace(replace(metric, alerts=alerts), **given)


def own_metric(name: str, settings: Settings) -> Metric:
    """One with a query or a file of its own."""
    return replace(_as_configured(name, settings), definition=definition_of(settings.metrics[name], settings))


def _as_configured(name: str, settings: Settings) -> Metric:
    keys = {*Watching.model_fields, "kind", "unit", "grain", "lag_days", "factors"}
    given = settings.metrics[name].model_dump(include=keys)
    return Metric(name, currency=settings.currency, dimensions=settings.dimensions_of(name), **given)


def _event_metric(name: str, log: ActivitySettings, settings: Settings) -> Metric:
    own = settings.metrics[name]
    rows = (log.event, sorted(own.event or ()), (own.where or "").split())
    definition = digest(definition_of(log, settings), rows, own.summed, own.distinct, own.retention)
    metric = replace(_as_configured(name, settings), definition=definition)
    if own.retention:
        return _as_retention(metric, Retention.parse(own.retention), settings)
    ends = (name for name, funnel in settings.funnels.items() if set(funnel.steps[-1]) == set(own.event or ()))
    return replace(metric, outcome_of=next(ends, ""))


def _as_retention(metric: Metric, retention: Retention, settings: Settings) -> Metric:
    definition = digest(metric.definition, settings.week_start) if retention.grain == "week" else metric.definition
    return replace(
        metric,
        kind="ratio",
        unit="percent",
        grain=retention.grain,
        lag_days=retention.most_days,
        retention=retention,
        definition=definition,
    )


def _funnel_metrics(name: str, log: ActivitySettings, settings: Settings) -> Iterator[Metric]:
    """The funnel, then each step's rate. A step's definition does not depend on the steps after it."""
    own = settings.funnels[name]
    steps, step_metrics = tuple(" or ".join(names) for names in own.steps), own.step_metrics(name)
    counted = (definition_of(log, settings), log.event, own.within_days)
    shared = Metric(
        name, kind="ratio", unit="percent", dimensions=settings.with_groups(log.by), lag_days=own.within_days
    )
    shared = replace(shared, **own.model_dump(include={"good", "alerts", "min_change", "owner", "dashboard"}))
    watching = own.model_dump(include=set(Watching.model_fields))
    funnel = replace(shared, steps=steps, step_metrics=step_metrics, definition=digest(counted, own.steps), **watching)
    yield funnel
    for place, step in enumerate(step_metrics, 1):
        label = f"{funnel.title}: {steps[place - 1]} to {steps[place]}".replace("_", " ")
        given: dict[str, Any] = {"label": label} | log.metrics.get(step, Watching()).model_dump(exclude_unset=True)
        yield replace(shared, name=step, funnel=name, definition=digest(counted, own.steps[: place + 1]), **given)
    if entries := settings.entries_of(name):
        count = replace(shared, name=entries, kind="sum", unit="number", good="up", entries_of=name)
        label = f"{funnel.title}: users at {steps[0]}".replace("_", " ")
        # It alerts only by the hour, so that an hourly report takes nothing from the daily false-alarm rate.
        alerts = own.alerts and settings.is_by_hour
        yield replace(count, label=label, alerts=alerts, definition=digest(counted, own.steps[:1]))


def _formula_metric(name: str, known: Mapping[str, Metric], settings: Settings) -> Metric:
    own = settings.metrics[name]
    expression, inputs = parse(str(own.formula)), [known[each] for each in own.inputs]
    is_money = degree(expression, {each.name for each in inputs if each.unit == "currency"}) == 1
    return replace(
        _as_configured(name, settings),
        formula=str(own.formula),
        kind=kind_of_formula(expression, {each.name: each.kind for each in inputs}),
        unit="currency" if is_money and "unit" not in own.model_fields_set else own.unit,
        grain=inputs[0].grain,
        lag_days=max(each.lag_days for each in inputs),
        definition=digest("".join(str(own.formula).split()), [each.definition for each in inputs]),
    )


def definition_of(source: Source | CohortSettings, settings: Settings) -> str:
    """A digest of all that decides a source's values. Moving the project or the query's text elsewhere keeps it."""
    return digest(_deciding(source), settings.timezone, settings.source_timezone)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _deciding(source: Source | CohortSettings) -> dict[str, Any]:
    if isinstance(source, CohortSettings):
        return {role: _deciding(table) for role, table in source if isinstance(table, Source)}
    keys = source.model_dump(mode="json", exclude=_DECIDES_NO_VALUE | {"sql", "sql_file"}, exclude_defaults=True)
    with suppress(InputError):  # a missing sql_file fails only its own metric, when that is read
        keys["sql"] = (query_of(source) or "").split()
    if source.file:
        keys["file"] = source.file.name
    if isinstance(source, ActivitySettings) and isinstance(source.first_seen, LogSource):
        keys["first_seen"] = _deciding(source.first_seen)
    return keys
