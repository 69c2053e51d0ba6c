"""What a log's recent weeks suggest: its segments, its purchases and a funnel. Only counts leave the database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import pandas as pd

from daybreak.core.errors import InputError
from daybreak.starter import roles, tuning
from daybreak.warehouse.database import placeholder
from daybreak.warehouse.log import Log
from daybreak.warehouse.zones import DAY, date_of


@dataclass(frozen=True)
class Purchases:
    event: str | None
    """None in a log whose every row is one."""
    amount: str | None
    order: str | None
    """The column of order ids, where an order has a row for each of its items."""


@dataclass(frozen=True)
class Survey:
    last_day: date
    """The last that looks complete."""
    event: str | None
    events: tuple[str, ...]
    """The values of `event`, the commonest first."""
    by: tuple[str, ...]
    purchases: Purchases | None
    funnel: tuple[str, ...]


def survey(log: Log, sample: pd.DataFrame, today: date) -> Survey:
    last_day = _last_day(log, today)
    recent = _Recent(log, last_day)
    free = [name for name in sample.columns if name not in (log.source.user, log.source.time) and "${" not in name]
    # A column with no value in the sample has no type yet. Its name, and then its values, decide.
    texts = [name for name in free if all(isinstance(cell, str) for cell in sample[name].dropna())]
    numbers = [name for name in free if pd.api.types.is_numeric_dtype(sample[name]) or sample[name].isna().all()]
    labels = recent.labels([name for name in texts if roles.may_be_segment(name)])
    event = roles.likeliest(labels, roles.EVENT)
    events = tuple(name for name in labels.pop(event).index if name != "*" and "${" not in name) if event else ()
    purchases = _purchases(recent, event, events, numbers, free)
    goal = (purchases and purchases.event) or roles.likeliest(events, roles.GOAL)
    common = tuple(dict.fromkeys([*events[: tuning.MOST_EVENTS], *filter(None, [goal])]))
    funnel = _funnel(recent, event, common, goal) if event and common else ()
    return Survey(last_day, event, events, _segments(labels, recent.rows), purchases, funnel)


def _last_day(log: Log, today: date) -> date:
    """The last day that has a fair number of events and runs as late as the others do."""
    sql = f"SELECT day, COUNT(*) AS events, MAX(seconds) AS latest FROM ({log.events(end=today)}) AS e GROUP BY day"
    days = log.database.query(sql).astype(float).set_index("day").sort_index()
    if days.empty:
        raise InputError(f"{log.name} has no event with a user before today. Check --user and --time.")
    usual, ending = days.tail(tuning.RECENT_DAYS), days["latest"] % DAY
    is_full = days["events"] >= usual["events"].median() * tuning.FULL_DAY_SHARE
    is_whole = ending >= ending[usual.index].quantile(0.1) - tuning.EARLY_END_SECONDS
    return date_of(int(days.index[is_full & is_whole][-1]))


class _Recent:
    """The log's last weeks."""

    def __init__(self, log: Log, last_day: date) -> None:
        self._log, self._end = log, last_day + timedelta(days=1)
        self.rows = int(self.query("SELECT COUNT(*) FROM {events}").iloc[0, 0])

    def query(self, sql: str, columns: Mapping[str, str] = {}, values: Sequence[str] = ()) -> pd.DataFrame:
        """In `sql`, `{events}` stands for the rows, with each of `columns` under its key."""
        computed = {alias: self._log.column(name) for alias, name in columns.items()}
        events = self._log.events(
            start=self._end - timedelta(days=tuning.RECENT_DAYS), end=self._end, computed=computed
        )
        return self._log.database.query(sql.replace("{events}", f"(\n{events}\n) AS recent"), values)

    def labels(self, names: Sequence[str]) -> dict[str, pd.Series]:
        """For each of these columns that holds a few plain labels, the number of rows with each, the most first."""
        if not names:
            return {}
        aliases = {f"label_{place}": name for place, name in enumerate(names)}
        counts = ", ".join(f"COUNT(DISTINCT {alias}) AS n_{alias}" for alias in aliases)
        sizes = self.query(f"SELECT {counts} FROM {{events}}", aliases).iloc[0]
        found = {}
        for name in (name for name, size in zip(names, sizes, strict=True) if 0 < size <= tuning.MOST_LABELS):
            sql = "SELECT label, COUNT(*) AS events FROM {events} WHERE label IS NOT NULL GROUP BY label"
            rows = self.query(sql, {"label": name}).sort_values(["events", "label"], ascending=[False, True])
            if all(isinstance(label, str) for label in rows["label"]) and roles.are_labels(list(rows["label"])):
                found[name] = rows.set_index("label")["events"]
        return found


