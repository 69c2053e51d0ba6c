"""The SQL that turns a log into one row of features per buyer and cut-off.

Every aggregate is joined to its cut-off with `day < cut`, so no feature sees the cut-off's day or a later one. The SQL
is plain arithmetic on whole-number days, so that it suits every warehouse. A buyer is a user, or a user and merchant
pair if the log has merchants. The groups of features follow Liu and others (2016), "Repeat buyer prediction for
e-commerce".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from daybreak.repeat import tuning
from daybreak.repeat.task import Task

ACTIONS = ("buy", "click", "cart", "favourite")
THINGS = {"item": "items", "category": "categories", "brand": "brands"}
NUMBERS = ("amount", "quantity")
COLUMNS = ("merchant", "action", *THINGS, *NUMBERS)


class SqlSpelling(Protocol):
    """The part of a warehouse's dialect that these queries need."""

    def divide(self, number: str, by: int) -> str: ...
    def text(self, expression: str) -> str: ...


@dataclass(frozen=True)
class Schema:
    """What a log offers. The queries read two tables, whose prefix `step_` keeps them from hiding a user's table.

    `step_events` has `user_id`, `seconds`, `day`, `action_code` (the place in `ACTIONS`, from 1), the `columns`, and
    `segment_0` and so on. `step_people` has a row for each `person`, which is a user's id as text, with `attribute_0`
    and so on. Merchants, segments and attributes are text, and an unknown merchant is the empty text.
    """

    columns: tuple[str, ...]
    """Those of `COLUMNS` that the log has."""
    segments: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()

    @property
    def has_merchants(self) -> bool:
        return "merchant" in self.columns

    @property
    def keys(self) -> tuple[str, ...]:
        return ("user_id", "merchant") if self.has_merchants else ("user_id",)

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Whose activity is described, and the columns that tell them apart."""
        return {"buyer": self.keys} | ({"user": ("user_id",), "merchant": ("merchant",)} if self.has_merchants else {})

    @property
    def categories(self) -> dict[str, str]:
        """The features that are text, and what the user calls them."""
        segments = {f"segment_{place}": name for place, name in enumerate(self.segments)}
        return segments | {f"attribute_{place}": name for place, name in enumerate(self.attributes)}

    @property
    def is_purchase(self) -> str:
        """A condition on the event `e`. A refund is not a purchase."""
        return "e.action_code = 1" + " AND COALESCE(e.amount, 0) >= 0" * ("amount" in self.columns)


@dataclass(frozen=True)
class FeatureQuery:
    """A query whose rows are keyed by `cut` and `keys`."""

    keys: tuple[str, ...]
    measures: tuple[str, ...]
    sql: str


def per_cut(source: str, keys: tuple[str, ...], cuts: str, condition: str, measures: dict[str, str]) -> FeatureQuery:
    """Aggregates the rows `d` of a source for each row `c` of `cuts`."""
    sql = f"""SELECT {select("c", ("cut", *keys))}, {named(measures)}
