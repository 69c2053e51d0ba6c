"""Features of how a buyer compares with other people: in what they bought, where they shop and who they are."""

from daybreak.repeat.features.schema import Dialect, Part, Schema, count, is_kept, listed, named, per_cut, same, select

PANEL_USERS = 30_000
"""How many users show which merchants share customers."""
_FAVOURITES = 5


def likeness_parts(schema: Schema, dialect: Dialect) -> tuple[dict[str, str], dict[str, Part]]:
    """The steps that the parts read, and the parts."""
    steps: dict[str, str] = {}
    parts: dict[str, Part] = {}
    for thing in ("item", "category"):
        if thing in schema.columns:
            steps[f"{thing}_sales"] = _sales(schema, thing)
            parts[f"{thing}_demand"] = _demand(schema, thing)
    if "amount" in schema.columns and "item" not in schema.columns:
        parts["same_price"] = _same_price(schema)
    if schema.has_merchants:
        steps["habits"] = _habits()
        parts["neighbours"] = _neighbours()
        parts |= {f"audience_{place}": _audience(place, dialect) for place in range(len(schema.attributes))}
    return steps, parts


def _sales(schema: Schema, thing: str) -> str:
    """Each thing's purchases in the days before each cut-off."""
    sums = {f"sold_{days}": count(f"d.day >= c.cut - {days}", "d.sold") for days in (10, 30, 90)}
    sums["resold_30"] = count("d.day >= c.cut - 30", "d.resold")
    return f"""SELECT c.cut AS cut, d.thing AS thing, {named(sums)} FROM (
SELECT e.{thing} AS thing, e.day AS day, COUNT(*) AS sold, {count("e.day > f.first_day")} AS resold
FROM step_events AS e JOIN step_firsts AS f ON {same("e", "f", schema.keys)}
WHERE {schema.is_purchase} AND e.{thing} IS NOT NULL GROUP BY e.{thing}, e.day
) AS d CROSS JOIN step_cuts AS c WHERE d.day < c.cut AND d.day >= c.cut - 90 GROUP BY c.cut, d.thing"""


def _demand(schema: Schema, thing: str) -> Part:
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
    return Part(keys, tuple(measures), sql)


def _same_price(schema: Schema) -> Part:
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
SELECT c.cut AS cut, u.user_id AS user_id, COUNT(*) OVER (PARTITION BY c.cut) AS crowd,
ROW_NUMBER() OVER (PARTITION BY c.cut ORDER BY u.user_id) AS place
FROM (SELECT user_id, MIN(first_day) AS began FROM step_firsts GROUP BY user_id) AS u CROSS JOIN step_cuts AS c
WHERE u.began < c.cut) AS numbered WHERE {is_kept(PANEL_USERS)}) AS everyone GROUP BY cut, user_id
) AS w JOIN step_purchases AS p ON p.user_id = w.user_id WHERE p.day < w.cut GROUP BY w.cut, w.user_id, p.merchant
) AS h"""


def _neighbours() -> Part:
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
WHERE x.in_panel = 1 AND x.preference <= {_FAVOURITES} AND y.visits > 1 GROUP BY x.cut, x.merchant, y.merchant
) AS r ON r.cut = b.cut AND r.source = usual.merchant AND r.merchant = b.merchant
WHERE usual.merchant <> b.merchant AND usual.preference <= {_FAVOURITES} GROUP BY b.cut, b.user_id, b.merchant"""
    return Part(("user_id", "merchant"), ("neighbour_loyalty",), sql)


def _audience(place: int, dialect: Dialect) -> Part:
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
    return Part(("user_id", "merchant"), (f"audience_share_{place}",), sql)
