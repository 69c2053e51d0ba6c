"""The SQL that counts a log by the hour. Each query reads `ROWS`, and a `slot` is a local hour numbered from 1970."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from daybreak.warehouse.activity.measures import EVERYTHING, Funnel, Measures, Selection
from daybreak.warehouse.activity.steps import Steps, has_dimensions
from daybreak.warehouse.zones import DAY, HOUR, seconds_of

ROWS = "daybreak_rows"


def kinds_counted(measures: Measures, column: str | None) -> list[Selection]:
    """The kinds of row in which the ids of a column are counted. None is the users', who are also counted in all."""
    return list(dict.fromkeys([EVERYTHING] * (column is None) + measures.counted_by(column)))


@dataclass(frozen=True, kw_only=True)
class HourlyQueries(Steps):
    since: date
    """They count from its midnight up to the request's `now`."""

    def steps(self) -> dict[str, str]:
        log, measures = self.log, self.measures
        computed = {"leaf": self.leaf(log), "moment": log.moment} | self.selecting(measures.selections)
        computed |= {f"value_{place}": log.column(name) for place, name in enumerate(measures.summed_columns)}
        for place, name in enumerate(measures.id_columns):
            computed[f"id_{place}"] = f"NULLIF({self.dialect.text(log.column(name))}, '')"
        if log.signup:
            computed["signup"] = log.stored_seconds(log.signup)
        events = log.events(start=self.since, end=self.request.end, computed=computed, keep_anonymous=True)
        slot, now = self.dialect.divide("e.seconds", HOUR), seconds_of(self.request.now)
        return {ROWS: f"SELECT e.*, {slot} AS slot FROM (\n{events}\n) AS e WHERE e.seconds <= {now}"}

    def totals(self) -> str:
        """By leaf and hour: the rows, the latest one's time, and each count and sum."""
        figures = ["COUNT(*) AS n", "MAX(e.seconds) AS latest"]
        for place, total in enumerate(self.measures.totals.values()):
            value = f"e.value_{self.measures.summed_columns.index(total.column)}" if total.column else "1"
            added = f"SUM(CASE WHEN {self.matches([total.rows])} THEN {value} * 1e0 END)"  # never in 32 bits
            figures.append(f"COALESCE({added}, 0) AS total_{place}")
        return f"SELECT e.leaf AS code, e.slot AS slot, {', '.join(figures)}\nFROM {ROWS} AS e GROUP BY e.leaf, e.slot"

    def distinct(self, column: str | None) -> str:
        """By kind of row, segment and hour: its ids or, where `daily` is 1, those not seen earlier that day."""
        codes, kinds = self.codes, kinds_counted(self.measures, column)
        ids = f"e.id_{self.measures.id_columns.index(column)}" if column else "e.user_id"
        scopes = dict.fromkeys([(), *(segment.dimensions for segment in self.request.segments)])
        groupings = _table(
            {"daily": daily}
            | {f"w{i}": weight * (name in kept) for i, (name, weight) in enumerate(codes.weights.items())}
            for daily, each in enumerate((codes.groupings, scopes))
            for kept in each
        )
        digits = (codes.digit_sql("e.leaf", name, self.dialect) for name in codes.bases)
        code = " + ".join(["0", *(f"{digit} * g.w{place}" for place, digit in enumerate(digits))])
        is_kind = " OR ".join(f"(k.kind = {place} AND {self.matches([rows])})" for place, rows in enumerate(kinds))
        return (
            "SELECT o.kind AS kind, o.daily AS daily, o.code AS code, o.slot AS slot, COUNT(*) AS n FROM (\n"
            "SELECT s.kind AS kind, s.daily AS daily, s.code AS code, MIN(s.slot) AS slot FROM (\n"
            f"SELECT {ids} AS who, k.kind AS kind, g.daily AS daily, {code} AS code, e.slot AS slot,\n"
            f"CASE WHEN g.daily = 1 THEN e.day ELSE e.slot END AS span FROM {ROWS} AS e\n"
            f"CROSS JOIN ({_table({'kind': place} for place in range(len(kinds)))}) AS k\n"
            f"CROSS JOIN ({groupings}) AS g WHERE {ids} IS NOT NULL AND ({is_kind})\n"
            ") AS s GROUP BY s.who, s.kind, s.daily, s.code, s.span\n"
            ") AS o GROUP BY o.kind, o.daily, o.code, o.slot"
        )

    def funnel(self, funnel: Funnel) -> str:
        """By leaf and hour of entry, the users who reach each step in order before that hour ends."""
        steps, same_hour = funnel.steps, "OVER (PARTITION BY e.user_id, e.slot)"
        rows = f"SELECT e.* FROM {ROWS} AS e WHERE e.user_id IS NOT NULL AND {self.matches(steps)}"
        for step, wanted in enumerate(steps):
            follows = " AND ".join([self.matches([wanted]), *funnel.order(step, "e.moment", "e.at_")])
            earliest = f"MIN(CASE WHEN {follows} THEN e.moment END) {same_hour}"
            rows = f"SELECT e.*, {earliest} AS at_{step} FROM (\n{rows}\n) AS e"
        times = ", ".join(f"MIN(e.at_{step}) AS last_{step}" for step in range(len(steps)))
        reached = ", ".join(f"COUNT(u.last_{step}) AS reached_{step}" for step in range(len(steps)))
        return (
            f"SELECT u.code AS code, u.slot AS slot, {reached} FROM (\n"
            f"SELECT MIN(e.leaf) AS code, e.slot AS slot, {times} FROM (\n{rows}\n) AS e\n"
            f"WHERE {self.matches(steps[:1])} AND e.moment = e.at_0 GROUP BY e.user_id, e.slot\n"
            ") AS u GROUP BY u.code, u.slot"
        )

    def first_events(self, where: str = "1 = 1") -> str:
        """Each user's first hour in the rows, and that event's leaf."""
        origin = f"MIN({self._origin('e')})"
        return (
            f"SELECT e.user_id AS user_id, {self._slot_of(origin)} AS slot, {self._leaf_of(origin)} AS code\n"
            f"FROM {ROWS} AS e WHERE e.user_id IS NOT NULL AND {where} GROUP BY e.user_id"
        )

    def new_users(self) -> str:
        """By leaf and hour, where sign-up times are known. Each counts at the first event of their sign-up day."""
        log, signups = self.log, self.signups
        if not signups:
            seconds = log.local("e.signup", str(log.signup), self.since, self.request.end)
            joined = self.first_events(f"{self.dialect.divide(seconds, DAY)} = e.day")
        else:  # A table also has those who were never active. They count when they signed up.
            joining = signups.events(start=self.since, end=self.request.end, computed={"leaf": self.leaf(signups)})
            first, active = f"MIN({self._origin('e')})", f"MIN({self._origin('v')})"
            leaf = self._leaf_of("MIN(s.origin)" if has_dimensions(signups, log) else active)
            joined = (
                f"SELECT {self._slot_of(f'COALESCE({active}, MIN(s.origin))')} AS slot, "
                f"COALESCE({leaf}, {self.codes.unknown}) AS code FROM (\n"
                f"SELECT e.user_id AS user_id, MIN(e.day) AS first_day, {first} AS origin FROM (\n{joining}\n) AS e\n"
                f"GROUP BY e.user_id) AS s LEFT JOIN {ROWS} AS v ON {self.same_user('v')} AND v.day = s.first_day\n"
                "GROUP BY s.user_id"
            )
        return f"SELECT j.code AS code, j.slot AS slot, COUNT(*) AS n FROM (\n{joined}\n) AS j GROUP BY j.code, j.slot"

    def first_days(self, end: date) -> str:
        """Every user's first day before `end`. It is the one query that scans all history."""
        events = self.log.events(end=end)
        return f"SELECT e.user_id AS user_id, MIN(e.day) AS first_day FROM (\n{events}\n) AS e GROUP BY e.user_id"

    def _slot_of(self, origin: str) -> str:
        return self.dialect.divide(origin, self.codes.count * HOUR)


def _table(rows: Iterable[Mapping[str, int]]) -> str:
    return " UNION ALL ".join(f"SELECT {', '.join(f'{n} AS {name}' for name, n in row.items())}" for row in rows)
