"""The parts of dbt's `semantic_manifest.json` that Daybreak reads, under dbt's own names."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, model_validator


class Unsupported(Exception):
    """A metric cannot be imported. The message says why."""


class _Node(BaseModel, frozen=True):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, keys: Any) -> Any:
        """dbt writes null for each key that is not set."""
        return {key: value for key, value in keys.items() if value is not None} if isinstance(keys, dict) else keys


class _Where(_Node):
    where_sql_template: str


class _Intersection(_Node):
    where_filters: tuple[_Where, ...]


def _templates(given: Any) -> list[str]:
    return [where.where_sql_template for where in _Intersection.model_validate(given).where_filters]


Filters = Annotated[tuple[str, ...], BeforeValidator(_templates)]
"""SQL conditions that must all hold. They name columns as `{{ Dimension('order__country') }}`."""


class _Column(_Node):
    name: str
    expr: str = ""

    @property
    def sql(self) -> str:
        return self.expr or self.name


class Entity(_Column):
    type: str

    @property
    def is_key(self) -> bool:
        """Whether each of its values has one row."""
        return self.type in ("primary", "unique")


class _TimeParams(_Node):
    time_granularity: str = "day"


class Dimension(_Column):
    type: str
    type_params: _TimeParams = _TimeParams()


class Aggregation(_Node):
    agg: str
    agg_time_dimension: str = ""
    non_additive_dimension: Any = None


class Measure(_Column, Aggregation):
    pass


class _Relation(_Node):
    relation_name: str


class _Defaults(_Node):
    agg_time_dimension: str = ""


class SemanticModel(_Node):
    name: str
    node_relation: _Relation
    defaults: _Defaults = _Defaults()
    primary_entity: str = ""
    entities: tuple[Entity, ...] = ()
    dimensions: tuple[Dimension, ...] = ()
    measures: tuple[Measure, ...] = ()


class Input(_Node):
    """A measure or a metric, as another metric uses it."""

    name: str
    filter: Filters = ()
    alias: str = ""
    offset_window: Any = None
    offset_to_grain: Any = None
    fill_nulls_with: float = 0


class _OwnAggregation(Aggregation):
    """In the newer specification, a simple metric holds what its measure used to."""

    semantic_model: str


class _MetricParams(_Node):
    measure: Input | None = None
    metric_aggregation_params: _OwnAggregation | None = None
    numerator: Input | None = None
    denominator: Input | None = None
    metrics: tuple[Input, ...] = ()
    expr: str = ""
    fill_nulls_with: float = 0
    is_private: bool = False


class DbtMetric(_Node):
    name: str
    type: str
    type_params: _MetricParams
    label: str = ""
    filter: Filters = ()


class Manifest(_Node):
    semantic_models: tuple[SemanticModel, ...]
    metrics: tuple[DbtMetric, ...]

    def measure_of(self, metric: DbtMetric) -> tuple[SemanticModel, Measure]:
        """What a simple metric aggregates, and the model that holds it."""
        params, own = metric.type_params, metric.type_params.metric_aggregation_params
        for model in self.semantic_models:
            if own and own.semantic_model == model.name:
                return model, Measure(name=metric.name, expr=params.expr, **own.model_dump())
            for measure in () if own else model.measures:
                if params.measure and measure.name == params.measure.name:
                    return model, measure
        raise Unsupported("no semantic model holds its measure")
