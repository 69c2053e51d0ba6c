"""The SQL that counts a log. It is the same for every warehouse but for the few templates in `Dialect`.

Two steps are shared: `visits`, a row per user, day and leaf segment, and `people`, a row per user. Days are numbered
from 1970, and day 0 means "none".
"""

from dataclasses import dataclass
from datetime import date, timedelta

from daybreak.core.cohorts import AGES
from daybreak.core.period import Grain
from daybreak.warehouse.activity.codes import Codes
from daybreak.warehouse.activity.plan import GRAINS, RETENTION_AGES, WINDOWS, Request, Window
from daybreak.warehouse.dialects import Dialect
from daybreak.warehouse.log import Log
from daybreak.warehouse.zones import DAY, EPOCH, HOUR, day_number, seconds_of

# Prefixed, so that they hide none of the user's own tables.
VISITS, PEOPLE, EARLIER, SIGNUPS = "daybreak_visits", "daybreak_people", "daybreak_earlier", "daybreak_signups"
FUTURE = -1


def hours_sql(log: Log, request: Request, start: date | None) -> str:
    """Events in each local hour. Those still to come are all in the hour `FUTURE`."""
    slot = f"CASE WHEN seconds > {seconds_of(request.now)} THEN {FUTURE} "
    slot += f"ELSE {log.database.dialect.divide('seconds', HOUR)} END"
    return (
        "SELECT slot, COUNT(user_id) AS named, COUNT(*) - COUNT(user_id) AS anonymous,\n"
        "MAX(CASE WHEN user_id IS NOT NULL THEN seconds ELSE 0 END) AS latest\n"
        f"FROM (SELECT user_id, seconds, {slot} AS slot FROM (\n{log.events(start=start, keep_anonymous=True)}\n"
        ") AS e) AS timed GROUP BY slot"
    )


def values_sql(log: Log, dimension: str, start: date | None, end: date, most: int) -> str:
    """A dimension's values with the most events."""
    events = log.events(start=start, end=end, computed={"label": log.database.dialect.text(log.column(dimension))})
    return (
        f"SELECT label, COUNT(*) AS n FROM (\n{events}\n) AS e\n"
        f"WHERE label IS NOT NULL GROUP BY label ORDER BY n DESC, label LIMIT {most}"
    )


def has_dimensions(signups: Log, log: Log) -> bool:
    """Whether the table of sign-ups itself says which segment each user joined in. The log has to."""
    return signups is log or all(name.lower() in signups.columns for name in log.source.by)


