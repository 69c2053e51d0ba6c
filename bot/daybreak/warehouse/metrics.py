"""The metrics that a config describes."""

import hashlib
import json
from contextlib import suppress
from typing import Any

from daybreak.config.growth import CohortSettings
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings, LogSource, Source, Watching
from daybreak.core.errors import InputError
from daybreak.core.metric import Kind, Metric, Unit
from daybreak.warehouse.statements import query_of

_ACTIVITY: dict[str, tuple[str, Kind, Unit, int]] = {
    "dau": ("DAU", "distinct", "number", 0),
    "new_users": ("New users", "sum", "number", 0),
    "retention_d1": ("Day-1 retention", "ratio", "percent", 1),
    "retention_d7": ("Day-7 retention", "ratio", "percent", 7),
    "retention_d30": ("Day-30 retention", "ratio", "percent", 30),
    "wau": ("WAU", "distinct", "number", 0),
    "mau": ("MAU", "distinct", "number", 0),
    "stickiness": ("Stickiness", "ratio", "percent", 0),
}
_FOLLOW_DAU = {"wau", "mau", "stickiness"}  # their alerts would only repeat DAU's, days later
_DECIDES_NO_VALUE = {*Watching.model_fields, "by", "unit", "factors", "metrics", "lag_days", "partition", "ready_sql"}


def metrics_of(settings: Settings) -> dict[str, Metric]:
    users = settings.activity or settings.cohorts
    return {
        name: activity_metric(name, users, settings)
        if users and name not in settings.metrics
        else own_metric(name, settings)
        for name in settings.metric_names
    }


def activity_metric(name: str, source: ActivitySettings | CohortSettings, settings: Settings) -> Metric:
    label, kind, unit, lag_days = _ACTIVITY[name]
    watching = source.metrics.get(name, Watching())
    # A threshold asks for alerts as plainly as the switch does.
    alerts = name not in _FOLLOW_DAU or bool({"alert_below", "alert_above"} & watching.model_fields_set)
    defaults = Watching(label=label, alerts=alerts).model_dump()
    return Metric(
        name,
        kind=kind,
        unit=unit,
        dimensions=source.by,
        lag_days=lag_days,
        definition=definition_of(source, settings),
        **defaults | watching.model_dump(exclude_unset=True),
    )


def own_metric(name: str, settings: Settings) -> Metric:
    source = settings.metrics[name]
    return Metric(
        name,
        currency=settings.currency,
        dimensions=source.by,
        definition=definition_of(source, settings),
        **source.model_dump(include={*Watching.model_fields, "kind", "unit", "grain", "lag_days", "factors"}),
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