FROM {source} AS d JOIN step_{cuts} AS c ON {same("d", "c", keys)}
WHERE {condition} GROUP BY {listed("c", ("cut", *keys))}"""
    return FeatureQuery(keys, tuple(measures), sql)


def select(table: str, columns: Sequence[str]) -> str:
    return named({column: f"{table}.{column}" for column in columns})


def named(expressions: dict[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in expressions.items())


def listed(table: str, columns: Sequence[str]) -> str:
    return ", ".join(f"{table}.{column}" for column in columns)


def same(one: str, other: str, columns: Sequence[str]) -> str:
    return " AND ".join(f"{one}.{column} = {other}.{column}" for column in columns)


def count(condition: str, amount: str = "1") -> str:
    return f"SUM(CASE WHEN {condition} THEN {amount} ELSE 0 END)"


def is_kept(most: int) -> str:
    """A condition for a systematic sample of at most `most` rows, from the columns `place` (from 1) and `total`."""
    return f"FLOOR(1e0 * place * {most} / total) > FLOOR(1e0 * (place - 1) * {most} / total)"


# A name, its numerator and denominator, and a prior count that shrinks the ratio of a few events towards 0.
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


def feature_sql(schema: Schema, task: Task, cuts: Sequence[int], dialect: SqlSpelling) -> tuple[dict[str, str], str]:
    """Named steps in order, and the SELECT that reads them.

    It gives `cut`, the keys, `first_day`, the features, and `wait`: the days from the cut-off to the buyer's next
    purchase. That makes the labels, and is the only column that reads rows from after a cut-off.
    """
    keys = schema.keys
    steps = _buyers(schema, task, cuts)
    next_purchase = {"wait": "MIN(d.day - c.cut)"}
    queries = {"outcomes": per_cut("step_purchases", keys, "buyers", "d.day >= c.cut AND d.bought > 0", next_purchase)}
    if segments := {f"segment_{place}": f"MAX(d.segment_{place})" for place in range(len(schema.segments))}:
        is_first = "d.action_code = 1 AND d.day = c.first_day"
        queries["first_segments"] = per_cut("step_events", keys, "buyers", is_first, segments)
    for level, own in schema.levels.items():
        steps[f"{level}_cuts"] = f"SELECT DISTINCT {select('b', ('cut', *own))} FROM step_buyers AS b"
        steps[f"{level}_keys"] = f"SELECT DISTINCT {select('b', own)} FROM step_buyers AS b"
        queries |= activity_queries(schema, level, task, dialect)
    shared, similar = similarity_queries(schema, dialect)
    queries |= similar
    steps |= shared | {name: query.sql for name, query in queries.items()}

    measures = [measure for query in queries.values() for measure in query.measures]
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
        f"LEFT JOIN step_{name} ON {same(f'step_{name}', 'b', ('cut', *query.keys))}" for name, query in queries.items()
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
    """Each cut-off's first-time buyers. A refund can date a first purchase, but never counts as a second one."""
    keys, by_day, by_first = schema.keys, (*schema.keys, "day"), (*schema.keys, "first_day")
    return {
        "cuts": " UNION ALL ".join(f"SELECT {day} AS cut" for day in cuts),
        "purchases": f"""SELECT {select("e", by_day)}, {count(schema.is_purchase)} AS bought
FROM step_events AS e WHERE e.action_code = 1 GROUP BY {listed("e", by_day)}""",
        "firsts": f"""SELECT {select("p", keys)}, MIN(p.day) AS first_day
FROM step_purchases AS p GROUP BY {listed("p", keys)}""",
        "pairs": f"""SELECT {select("f", by_first)},
MIN(CASE WHEN p.day > f.first_day AND p.bought > 0 THEN p.day END) AS second_day
FROM step_firsts AS f JOIN step_purchases AS p ON {same("p", "f", keys)} GROUP BY {listed("f", by_first)}""",
        "buyers": f"""SELECT {select("n", ("cut", *by_first))} FROM (
SELECT c.cut AS cut, {select("f", by_first)}, COUNT(*) OVER (PARTITION BY c.cut) AS total,
ROW_NUMBER() OVER (PARTITION BY c.cut ORDER BY {listed("f", keys)}) AS place
FROM step_firsts AS f CROSS JOIN step_cuts AS c WHERE f.first_day < c.cut AND f.first_day >= c.cut - {task.new_days}
) AS n WHERE n.cut = {max(cuts)} OR {is_kept(tuning.TRAINING_BUYERS)}""",
    }


def activity_queries(schema: Schema, level: str, task: Task, dialect: SqlSpelling) -> dict[str, FeatureQuery]:
    """What the buyer, the user or the merchant has done, as `level` says."""
    counted = {plural: f"e.{thing}" for thing, plural in THINGS.items() if thing in schema.columns}
    counted |= {
        "buyer": {"orders": f"CASE WHEN {schema.is_purchase} THEN e.seconds END"},
        "user": {"merchants": "e.merchant"},
        "merchant": {"users": "e.user_id"},
    }[level]
    queries = {f"{level}_totals": _totals(schema, level, dialect)}
    queries |= {f"{level}_distinct_{name}": _distinct(schema, level, name, thing) for name, thing in counted.items()}
    return queries if level == "buyer" else queries | {f"{level}_loyalty": _loyalty(schema, level, task)}


def _own_events(schema: Schema, level: str) -> str:
    return f"step_events AS e JOIN step_{level}_keys AS k ON {same('e', 'k', schema.levels[level])}"


def _totals(schema: Schema, level: str, dialect: SqlSpelling) -> FeatureQuery:
    """Events are added up by day first, so that the join with the cut-offs is small."""
    daily = {"buys": count(schema.is_purchase), "events": "COUNT(*)"}
    if "action" in schema.columns:
        daily |= {f"{action}s": count(f"e.action_code = {code}") for code, action in enumerate(ACTIONS[1:], 2)}
    if "amount" in schema.columns:
        daily["spend"] = count("e.action_code = 1", "COALESCE(e.amount, 0)")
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


def _distinct(schema: Schema, level: str, name: str, thing: str) -> FeatureQuery:
    """Counts the things first seen before the cut-off, which takes one pass however many cut-offs there are."""
    keys = schema.levels[level]
    source = f"""(SELECT {select("s", (*keys, "seen"))}, COUNT(*) AS things FROM (
SELECT {select("e", keys)}, MIN(e.day) AS seen FROM {_own_events(schema, level)}
WHERE {thing} IS NOT NULL GROUP BY {listed("e", keys)}, {thing}) AS s GROUP BY {listed("s", (*keys, "seen"))})"""
    return per_cut(source, keys, f"{level}_cuts", "d.seen < c.cut", {f"{level}_{name}": "SUM(d.things)"})


