"""A simple metric as the query that a user would have written for it."""

import re
from collections.abc import Sequence
from typing import Any

from daybreak.dbt.manifest import Dimension, Manifest, Measure, SemanticModel, Unsupported

_VALUES = {
    "sum": "{}",
    "count": "CASE WHEN {} IS NULL THEN 0 ELSE 1 END",
    "sum_boolean": "CASE WHEN {} THEN 1 ELSE 0 END",
    "average": "{}",
    "count_distinct": "{}",
}
"""By aggregation, what one row adds."""
_RESERVED = ("date", "value", "per")
_TEMPLATE = re.compile(r"\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_REFERENCE = re.compile(
    r"""(?P<kind>Dimension|TimeDimension|Entity)\(\s*['"](?P<name>\w+)['"]\s*"""
    r"""(,\s*(time_granularity_name\s*=\s*)?['"](?P<grain>\w+)['"]\s*)?\)(\.grain\(['"](?P<chained>\w+)['"]\))?"""
)
_GRAINS = ("day", "week", "month", "quarter", "year")


def own_dimensions(model: SemanticModel) -> dict[str, Dimension]:
    """A model's categorical dimensions, by the name that each has as a segment."""
    categorical = (dimension for dimension in model.dimensions if dimension.type == "categorical")
    return {f"{model.name}_{each.name}" if each.name in _RESERVED else each.name: each for each in categorical}


def source_of(
    manifest: Manifest, model: SemanticModel, measure: Measure, filters: Sequence[str], by: Sequence[str], url: str
) -> dict[str, Any]:
    """The keys of a `[metrics.NAME]` table. Like dbt, it dates each row by its time as stored, in no other zone."""
    if measure.agg not in _VALUES:
        raise Unsupported(f"a {measure.agg} cannot be combined across days or segments")
    if measure.non_additive_dimension:
        raise Unsupported(f"its measure {measure.name} has a non-additive dimension")
    rows = _Rows(manifest, model, measure, url)
    conditions = " AND ".join(f"({rows.condition(template)})" for template in filters)
    mark = "`" if url.startswith(("bigquery", "clickhouse", "databricks", "mariadb", "mysql")) else '"'
    groups = {"date": rows.truncated(rows.own(rows.time.sql), "day")}
    groups |= {name: rows.own(own_dimensions(model)[name].sql) for name in by}
    columns = ", ".join(f"{sql} AS {mark}{name}{mark}" for name, sql in groups.items())
    value = _VALUES[measure.agg].format(rows.own(measure.sql))
    if measure.agg == "count_distinct":
        where = " AND ".join(filter(None, [f"{value} IS NOT NULL", conditions]))
        return {"sql": f"SELECT {columns}, {value} AS counted\n{rows.sql}\nWHERE {where}", "distinct": "counted"}
    # Filtered rows are kept as zeros, so that a day on which nothing matched does not look unloaded.
    value = f"CASE WHEN {conditions} THEN {value} END" if conditions else value
    is_mean = measure.agg == "average"
    totals = f"COALESCE(SUM({value}), 0) AS {mark}value{mark}" + f", COUNT({value}) AS per" * is_mean
    sql = f"SELECT {columns}, {totals}\n{rows.sql}\nGROUP BY {', '.join(groups.values())}"
    return {"sql": sql} | ({"per": "per"} if is_mean else {})


class _Rows:
    """A model's rows, with the columns and joins that are asked of them.

    Each expression is computed in a subquery on its own table, since its column names carry no table's.
    """

    def __init__(self, manifest: Manifest, model: SemanticModel, measure: Measure, url: str) -> None:
        self._manifest, self._model, self._url = manifest, model, url
        self._columns: list[str] = []
        self._joins: list[str] = []
        time = _dimension(model, measure.agg_time_dimension or model.defaults.agg_time_dimension)
        if time is None:
            raise Unsupported(f"its measure {measure.name} has no time dimension")
        if (grain := time.type_params.time_granularity) in _GRAINS[1:]:
            raise Unsupported(f"its time dimension {time.name} has one value a {grain}, and not one a day")
        self.time = time

    @property
    def sql(self) -> str:
        columns = ", ".join(f"{sql} AS fact_{place}" for place, sql in enumerate(self._columns))
        window = f"({self.time.sql}) >= :start AND ({self.time.sql}) < :end"
        table = self._model.node_relation.relation_name
        return "\n".join([f"FROM (SELECT {columns} FROM {table} WHERE {window}) AS facts", *self._joins])

    def own(self, sql: str) -> str:
        self._columns.append(sql)
        return f"facts.fact_{len(self._columns) - 1}"

    def condition(self, template: str) -> str:
        sql = _TEMPLATE.sub(lambda match: self._reference(match[1]), template.strip())
        if "{%" in sql or "{#" in sql:
            raise Unsupported("its filter holds Jinja statements")
        return sql + "\n" * ("--" in sql)  # a comment must not swallow the closing bracket

    def truncated(self, time: str, grain: str) -> str:
        day = f"CAST({time} AS DATE)"
        if grain not in _GRAINS:
            raise Unsupported(f"its filter goes by the {grain}")
        if grain == "day":
            return day
        if self._url.startswith("bigquery"):
            return f"DATE_TRUNC({day}, {'ISOWEEK' if grain == 'week' else grain.upper()})"
        return f"DATE_TRUNC('{grain}', {day})"

    def _reference(self, call: str) -> str:
        found = _REFERENCE.fullmatch(call)
        if not found:
            raise Unsupported(f"its filter uses {call}, and only dimensions and entities are read")
        path, grain = found["name"].lower().split("__"), found["grain"] or found["chained"]
        if found["kind"] == "Entity":
            entity = next((each for each in self._model.entities if [each.name] == path), None)
            if entity is None:
                raise Unsupported(f"its filter uses {found['name']}, which is no entity of {self._model.name}")
            return self.own(entity.sql)
        if len(path) > 1 and path[-1] in _GRAINS:
            grain = path.pop()
        column, dimension = (self.own(self.time.sql), self.time) if path == ["metric_time"] else self._linked(path)
        if dimension.type != "time":
            return column
        return self.truncated(column, (grain or dimension.type_params.time_granularity).lower())

    def _linked(self, path: Sequence[str]) -> tuple[str, Dimension]:
        """The column for `entity__dimension`: the model's own, or that of a model which has one row per entity."""
        link, name = path if len(path) == 2 else ("", "")
        keys = {self._model.primary_entity, *(each.name for each in self._model.entities if each.is_key)}
        if link in keys and (dimension := _dimension(self._model, name)):
            return self.own(dimension.sql), dimension
        ours = next((each for each in self._model.entities if each.name == link), None)
        for other in self._manifest.semantic_models:
            theirs = next((each for each in other.entities if each.name == link and each.is_key), None)
            if ours and theirs and (dimension := _dimension(other, name)):
                alias, table = f"joined_{len(self._joins)}", other.node_relation.relation_name
                self._joins.append(
                    f"LEFT JOIN (SELECT {theirs.sql} AS join_key, {dimension.sql} AS join_value FROM {table}) "
                    f"AS {alias} ON {alias}.join_key = {self.own(ours.sql)}"
                )
                return f"{alias}.join_value", dimension
        raise Unsupported(f"its filter uses {'__'.join(path)}, which is more than one plain join away")


def _dimension(model: SemanticModel, name: str) -> Dimension | None:
    return next((dimension for dimension in model.dimensions if dimension.name == name), None)
