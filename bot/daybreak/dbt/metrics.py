"""Each of a manifest's metrics as the keys of a `[metrics.NAME]` table, or else the reason why it has none."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from daybreak.core.columns import is_personal
from daybreak.core.formula import names_in, parse
from daybreak.dbt.manifest import DbtMetric, Input, Manifest, Unsupported
from daybreak.dbt.queries import own_dimensions, source_of

Tables = dict[str, dict[str, Any]]

_FLOAT = r"(?:double(?: precision)?|float\d*|real)"
# What SQL needs in order to divide safely, and a formula does not. Each keeps its operand.
_GUARDS = (
    (re.compile(rf"(?i)\bcast\(\s*([^()]+?)\s+as\s+{_FLOAT}\s*\)"), r"(\1)"),
    (re.compile(rf"(?i)::\s*{_FLOAT}\b"), ""),
    (re.compile(r"(?i)/\s*nullif\(((?:[^(),]|\([^()]*\))+),\s*0(?:\.0)?\s*\)"), r"/ (\1)"),
)
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")


@dataclass
class Imported:
    tables: Tables = field(default_factory=dict)
    inputs_only: set[str] = field(default_factory=set)
    """The tables that only serve a formula, such as a ratio's numerator under a filter of its own."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each of the other metrics cannot be imported."""
    dimensions: set[str] = field(default_factory=set)
    """All that its metrics could be segmented by."""


def import_metrics(manifest: Manifest, taken: Collection[str], by: Collection[str] | None, url: str) -> Imported:
    """`taken` are the names that the config has already. `by` limits the dimensions, and `url` gives the dialect."""
    translator, imported = _Translator(manifest, taken, by, url), Imported()
    for metric in manifest.metrics:
        if metric.type_params.is_private:
            continue
        try:
            if not re.fullmatch(r"[a-z][a-z0-9_]*", metric.name):
                raise Unsupported("its name is not lower-case letters, digits and underscores")
            if metric.name in taken:
                raise Unsupported("the config already has a metric of this name")
            tables = translator.tables(metric, metric.name, metric.label, (), ())
        except Unsupported as reason:
            imported.skipped[metric.name] = str(reason)
        else:
            imported.tables |= tables
    imported.inputs_only = set(imported.tables) - {metric.name for metric in manifest.metrics}
    imported.dimensions = {name for model in manifest.semantic_models for name in own_dimensions(model)}
    return imported


@dataclass(frozen=True)
class _Translator:
    manifest: Manifest
    taken: Collection[str]
    by: Collection[str] | None
    url: str

    def tables(
        self, metric: DbtMetric, name: str, label: str, filters: tuple[str, ...], above: tuple[str, ...]
    ) -> Tables:
        """The metric under `name`, after its inputs. `filters` come from the metrics `above` it."""
        params, filters = metric.type_params, filters + metric.filter
        if metric.name in above:
            raise Unsupported("it is made from itself")
        if metric.type == "simple":
            return {name: {"label": label} | self._simple(metric, filters)}
        if metric.type == "ratio" and params.numerator and params.denominator:
            expression, inputs = "numerator / denominator", {"numerator": params.numerator}
            inputs["denominator"] = params.denominator
        elif metric.type == "derived":
            expression, inputs = params.expr, {(each.alias or each.name).lower(): each for each in params.metrics}
        else:
            raise Unsupported(f"it is a {metric.type} metric, and only simple, ratio and derived ones are read")
        tables: Tables = {}
        names = {}
        for alias, used in inputs.items():
            names[alias], needed = self._input(used, f"{name}__{alias}", label, filters, (*above, metric.name))
            tables |= needed
        return tables | {name: {"label": label, "formula": _formula(expression, names)}}

    def _simple(self, metric: DbtMetric, filters: tuple[str, ...]) -> dict[str, Any]:
        used = metric.type_params.measure
        if filler := metric.type_params.fill_nulls_with or (used and used.fill_nulls_with):
            raise Unsupported(f"it fills nulls with {filler:g}")
        model, measure = self.manifest.measure_of(metric)
        own = own_dimensions(model)
        by = [name for name in own if (not is_personal(name) if self.by is None else name in self.by)]
        filters += used.filter if used else ()
        return source_of(self.manifest, model, measure, filters, by, self.url) | {"by": by}

    def _input(
        self, used: Input, spare_name: str, label: str, filters: tuple[str, ...], above: tuple[str, ...]
    ) -> tuple[str, Tables]:
        """An input's name and tables. It is the metric itself, or a copy where that is filtered or not imported."""
        metric = next((each for each in self.manifest.metrics if each.name == used.name), None)
        if metric is None:
            raise Unsupported(f"its input {used.name} is not in the manifest")
        if used.offset_window or used.offset_to_grain:
            raise Unsupported(f"it takes {used.name} from an earlier date")
        filters += used.filter
        is_copy = filters or metric.name in self.taken or metric.type_params.is_private
        name = spare_name if is_copy else metric.name
        label = f"{metric.label or metric.name} in {label}" if is_copy else metric.label
        try:
            return name, self.tables(metric, name, label, filters, above)
        except Unsupported as reason:
            raise Unsupported(f"it needs {used.name}, where {reason}") from None


def _formula(expression: str, names: dict[str, str]) -> str:
    plain = " ".join(expression.split())
    for guard, operand in _GUARDS:
        plain = guard.sub(operand, plain)
    try:
        is_arithmetic = "--" not in plain and set(map(str.lower, names_in(parse(plain)))) <= set(names)
    except ValueError:
        is_arithmetic = False
    if not is_arithmetic:
        raise Unsupported(f"its expression, {' '.join(expression.split())}, is more than + - * / and brackets")
    return _NAME.sub(lambda word: names[word[0].lower()], plain)