def _loyalty(schema: Schema, level: str, task: Task) -> FeatureQuery:
    """How a merchant's buyers have behaved, or how a user has behaved at each merchant."""
    measures = {
        f"{level}_pairs": "COUNT(*)",
        f"{level}_repeaters": count("d.second_day < c.cut"),
        f"{level}_new_pairs": count(f"d.first_day >= c.cut - {task.new_days}"),
    }
    return per_cut("step_pairs", schema.levels[level], f"{level}_cuts", "d.first_day < c.cut", measures)


def similarity_queries(schema: Schema, dialect: SqlSpelling) -> tuple[dict[str, str], dict[str, FeatureQuery]]:
    """How a buyer compares with others, in what they bought and where. First come the steps that they read."""
    steps: dict[str, str] = {}
    queries: dict[str, FeatureQuery] = {}
    for thing in ("item", "category"):
        if thing in schema.columns:
            steps[f"{thing}_sales"] = _sales(schema, thing)
            queries[f"{thing}_demand"] = _demand(schema, thing)
    if "amount" in schema.columns and "item" not in schema.columns:
        queries["same_price"] = _same_price(schema)
    if schema.has_merchants:
        steps["habits"] = _habits()
        queries["neighbours"] = _neighbours()
        queries |= {f"audience_{place}": _audience(place, dialect) for place in range(len(schema.attributes))}
    return steps, queries


def _sales(schema: Schema, thing: str) -> str:
    """Each thing's purchases in the days before each cut-off."""
    sums = {f"sold_{days}": count(f"d.day >= c.cut - {days}", "d.sold") for days in (10, 30, 90)}
    sums["resold_30"] = count("d.day >= c.cut - 30", "d.resold")
    return f"""SELECT c.cut AS cut, d.thing AS thing, {named(sums)} FROM (
SELECT e.{thing} AS thing, e.day AS day, COUNT(*) AS sold, {count("e.day > f.first_day")} AS resold
FROM step_events AS e JOIN step_firsts AS f ON {same("e", "f", schema.keys)}
WHERE {schema.is_purchase} AND e.{thing} IS NOT NULL GROUP BY e.{thing}, e.day
) AS d CROSS JOIN step_cuts AS c WHERE d.day < c.cut AND d.day >= c.cut - 90 GROUP BY c.cut, d.thing"""


def _demand(schema: Schema, thing: str) -> FeatureQuery:
    """Whether the buyer's things sell well, are on the rise, and are what returning buyers buy. Average is 0."""
    keys = schema.keys
    measures = {
        f"{thing}_popularity": "AVG(LN((s.sold_30 + 5e-1) / (t.mean_30 + 5e-1)))",
        f"{thing}_momentum": "AVG(LN((s.sold_10 + 1e0) / (s.sold_90 * t.share_10 + 1)))",
        f"{thing}_loyalty": "AVG((s.resold_30 + 10 * t.resold_share) / (s.sold_30 + 10) - t.resold_share)",
    }
    sql = f"""SELECT {select("b", ("cut", *keys))}, {named(measures)} FROM step_buyers AS b JOIN (
SELECT {select("e", keys)}, e.{thing} AS thing, MIN(e.day) AS seen
FROM step_events AS e JOIN step_buyer_keys AS k ON {same("e", "k", keys)}
WHERE {schema.is_purchase} GROUP BY {listed("e", keys)}, e.{thing}
) AS d ON {same("d", "b", keys)} JOIN step_{thing}_sales AS s ON s.cut = b.cut AND s.thing = d.thing JOIN (
SELECT cut, AVG(1e0 * sold_30) AS mean_30, 1e0 * SUM(sold_10) / SUM(sold_90) AS share_10,
1e0 * SUM(resold_30) / (SUM(sold_30) + 1) AS resold_share FROM step_{thing}_sales GROUP BY cut
) AS t ON t.cut = b.cut WHERE d.seen < b.cut GROUP BY {listed("b", ("cut", *keys))}"""
    return FeatureQuery(keys, tuple(measures), sql)


def _same_price(schema: Schema) -> FeatureQuery:
    """With no items, many purchases at one price on one day stand for a popular offer."""
    source = f"""(SELECT {select("e", (*schema.keys, "day"))}, COUNT(*) OVER (PARTITION BY e.day, e.amount) AS alike
FROM step_events AS e WHERE {schema.is_purchase})"""
    return per_cut(source, schema.keys, "buyers", "d.day < c.cut", {"price_popularity": "AVG(LN(1e0 * d.alike))"})


