"""Finds each cut-off's buyers, and joins their labels and features."""

from collections.abc import Sequence

from daybreak.repeat.features.activity import activity_parts
from daybreak.repeat.features.likeness import likeness_parts
from daybreak.repeat.features.schema import Dialect, Schema, count, is_kept, listed, per_cut, same, select
from daybreak.repeat.task import Task

TRAINING_BUYERS = 10_000
"""For each past cut-off. More are thinned evenly. All of the last cut-off's buyers are kept."""

# A name, its numerator and denominator, and what is added to the denominator so that a few events prove little.
_RATIOS = (
    ("buyer_spend_per_order", "buyer_spend", "buyer_orders", 0),
    ("buyer_spend_per_buy", "buyer_spend", "buyer_buys", 0),
    ("buyer_buys_per_order", "buyer_buys", "buyer_orders", 0),
    ("buyer_conversion", "buyer_buys", "buyer_events", 1),
    ("share_of_user_events", "buyer_events", "user_events", 1),
    ("share_of_user_days_30", "buyer_days_30", "user_days_30", 1),
    ("share_of_user_buy_days", "buyer_buy_days", "user_buy_days", 1),
    ("share_of_merchant_events", "buyer_events", "merchant_events", 1),
    ("share_of_merchant_items", "buyer_items", "merchant_items", 1),
    ("user_conversion", "user_buys", "user_events", 1),
    ("user_spend_per_day", "user_spend", "user_buy_days", 1),
    ("user_days_per_merchant", "user_buy_days", "user_pairs", 1),
    ("user_repeat_rate", "user_repeaters", "user_pairs", 1),
    ("user_new_share", "user_new_pairs", "user_pairs", 1),
    ("merchant_conversion", "merchant_buys", "merchant_events", 1),
    ("merchant_spend_per_buy", "merchant_spend", "merchant_buys", 1),
    ("merchant_buys_per_buyer", "merchant_buys", "merchant_pairs", 1),
    ("merchant_repeat_rate", "merchant_repeaters", "merchant_pairs", 5),
    ("merchant_new_share", "merchant_new_pairs", "merchant_pairs", 5),
    ("merchant_buyer_share", "merchant_pairs", "merchant_users", 5),
    ("merchant_momentum", "merchant_buys_30", "merchant_buys_90", 1),
)


def feature_sql(schema: Schema, task: Task, cuts: Sequence[int], dialect: Dialect) -> tuple[dict[str, str], str]:
    """Named steps in order, and the SELECT that reads them.

    It gives `cut`, the keys, `first_day`, the features, and `wait`: the days from the cut-off to the buyer's next
    purchase. That makes the labels, and is the only column that reads rows from after a cut-off.
    """
    keys = schema.keys
    steps = _buyers(schema, task, cuts)
    next_purchase = {"wait": "MIN(d.day - c.cut)"}
    parts = {"outcomes": per_cut("step_purchases", keys, "buyers", "d.day >= c.cut AND d.bought > 0", next_purchase)}
    if segments := {f"segment_{place}": f"MAX(d.segment_{place})" for place in range(len(schema.segments))}:
        parts["first_segments"] = per_cut("step_events", keys, "buyers", "d.deed = 1 AND d.day = c.first_day", segments)
    for level, own in schema.levels.items():
        steps[f"{level}_cuts"] = f"SELECT DISTINCT {select('b', ('cut', *own))} FROM step_buyers AS b"
        steps[f"{level}_keys"] = f"SELECT DISTINCT {select('b', own)} FROM step_buyers AS b"
        parts |= activity_parts(schema, level, task, dialect)
    shared, likeness = likeness_parts(schema, dialect)
    parts |= likeness
    steps |= shared | {name: part.sql for name, part in parts.items()}

    measures = [measure for part in parts.values() for measure in part.measures]
    columns = [
        select("b", ("cut", *keys, "first_day")),
        "b.cut - b.first_day AS buyer_age",
        "b.first_day - (SELECT MIN(first_day) FROM step_firsts) AS log_age",
        # Sums of whole numbers would otherwise travel as wide decimals.
        *(name if name in schema.categories else f"1e0 * {name} AS {name}" for name in measures),
        *(
            f"1e0 * {top} / NULLIF({bottom} + {prior}, 0) AS {name}"
            for name, top, bottom, prior in _RATIOS
            if top in measures and bottom in measures
        ),
        *(f"attribute_{place}" for place in range(len(schema.attributes))),
    ]
    joins = [
        f"LEFT JOIN step_{name} ON {same(f'step_{name}', 'b', ('cut', *part.keys))}" for name, part in parts.items()
    ]
    if schema.attributes:
        joins.append(f"LEFT JOIN step_people AS people ON people.person = {dialect.text('b.user_id')}")
    prefixed = {f"step_{name}": sql for name, sql in steps.items()}
    return prefixed, "\n".join([f"SELECT {', '.join(columns)} FROM step_buyers AS b", *joins])


def repeaters_sql(schema: Schema, task: Task, cut: int) -> str:
    """The keys of a cut-off's buyers who came back. It reads the steps of `feature_sql`."""
    return f"""SELECT DISTINCT {select("f", schema.keys)}
FROM step_firsts AS f JOIN step_purchases AS p ON {same("p", "f", schema.keys)}
WHERE f.first_day < {cut} AND f.first_day >= {cut - task.new_days}
AND p.day >= {cut} AND p.day < {cut + task.window_days} AND p.bought > 0"""


def _buyers(schema: Schema, task: Task, cuts: Sequence[int]) -> dict[str, str]:
    """A refund shows that its buyer had bought by then, but it is never a return visit."""
    keys, by_day, by_first = schema.keys, (*schema.keys, "day"), (*schema.keys, "first_day")
    return {
        "cuts": " UNION ALL ".join(f"SELECT {day} AS cut" for day in cuts),
        "purchases": f"""SELECT {select("e", by_day)}, {count(schema.is_purchase)} AS bought
FROM step_events AS e WHERE e.deed = 1 GROUP BY {listed("e", by_day)}""",
        "firsts": f"""SELECT {select("p", keys)}, MIN(p.day) AS first_day
FROM step_purchases AS p GROUP BY {listed("p", keys)}""",
        "pairs": f"""SELECT {select("f", by_first)},
MIN(CASE WHEN p.day > f.first_day AND p.bought > 0 THEN p.day END) AS second_day
FROM step_firsts AS f JOIN step_purchases AS p ON {same("p", "f", keys)} GROUP BY {listed("f", by_first)}""",
        "buyers": f"""SELECT {select("n", ("cut", *by_first))} FROM (
SELECT c.cut AS cut, {select("f", by_first)}, COUNT(*) OVER (PARTITION BY c.cut) AS crowd,
ROW_NUMBER() OVER (PARTITION BY c.cut ORDER BY {listed("f", keys)}) AS place
FROM step_firsts AS f CROSS JOIN step_cuts AS c WHERE f.first_day < c.cut AND f.first_day >= c.cut - {task.new_days}
) AS n WHERE n.cut = {max(cuts)} OR {is_kept(TRAINING_BUYERS)}""",
    }
