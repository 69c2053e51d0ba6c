"""The SQL for event metrics, funnels, and retention by week, month or event.

However many there are, they cost the log two more scans: one for all counts and sums, and one for all funnels' later
steps. The rest is read from `VISITS`, where a user's day has a flag for each kind of row and each funnel's entry time.
"""

from collections.abc import Sequence

from daybreak.core.period import Grain, Period, midnight
from daybreak.warehouse.activity.measures import EVERYTHING, Funnel, Selection
from daybreak.warehouse.activity.plan import GRAINS
from daybreak.warehouse.activity.queries import Queries
from daybreak.warehouse.activity.steps import LATER, PEOPLE, VISITS
from daybreak.warehouse.zones import day_number


class EventQueries(Queries):
    def totals(self) -> str:
        """Each count and sum by day and leaf, with or without a user id, and the rows that have each event name."""
        measures, figures = self.measures, []
        columns = {f"value_{place}": self.log.column(name) for place, name in enumerate(measures.summed_columns)}
        for place, total in enumerate(measures.totals.values()):
            # Times 1e0, so that no engine adds in 32 bits.
            value = f"e.value_{measures.summed_columns.index(total.column)} * 1e0" if total.column else "1"
            added = f"{'SUM' if total.column else 'COUNT'}(CASE WHEN {self.matches([total.rows])} THEN {value} END)"
            figures.append(f"COALESCE({added}, 0) AS total_{place}")
        names = [Selection((name,)) for name in measures.event_names]
        figures += [f"COUNT(CASE WHEN {self.matches([n])} THEN 1 END) AS named_{i}" for i, n in enumerate(names)]
        wanted = [*names, *(total.rows for total in measures.totals.values() if not total.rows.events)]
        start = self.window.start if self.window else None
        computed = {"leaf": self.leaf(self.log)} | self.selecting(measures.selections) | columns
        events = self.log.events(start=start, end=self.request.end, computed=computed, keep_anonymous=True)
        return (
            f"SELECT e.leaf AS code, e.day AS day,\n{_listed(figures)}\n"
            f"FROM (\n{events}\n) AS e WHERE {self.matches(wanted)} GROUP BY e.leaf, e.day"
        )

    def distinct(self) -> str:
        """For each grain, segment and period, the ids with each kind of row. Codes are as in `actives`."""
        selections = self.measures.counted_by(self.ids)
        flags = [self.measures.column(rows) for rows in selections]
        parts = []
        for grain in GRAINS:
            seen = self.visits_by_segment(flags, f"{self._in_whole_periods(grain)} AND {self._has_any(selections)}")
            once = (
                f"SELECT s.code AS code, MIN(s.day) AS day, {_each('MAX(s.{0}) AS {0}', flags)} FROM (\n{seen}\n) AS s"
            )
            grouped = f"GROUP BY s.user_id, s.code, {self.period('s.day', grain)}"
            if grain == "day":  # only those who switch can have two visits on one day
                steady = f"SELECT s.code AS code, s.day AS day, {_each('s.{0} AS {0}', flags)} FROM (\n{seen}\n) AS s"
                once = f"{steady} WHERE s.switches = 0\nUNION ALL {once} WHERE s.switches = 1"
            parts.append(
                f"SELECT {GRAINS.index(grain)} AS grain, o.code AS code, MIN(o.day) AS day, "
                f"{_each('SUM(o.{0}) AS {0}', flags)}\n"
                f"FROM (\n{once} {grouped}\n) AS o GROUP BY o.code, {self.period('o.day', grain)}"
            )
        return _union(parts)

    def period_returns(self) -> str:
        """For each grain and period, the users who were back in it, by age in periods and first day's segment."""
        measures, parts = self.measures, []
        selections = list(dict.fromkeys(rows for grain in GRAINS for rows in measures.returning_by(grain)))
        names = [measures.column(rows) for rows in selections]
        flags = [f"{'1' if r == EVERYTHING else f'MAX(v.{n})'} AS {n}" for r, n in zip(selections, names, strict=True)]
        for grain in filter(measures.returning_by, GRAINS):
            period = self.period("v.day", grain)
            age = f"{self.period('p.day', grain)} - {self.period('p.first_day', grain)}"
            is_followed = f"{period} - {self.period('p.first_day', grain)} BETWEEN 1 AND {measures.oldest_age(grain)}"
            once = (
                "SELECT MIN(v.day) AS day, MIN(p.first_day) AS first_day, MIN(p.first_leaf) AS first_leaf, "
                f"{_listed(flags)}\nFROM {VISITS} AS v JOIN {PEOPLE} AS p ON p.user_id = v.user_id\n"
                f"WHERE {self._in_whole_periods(grain)} AND {self._has_any(measures.returning_by(grain))}\n"
                f"AND p.first_day > 0 AND {is_followed} GROUP BY v.user_id, {period}"
            )
            parts.append(
                f"SELECT {GRAINS.index(grain)} AS grain, a.code AS code, MIN(a.day) AS day, a.age AS age, "
                f"{_each('SUM(a.{0}) AS {0}', names)} FROM (\n"
                f"SELECT {self.cohort_code(age, measures.ages(grain))} AS code, p.day AS day, {age} AS age, "
                f"{_each('p.{0} AS {0}', names)} FROM (\n{once}\n) AS p\n"
                f") AS a GROUP BY a.code, a.age, {self.period('a.day', grain)}"
            )
        return _union(parts)

    def funnels(self) -> str:
        """By day and leaf of entry: with `reached` 0 all who entered, and else those whose last step has that place."""
        parts = []
        for place, funnel in enumerate(self.measures.funnels.values()):
            entries = self._entries(place)
            reached = " + ".join(
                f"CASE WHEN r.at_{step} IS NULL THEN 0 ELSE 1 END" for step in range(1, len(funnel.steps))
            )
            for last, rows in (("0", entries), (reached, self._followed(entries, funnel))):
                parts.append(
                    f"SELECT {place} AS funnel, f.leaf AS code, f.day AS day, f.reached AS reached, COUNT(*) AS n\n"
                    f"FROM (SELECT r.leaf AS leaf, r.day AS day, {last} AS reached FROM (\n{rows}\n) AS r\n"
                    ") AS f GROUP BY f.leaf, f.day, f.reached"
                )
        return _union(parts)

    def _entries(self, funnel: int) -> str:
        """A row per user and day of entry, with the first entering event's time and leaf. Ties go to the lower code."""
        entry = f"v.entry_{funnel}"
        columns = f"v.user_id AS user_id, v.day AS day, v.leaf AS leaf, {entry} AS at_0"
        visits = f"{VISITS} AS v JOIN {PEOPLE} AS p ON p.user_id = v.user_id"
        entering = f"{entry} IS NOT NULL AND v.day >= {self.start}"
        return (
            f"SELECT {columns} FROM {visits} WHERE {entering} AND p.switches = 0\n"
            f"UNION ALL SELECT user_id, day, leaf, at_0 FROM (\nSELECT {columns},\n"
            f"ROW_NUMBER() OVER (PARTITION BY v.user_id, v.day ORDER BY {entry}, v.leaf) AS place\n"
            f"FROM {visits} WHERE {entering} AND p.switches = 1) AS ranked WHERE place = 1"
        )

    def _followed(self, entries: str, funnel: Funnel) -> str:
        """The entries that reach the second step, with the earliest time at which each later step follows the last.

        Taking each step at its earliest leaves the most room for the rest, so no other choice gets further.
        """
        window = f"l.day >= r.day AND l.day <= r.day + {funnel.within_days}" if funnel.within_days else "l.day = r.day"
        rows = entries
        for step, wanted in enumerate(funnel.steps[1:], 1):
            # One event cannot be two steps, so a step that repeats an earlier one has to be later than that.
            order = [
                f"l.moment > r.at_{i}" for i, earlier in enumerate(funnel.steps[:step]) if wanted.overlaps(earlier)
            ]
            follows = " AND ".join([f"l.moment >= r.at_{step - 1}", *order])
            kept = ["user_id", "day", "leaf", *(f"at_{earlier}" for earlier in range(step))]
            events = f"(SELECT e.user_id, e.day, e.moment FROM {LATER} AS e WHERE {self.matches([wanted])}) AS l"
            if step == 1:
                joined, at = f"JOIN {events} ON l.user_id = r.user_id WHERE {window} AND {follows}", "MIN(l.moment)"
            else:
                joined = f"LEFT JOIN {events} ON l.user_id = r.user_id AND {window}"
                at = f"MIN(CASE WHEN {follows} THEN l.moment END)"
            rows = (
                f"SELECT {_each('r.{0} AS {0}', kept)}, {at} AS at_{step}\n"
                f"FROM (\n{rows}\n) AS r {joined}\nGROUP BY {_each('r.{0}', kept)}"
            )
        return rows

    def _in_whole_periods(self, grain: Grain) -> str:
        """Whether a visit is in a period that has ended, and that this read counts."""
        first, unfinished = (
            day_number(Period.containing(midnight(day), grain, self.request.week_start).first_day) if day else 1
            for day in (self.window.start if self.window else None, self.request.end)
        )
        return f"v.day >= {first} AND v.day < {unfinished}"

    def _has_any(self, selections: Sequence[Selection]) -> str:
        if EVERYTHING in selections:
            return "1 = 1"
        return f"({' OR '.join(f'v.{self.measures.column(rows)} = 1' for rows in selections)})"


def _each(template: str, names: Sequence[str]) -> str:
    return ", ".join(map(template.format, names))


def _listed(columns: Sequence[str]) -> str:
    return ",\n".join(columns)


def _union(queries: Sequence[str]) -> str:
    """As one SELECT, since on some engines a WITH clause reaches only the first of a union."""
    united = "\nUNION ALL\n".join(queries)
    return f"SELECT * FROM (\n{united}\n) AS united"