def _habits() -> str:
    """How the buyers' users, and a panel of all users, share their purchase days among merchants."""
    return f"""SELECT h.*, 1e0 * h.visits / SUM(h.visits) OVER (PARTITION BY h.cut, h.user_id) AS weight,
ROW_NUMBER() OVER (PARTITION BY h.cut, h.user_id ORDER BY h.visits DESC, h.merchant) AS preference FROM (
SELECT w.cut AS cut, w.user_id AS user_id, p.merchant AS merchant, MAX(w.in_panel) AS in_panel, COUNT(*) AS visits
FROM (SELECT cut, user_id, MAX(in_panel) AS in_panel FROM (
SELECT cut, user_id, 0 AS in_panel FROM step_user_cuts UNION ALL SELECT cut, user_id, 1 AS in_panel FROM (
SELECT c.cut AS cut, u.user_id AS user_id, COUNT(*) OVER (PARTITION BY c.cut) AS total,
ROW_NUMBER() OVER (PARTITION BY c.cut ORDER BY u.user_id) AS place
FROM (SELECT user_id, MIN(first_day) AS began FROM step_firsts GROUP BY user_id) AS u CROSS JOIN step_cuts AS c
WHERE u.began < c.cut) AS numbered WHERE {is_kept(tuning.PANEL_USERS)}) AS everyone GROUP BY cut, user_id
) AS w JOIN step_purchases AS p ON p.user_id = w.user_id WHERE p.day < w.cut GROUP BY w.cut, w.user_id, p.merchant
) AS h"""


def _neighbours() -> FeatureQuery:
    """Of the other people who shop at this user's favourite merchants, the share who are regulars at this one."""
    own = "CASE WHEN here.visits > 1 THEN here.in_panel * usual.weight ELSE 0 END"
    sql = f"""SELECT {select("b", ("cut", "user_id", "merchant"))},
SUM(usual.weight * (COALESCE(r.regulars, 0) - {own}) / (m.customers + 1)) AS neighbour_loyalty
FROM step_buyers AS b JOIN step_habits AS here ON {same("here", "b", ("cut", "user_id", "merchant"))}
JOIN step_habits AS usual ON {same("usual", "b", ("cut", "user_id"))} JOIN (
SELECT cut, merchant, SUM(weight) AS customers FROM step_habits WHERE in_panel = 1 GROUP BY cut, merchant
) AS m ON {same("m", "usual", ("cut", "merchant"))} LEFT JOIN (
SELECT x.cut AS cut, x.merchant AS source, y.merchant AS merchant, SUM(x.weight) AS regulars
FROM step_habits AS x JOIN step_habits AS y ON {same("x", "y", ("cut", "user_id"))}
WHERE x.in_panel = 1 AND x.preference <= {tuning.FAVOURITE_MERCHANTS} AND y.visits > 1
GROUP BY x.cut, x.merchant, y.merchant
) AS r ON r.cut = b.cut AND r.source = usual.merchant AND r.merchant = b.merchant
WHERE usual.merchant <> b.merchant AND usual.preference <= {tuning.FAVOURITE_MERCHANTS}
GROUP BY b.cut, b.user_id, b.merchant"""
    return FeatureQuery(("user_id", "merchant"), ("neighbour_loyalty",), sql)


def _audience(place: int, dialect: SqlSpelling) -> FeatureQuery:
    """The merchant's audience mix: the share of its buyers who have this buyer's value of an attribute."""
    trait = f"COALESCE(people.attribute_{place}, '')"
    sql = f"""SELECT {select("b", ("cut", "user_id", "merchant"))}, 1e0 * a.alike / a.everyone AS audience_share_{place}
FROM (SELECT n.*, {trait} AS trait FROM step_buyers AS n
LEFT JOIN step_people AS people ON people.person = {dialect.text("n.user_id")}
) AS b JOIN (SELECT g.*, SUM(g.alike) OVER (PARTITION BY g.cut, g.merchant) AS everyone FROM (
SELECT c.cut AS cut, c.merchant AS merchant, d.trait AS trait, SUM(d.joined) AS alike FROM (
SELECT f.merchant AS merchant, f.first_day AS first_day, {trait} AS trait, COUNT(*) AS joined
FROM step_firsts AS f LEFT JOIN step_people AS people ON people.person = {dialect.text("f.user_id")}
GROUP BY f.merchant, f.first_day, {trait}
) AS d JOIN step_merchant_cuts AS c ON c.merchant = d.merchant
WHERE d.first_day < c.cut GROUP BY c.cut, c.merchant, d.trait
) AS g) AS a ON {same("a", "b", ("cut", "merchant", "trait"))}"""
    return FeatureQuery(("user_id", "merchant"), (f"audience_share_{place}",), sql)
