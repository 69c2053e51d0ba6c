"""Features of what a buyer, a user or a merchant has done."""

from daybreak.repeat.features.schema import (
    ACTIONS,
    NUMBERS,
    THINGS,
    Dialect,
    Part,
    Schema,
    count,
    listed,
    named,
    per_cut,
    same,
    select,
)
from daybreak.repeat.task import Task


def activity_parts(schema: Schema, level: str, task: Task, dialect: Dialect) -> dict[str, Part]:
    counted = {plural: f"e.{thing}" for thing, plural in THINGS.items() if thing in schema.columns}
    counted |= {
        "buyer": {"orders": f"CASE WHEN {schema.is_purchase} THEN e.seconds END"},
        "user": {"merchants": "e.merchant"},
        "merchant": {"users": "e.user_id"},
    }[level]
    parts = {f"{level}_totals": _totals(schema, level, dialect)}
    parts |= {f"{level}_distinct_{name}": _distinct(schema, level, name, thing) for name, thing in counted.items()}
    return parts if level == "buyer" else parts | {f"{level}_loyalty": _loyalty(schema, level, task)}


def _own_events(schema: Schema, level: str) -> str:
    return f"step_events AS e JOIN step_{level}_keys AS k ON {same('e', 'k', schema.levels[level])}"


def _totals(schema: Schema, level: str, dialect: Dialect) -> Part:
    """Events are added up by day first, so that the join with the cut-offs is small."""
    daily = {"buys": count(schema.is_purchase), "events": "COUNT(*)"}
    if "action" in schema.columns:
        daily |= {f"{action}s": count(f"e.deed = {code}") for code, action in enumerate(ACTIONS[1:], 2)}
    if "amount" in schema.columns:
        daily["spend"] = count("e.deed = 1", "COALESCE(e.amount, 0)")
    measures = {name: f"SUM(d.{name})" for name in daily} | {
        "days": "COUNT(*)",
        "months": f"COUNT(DISTINCT {dialect.divide('c.cut - 1 - d.day', 30)})",
        "buy_days": count("d.buys > 0"),
        "span": "MAX(d.day) - MIN(d.day)",
        "recency": "MIN(c.cut - d.day)",
        "buy_recency": "MIN(CASE WHEN d.buys > 0 THEN c.cut - d.day END)",
        **{f"days_{days}": count(f"d.day >= c.cut - {days}") for days in (7, 30, 90)},
        **{f"buys_{days}": count(f"d.day >= c.cut - {days}", "d.buys") for days in (30, 90)},
    }
    for number in (name for name in NUMBERS if name in schema.columns and level == "buyer"):
        daily[f"log_{number}"] = count(schema.is_purchase, f"LN(1e0 + ABS(COALESCE(e.{number}, 0)))")
        measures[f"typical_{number}"] = f"SUM(d.log_{number}) / NULLIF(SUM(d.buys), 0)"
    by = (*schema.levels[level], "day")
    source = f"(SELECT {select('e', by)}, {named(daily)} FROM {_own_events(schema, level)} GROUP BY {listed('e', by)})"
    prefixed = {f"{level}_{name}": expression for name, expression in measures.items()}
    return per_cut(source, schema.levels[level], f"{level}_cuts", "d.day < c.cut", prefixed)


def _distinct(schema: Schema, level: str, name: str, thing: str) -> Part:
    """Counts the things first seen before the cut-off, which takes one pass however many cut-offs there are."""
    keys = schema.levels[level]
    source = f"""(SELECT {select("s", (*keys, "seen"))}, COUNT(*) AS things FROM (
SELECT {select("e", keys)}, MIN(e.day) AS seen FROM {_own_events(schema, level)}
WHERE {thing} IS NOT NULL GROUP BY {listed("e", keys)}, {thing}) AS s GROUP BY {listed("s", (*keys, "seen"))})"""
    return per_cut(source, keys, f"{level}_cuts", "d.seen < c.cut", {f"{level}_{name}": "SUM(d.things)"})


def _loyalty(schema: Schema, level: str, task: Task) -> Part:
    """How a merchant's buyers have behaved, or how a user has behaved at each merchant."""
    measures = {
        f"{level}_pairs": "COUNT(*)",
        f"{level}_repeaters": count("d.second_day < c.cut"),
        f"{level}_new_pairs": count(f"d.first_day >= c.cut - {task.new_days}"),
    }
    return per_cut("step_pairs", schema.levels[level], f"{level}_cuts", "d.first_day < c.cut", measures)
