"""The SQL that counts a log. It is the same for every warehouse but for the few templates in `Dialect`."""

from collections.abc import Sequence
from datetime import date

from daybreak.core.cohorts import AGES, WINDOWS
from daybreak.core.period import Grain
from daybreak.warehouse.activity.plan import GRAINS, CountRequest
from daybreak.warehouse.activity.steps import PEOPLE, SIGNUPS, VISITS, Steps, has_dimensions
from daybreak.warehouse.log import Log
from daybreak.warehouse.zones import EPOCH, HOUR, day_number, seconds_of

FUTURE = -1


def hours_sql(log: Log, request: CountRequest, start: date | None) -> str:
    """Events in each local hour, and a checksum of all that is read of them. Those to come are in the hour `FUTURE`."""
    dialect, measures = log.database.dialect, request.measures
    slot = f"CASE WHEN seconds > {seconds_of(request.now)} THEN {FUTURE} ELSE {dialect.divide('seconds', HOUR)} END"
    computed, checksum = {}, "0"
    if dialect.row_hash:
        named = [log.source.user, log.source.time, *log.source.by, log.signup]
        named += [log.event] if measures.event_names else []
        read = [*map(log.column, filter(None, [*named, *measures.summed_columns, *measures.id_columns]))]
        computed = {"hashed": dialect.row_hash.format(", ".join([*read, *map(log.flag, measures.conditions)]))}
        checksum = "CAST(SUM(hashed) AS BIGINT)"
    return (
        f"SELECT slot, COUNT(user_id) AS named, COUNT(*) - COUNT(user_id) AS anonymous, {checksum} AS checksum,\n"
        "MAX(CASE WHEN user_id IS NOT NULL THEN seconds ELSE 0 END) AS latest\n"
        f"FROM (SELECT {', '.join(['user_id', 'seconds', *computed])}, {slot} AS slot FROM (\n"
        f"{log.events(start=start, computed=computed, keep_anonymous=True)}\n) AS e) AS timed GROUP BY slot"
    )


def values_sql(log: Log, dimension: str, start: date | None, end: date, most: int, *, anonymous: bool) -> str:
    """A dimension's values with the most events."""
    label = log.database.dialect.text(log.column(dimension))
    events = log.events(start=start, end=end, computed={"label": label}, keep_anonymous=anonymous)
    return (
        f"SELECT label, COUNT(*) AS n FROM (\n{events}\n) AS e\n"
        f"WHERE label IS NOT NULL GROUP BY label ORDER BY n DESC, label LIMIT {most}"
    )


class Queries(Steps):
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
            f"{self.period('day', grain)} - {self.period(column, grain)} AS {grain}_{name}"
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
        """Users active on each day, by age and first day's segment."""
        age, ages = "v.day - p.first_day", self.measures.ages("day")
        older = "".join(f" OR {age} = {each}" for each in ages if each >= AGES)
        # Only a user who switches can have two visits on one day.
        users = "COUNT(CASE WHEN switches = 0 THEN 1 END) + COUNT(DISTINCT CASE WHEN switches = 1 THEN user_id END)"
        return (
            f"SELECT code, day, age, {users} AS n FROM (\n"
            f"SELECT {self.cohort_code(age, ages)} AS code, v.day AS day, {age} AS age,\n"
            f"v.user_id AS user_id, p.switches AS switches\n"
            f"FROM {VISITS} AS v JOIN {PEOPLE} AS p ON p.user_id = v.user_id\n"
            f"WHERE v.day >= {self.start} AND ({age} BETWEEN 0 AND {AGES - 1}{older})\n"
            ") AS aged GROUP BY code, day, age"
        )

    def cohort_code(self, age: str, ages: Sequence[int]) -> str:
        """The user `p`'s first leaf at the ages that are metrics. The others need only the requested segments."""
        codes, segments = self.codes, self.request.segments
        detailed = " OR ".join([f"{age} = {each}" for each in ages] + ["1 = 1"] * self.request.every_segment) or "1 = 0"
        named = [f"{codes.project_sql('p.first_leaf', s.dimensions, self.dialect)} = {codes.code(s)}" for s in segments]
        kept = codes.project_sql("p.first_leaf", sorted({d for s in segments for d in s.dimensions}), self.dialect)
        return f"CASE WHEN {detailed} THEN p.first_leaf WHEN {' OR '.join(named) or '1 = 0'} THEN {kept} ELSE 0 END"

    def sizes(self, since: int) -> str:
        """New users by day and leaf. A table of sign-ups counts those who were never active too."""
        joined = PEOPLE
        if self.signups and has_dimensions(self.signups, self.log):
            joined = SIGNUPS
        elif self.signups:
            leaf = f"COALESCE(NULLIF(p.first_leaf, 0), {self.codes.unknown})"
            joined = (
                f"(SELECT s.first_day AS first_day, {leaf} AS first_leaf\n"
                f"FROM {SIGNUPS} AS s LEFT JOIN {PEOPLE} AS p ON {self.same_user('p')})"
            )
        return (
            f"SELECT first_leaf AS code, first_day AS day, COUNT(*) AS n FROM {joined} AS joined\n"
            f"WHERE first_day >= {since} AND first_day < {day_number(self.request.end)} GROUP BY first_leaf, first_day"
        )

    def origins(self, since: int) -> str:
        return f"SELECT user_id, first_day AS day, first_leaf AS code FROM {PEOPLE} WHERE first_day >= {since}"

    def groupings(self) -> str:
        """A table `g`: the leaf's own grouping for users who do not switch, and every grouping for those who do."""
        codes = self.codes

        def row(switches: int, kept: tuple[str, ...]) -> str:
            weights = (f", {w * (name in kept)} AS w{place}" for place, (name, w) in enumerate(codes.weights.items()))
            return f"SELECT {switches} AS switches, {0 if switches else codes.count} AS base{''.join(weights)}"

        return "\nUNION ALL ".join([row(0, tuple(codes.bases)), *(row(1, kept) for kept in codes.groupings)])

    def segment(self, leaf: str) -> str:
        """The code of the segment in the grouping `g` that holds a leaf."""
        digits = (self.codes.digit_sql(leaf, name, self.dialect) for name in self.codes.bases)
        return " + ".join(["g.base", *(f"{digit} * g.w{place}" for place, digit in enumerate(digits))])

    def _visits_by_segment(self) -> str:
        """A row per visit and segment. `born` is the user's first day, if that was in this segment."""
        return (
            f"SELECT v.user_id AS user_id, v.day AS day, {self.segment('v.leaf')} AS code,\n"
            f"CASE WHEN p.switches = 0 OR {self.segment('v.leaf')} = {self.segment('p.first_leaf')}\n"
            "THEN p.first_day ELSE 0 END AS born\n"
            f"FROM {VISITS} AS v JOIN {PEOPLE} AS p ON p.user_id = v.user_id\n"
            f"JOIN (\n{self.groupings()}\n) AS g ON g.switches = p.switches"
        )

    def period(self, day: str, grain: Grain) -> str:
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