@dataclass(frozen=True)
class Queries:
    log: Log
    signups: Log | None
    codes: Codes
    request: Request
    window: Window | None
    """None reads everything."""

    @property
    def dialect(self) -> Dialect:
        return self.log.database.dialect

    @property
    def start(self) -> int:
        return day_number(self.window.start) if self.window else 1

    @property
    def scan(self) -> date | None:
        return self.window.scan if self.window else None

    @property
    def needs_earlier(self) -> bool:
        """Whether only the log before the scan can tell who is new."""
        return bool(self.window and self.request.has_cohorts and not self.signups and not self.log.signup)

    def steps(self) -> dict[str, str]:
        """A file's `EARLIER` comes from its per-user cache instead."""
        steps = {}
        if self.signups:
            since = self.scan and self.scan - timedelta(days=AGES)
            steps[SIGNUPS] = self._firsts(self.signups, since, self.request.end)
        if self.needs_earlier and not self.log.is_file:
            steps[EARLIER] = self._firsts(self.log, None, self.scan)
        return steps | {VISITS: self._visits(), PEOPLE: self._people()}

    def actives(self) -> str:
        """For each segment and day, the users who begin, continue or end a stretch of activity.

        Every distinct count follows from the gap between a user's active days within a segment. Most users keep to
        one leaf. They are counted once, under that leaf's code plus `codes.count`, and their leaves add up. Only
        those who switch are counted again for each grouping.
        """
        counts = []
        for grain in GRAINS:
            counts += [
                _count(f"{grain}_gap > 0", f"{grain}_active"),
                _count(f"{grain}_gap = 1", f"{grain}_retained"),
                _count(f"{grain}_gap > 1 AND {grain}_age = 0", f"{grain}_new"),
            ]
        for name, days in WINDOWS.items():
            counts += [
                _count(f"day_gap >= {days}", f"{name}_in"),
                _count(f"day_after = 0 OR day_after - day >= {days}", f"{name}_out"),
            ]
        distances = ",\n".join(
            f"{self._period('day', grain)} - {self._period(column, grain)} AS {grain}_{name}"
            for grain in GRAINS
            for name, column in (("gap", "day_before"), ("age", "born"))
        )
        order = "OVER (PARTITION BY user_id, code ORDER BY day)"
        counted = ",\n".join(counts)
        return (
            f"SELECT code, day,\n{counted}\nFROM (SELECT code, day, day_after,\n{distances}\n"
            f"FROM (SELECT code, day, born, COALESCE(LAG(day) {order}, 0) AS day_before,\n"
            f"COALESCE(LEAD(day) {order}, 0) AS day_after\n"
            f"FROM (\n{self._visits_by_segment()}\n) AS seen) AS ordered) AS spaced GROUP BY code, day"
        )

    def returns(self) -> str:
        """Users active on each day, by age and first day's segment. Most ages need only the requested segments."""
        codes, segments = self.codes, self.request.segments
        detailed = [f"v.day - p.first_day IN {RETENTION_AGES}"] + ["1 = 1"] * self.request.every_segment
        named = [f"{codes.project_sql('p.first_leaf', s.dimensions, self.dialect)} = {codes.code(s)}" for s in segments]
        kept = codes.project_sql("p.first_leaf", sorted({d for s in segments for d in s.dimensions}), self.dialect)
        code = f"CASE WHEN {' OR '.join(detailed)} THEN p.first_leaf WHEN {' OR '.join(named) or '1 = 0'} THEN {kept}"
        return (
            "SELECT code, day, age, COUNT(*) AS n FROM (\n"
            f"SELECT {code} ELSE 0 END AS code, v.day AS day, v.day - p.first_day AS age\n"
            f"FROM (SELECT DISTINCT user_id, day FROM {VISITS} WHERE day >= {self.start}) AS v\n"
            f"JOIN {PEOPLE} AS p ON p.user_id = v.user_id WHERE v.day - p.first_day BETWEEN 0 AND {AGES - 1}\n"
            ") AS aged GROUP BY code, day, age"
        )

    def sizes(self, since: int) -> str:
        """New users by day and leaf. A table of sign-ups counts those who were never active too."""
        joined = PEOPLE
        if self.signups and has_dimensions(self.signups, self.log):
            joined = SIGNUPS
        elif self.signups:
            leaf = f"COALESCE(NULLIF(p.first_leaf, 0), {self.codes.unknown})"
            joined = (
                f"(SELECT s.first_day AS first_day, {leaf} AS first_leaf\n"
                f"FROM {SIGNUPS} AS s LEFT JOIN {PEOPLE} AS p ON {self._same_user('p')})"
            )
        return (
            f"SELECT first_leaf AS code, first_day AS day, COUNT(*) AS n FROM {joined} AS joined\n"
            f"WHERE first_day >= {since} AND first_day < {day_number(self.request.end)} GROUP BY first_leaf, first_day"
        )

    def origins(self, since: int) -> str:
        return f"SELECT user_id, first_day AS day, first_leaf AS code FROM {PEOPLE} WHERE first_day >= {since}"

    def _events(self, log: Log, start: date | None, end: date | None) -> str:
        texts = [self.dialect.text(log.column(name)) for name in self.codes.bases if has_dimensions(log, self.log)]
        computed = {"leaf": self.codes.leaf_sql(texts, self.dialect) if texts else "0"}
        if log.signup:
            computed["signup"] = log.stored_seconds(log.signup)
        return f"(\n{log.events(start=start, end=end, computed=computed)}\n) AS e"

    def _origin(self, table: str) -> str:
        """Time and leaf in one number, so that a plain MIN finds a user's first event. Ties go to the lower code."""
        return f"{table}.seconds * {self.codes.count} + {table}.leaf"

    def _day_of(self, origin: str) -> str:
        return self.dialect.divide(origin, self.codes.count * DAY)

    def _leaf_of(self, origin: str) -> str:
        return self.dialect.modulo(origin, self.codes.count)

    def _firsts(self, log: Log, start: date | None, end: date | None) -> str:
        origin = f"MIN({self._origin('e')})"
        return (
            f"SELECT user_id, {self._day_of(origin)} AS first_day, {self._leaf_of(origin)} AS first_leaf\n"
            f"FROM {self._events(log, start, end)} GROUP BY user_id"
        )

    def _visits(self) -> str:
        signup = ""
        if self.log.signup:
            since = self.scan and self.scan - timedelta(days=AGES)
            seconds = self.log.local("MIN(e.signup)", self.log.signup, since, self.request.end)
            signup = f", {self.dialect.divide(seconds, DAY)} AS signup_day"
        return (
            f"SELECT user_id, day, leaf, MIN(e.seconds) AS seconds{signup}\n"
            f"FROM {self._events(self.log, self.scan, self.request.end)} GROUP BY user_id, day, leaf"
        )

    def _people(self) -> str:
        """Each user's first day and its leaf, and whether the scan must tell several of the user's leaves apart."""
        first = f"MIN({self._origin('v')})"
        day, leaf, join = self._day_of(first), self._leaf_of(first), ""
        if self.log.signup:
            first = f"MIN(CASE WHEN v.day >= v.signup_day THEN {self._origin('v')} END)"
            day, leaf = "MIN(v.signup_day)", self._leaf_of(first)
        elif self.signups:
            first = f"MIN(CASE WHEN v.day = s.first_day THEN {self._origin('v')} END)"
            leaf = "MIN(s.first_leaf)" if has_dimensions(self.signups, self.log) else self._leaf_of(first)
            day, join = "MIN(s.first_day)", f" LEFT JOIN {SIGNUPS} AS s ON {self._same_user('v')}"
        elif self.needs_earlier:
            leaf = f"COALESCE(NULLIF(MIN(s.first_leaf), 0), {leaf})"
            day, join = (
                f"COALESCE(NULLIF(MIN(s.first_day), 0), {day})",
                f" LEFT JOIN {EARLIER} AS s ON s.user_id = v.user_id",
            )
        moved = f"began >= {day_number(self.scan) if self.scan else 1} AND began_in <> lowest"
        return (
            "SELECT user_id, began AS first_day, began_in AS first_leaf,\n"
            f"CASE WHEN lowest <> highest OR ({moved}) THEN 1 ELSE 0 END AS switches FROM (\n"
            f"SELECT v.user_id AS user_id, COALESCE({day}, 0) AS began,\n"
            f"COALESCE({leaf}, {self.codes.unknown}) AS began_in,\n"
            f"MIN(v.leaf) AS lowest, MAX(v.leaf) AS highest FROM {VISITS} AS v{join} GROUP BY v.user_id) AS summed"
        )

    def _same_user(self, table: str) -> str:
        if self.signups and self.signups.has_text_ids != self.log.has_text_ids:
            return f"{self.dialect.text('s.user_id')} = {self.dialect.text(f'{table}.user_id')}"
        return f"s.user_id = {table}.user_id"

    def _visits_by_segment(self) -> str:
        """A row per visit and segment. `born` is the user's first day, if that was in this segment."""
        codes = self.codes

        def grouping(switches: int, kept: tuple[str, ...]) -> str:
            weights = "".join(
                f", {w * (name in kept)} AS w{place}" for place, (name, w) in enumerate(codes.weights.items())
            )
            return f"SELECT {switches} AS switches, {0 if switches else codes.count} AS base{weights}"

        def segment(leaf: str) -> str:
            terms = (
                f"{codes.digit_sql(leaf, name, self.dialect)} * g.w{place}" for place, name in enumerate(codes.bases)
            )
            return " + ".join(["g.base", *terms])

        groupings = "\nUNION ALL ".join([grouping(0, tuple(codes.bases)), *(grouping(1, g) for g in codes.groupings)])
        return (
            f"SELECT v.user_id AS user_id, v.day AS day, {segment('v.leaf')} AS code,\n"
            f"CASE WHEN p.switches = 0 OR {segment('v.leaf')} = {segment('p.first_leaf')}\n"
            "THEN p.first_day ELSE 0 END AS born\n"
            f"FROM {VISITS} AS v JOIN {PEOPLE} AS p ON p.user_id = v.user_id\n"
            f"JOIN (\n{groupings}\n) AS g ON g.switches = p.switches"
        )

    def _period(self, day: str, grain: Grain) -> str:
        """A number that rises by one from each period to the next."""
        divide = self.dialect.divide
        if grain == "week":
            return divide(f"{day} + {(EPOCH.weekday() - self.request.week_start) % 7}", 7)
        if grain == "month":
            # Years that begin in March end with the leap day, and their months come in fives of 153 days.
            quarter_days = f"4 * {day} + {4 * -day_number(date(1968, 3, 1)) + 3}"
            day_of_year = divide(self.dialect.modulo(quarter_days, 1461), 4)
            return f"(12 * {divide(quarter_days, 1461)} + {divide(f'5 * {day_of_year} + 2', 153)})"
        return day


def _count(condition: str, name: str) -> str:
    return f"COUNT(CASE WHEN {condition} THEN 1 END) AS {name}"