def _segments(labels: Mapping[str, pd.Series], rows: int) -> tuple[str, ...]:
    """One well-known column of each family, then others that have few values. Nearly every event must have one."""
    usable = {
        name: counts
        for name, counts in labels.items()
        if len(counts) > 1
        and counts.sum() >= tuning.FILLED_SHARE * rows
        and rows >= tuning.ROWS_PER_LABEL * len(counts)
    }
    families = [roles.matching(usable, patterns) for patterns in roles.SEGMENTS]
    unknown = [name for name in usable if not any(name in family for family in families)]
    others = sorted(
        (name for name in unknown if len(usable[name]) <= tuning.MOST_UNKNOWN_LABELS),
        key=lambda name: len(usable[name]),
    )
    return tuple([*(family[0] for family in families if family), *others][: tuning.MOST_SEGMENTS])


def _purchases(
    recent: _Recent, event: str | None, events: Sequence[str], numbers: Sequence[str], columns: Sequence[str]
) -> Purchases | None:
    # A price is an amount only where there is no quantity to multiply it by.
    amounts = roles.AMOUNT if roles.matching(columns, roles.QUANTITY) else (*roles.AMOUNT, *roles.PRICE)
    amount, order = roles.likeliest(numbers, amounts), roles.likeliest(columns, roles.ORDER)
    named = roles.likeliest(events, roles.PURCHASE)
    if not amount and not named and (event or not order):
        return None
    used = {alias: name for alias, name in {"kind": event, "amount": amount, "order_key": order}.items() if name}
    totals = ["COUNT(*) AS events", *["kind"] * bool(event), "SUM(amount) AS total" if amount else "0 AS total"]
    totals += ["COUNT(order_key) AS items", "COUNT(DISTINCT order_key) AS orders"] * bool(order)
    kinds = recent.query(f"SELECT {', '.join(totals)} FROM {{events}}{' GROUP BY kind' * bool(event)}", used)
    kinds = kinds.assign(total=kinds["total"].astype(float).fillna(0)).sort_values("total", ascending=False)
    if event:
        kinds = kinds[kinds["kind"] == named] if named else kinds[kinds["kind"].isin(events) & (kinds["total"] > 0)]
    if kinds.empty:
        return None
    best = kinds.iloc[0]
    has_items = order and best["items"] >= max(
        tuning.FILLED_SHARE * best["events"], tuning.ITEMS_PER_ORDER * best["orders"]
    )
    return Purchases(
        best["kind"] if event else None, amount if best["total"] > 0 else None, order if has_items else None
    )


def _funnel(recent: _Recent, event: str, events: Sequence[str], goal: str | None) -> tuple[str, ...]:
    """The events that most users do on their way to the goal that same day, or else the longest such path."""
    # Windows do what a join of the log with itself would, for which PostgreSQL picks a plan that takes minutes.
    places = range(len(events))
    times = ", ".join(
        f"MIN(CASE WHEN kind = {placeholder(at)} THEN began END) OVER (PARTITION BY user_id, day) AS began_{at}"
        for at in places
    )
    counts = ", ".join(f"COUNT(CASE WHEN began <= began_{at} THEN 1 END) AS before_{at}" for at in places)
    firsts = "SELECT user_id, day, kind, MIN(seconds) AS began FROM {events} GROUP BY user_id, day, kind"
    sql = f"SELECT kind, {counts} FROM (SELECT kind, began, {times} FROM ({firsts}) AS f) AS t GROUP BY kind"
    rows = recent.query(sql, {"kind": event}, events).set_index("kind")
    users = {(step, later): float(rows.loc[step, f"before_{at}"]) for step in events for at, later in enumerate(events)}
    return max((_path_to(end, events, users) for end in ([goal] if goal else events)), key=len, default=())


def _path_to(goal: str, events: Sequence[str], users: Mapping[tuple[str, str], float]) -> tuple[str, ...]:
    """`users[a, b]` is how many did a and then b on one day, so `users[a, a]` is how many did a."""

    def leads_to(step: str, later: str) -> bool:
        return users[step, later] >= tuning.ON_THE_WAY * users[later, later]

    on_the_way = [step for step in events if step != goal and leads_to(step, goal)]
    telling = [step for step in on_the_way if not roles.matching([step], roles.AMBIENT)]
    path = [goal]
    for step in sorted(telling or on_the_way[:1], key=lambda step: users[step, step]):
        if users[step, step] > users[path[0], path[0]] and leads_to(step, path[0]):
            path.insert(0, step)
    while len(path) > tuning.MOST_STEPS:  # the step that loses the fewest users says the least
        path.remove(max(pairwise(path[:-1]), key=lambda pair: users[pair[1], pair[1]] / users[pair[0], pair[0]])[1])
    return tuple(path) if len(path) > 1 else ()
