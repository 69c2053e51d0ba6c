"""The SQL for event metrics, funnels, and retention by week, month or event.

However many there are, they cost the log two more scans: one for all counts and sums, and one for all funnels' later
steps. The rest is read from `VISITS`, where a user's day has a flag for each kind of row and each funnel's entry time.
"""

from collections.abc import Sequence

from daybreak.core.period import Grain, Period, midnight
from daybreak.core.retention import Retention
from daybreak.warehouse.activity.measures import EVERYTHING, Funnel, Selection
from daybreak.warehouse.activity.plan import GRAINS
from daybreak.warehouse.activity.queries import Queries
from daybreak.warehouse.activity.steps import LATER, PEOPLE, VISITS
from daybreak.warehouse.zones import day_number

_SWITCHERS = f"(SELECT user_id, switches FROM {PEOPLE} WHERE switches = 1)"


class EventQueries(Queries):
    def totals(self) -> str:
        """Each count and sum by day and leaf, with or without a user id, and the rows that have each event name."""
        measures, figures = self.measures, []
        values = {f"value_{place}": self.log.column(name) for place, name in enumerate(measures.summed_columns)}
        for place, total in enumerate(measures.totals.values()):
            added = f"e.value_{measures.summed_columns.index(total.column)}" if total.column else "e.n"
            figures.append(
                f"COALESCE(SUM(CASE WHEN {self.matches([total.rows])} THEN {added} END), 0) AS total_{place}"
            )
        names = [Selection((name,)) for name in measures.event_names]
        figures += [f"COUNT(CASE WHEN {self.matches([n])} THEN 1 END) AS named_{i}" for i, n in enumerate(names)]
        selections = [*names, *(total.rows for total in measures.totals.values())]
        keys = {"leaf": self.leaf(self.log)} | self.selecting(selections)
        start = self.window.start if self.window else None
        events = self.log.events(start=start, end=self.request.end, computed=keys | values, keep_anonymous=True)
        # Rows that are alike are added up first, so that a further metric costs nothing per row.
        # A value is multiplied by 1e0, so that no engine adds in 32 bits.
        sums = "".join(f", SUM(r.{name} * 1e0) AS {name}" for name in values)
        alike = (
            f"SELECT {_each('r.{0} AS {0}', ['day', *keys])}, COUNT(*) AS n{sums}\n"
            f"FROM (\n{events}\n) AS r GROUP BY {_each('r.{0}', ['day', *keys])}"
        )
        return (
            f"SELECT e.leaf AS code, e.day AS day,\n{_listed(figures)}\n"
            f"FROM (\n{alike}\n) AS e WHERE {self.matches(selections)} GROUP BY e.leaf, e.day"
        )

    def distinct(self) -> str:
        """For each `kind` of row, segment and day, the ids for which it is the first of a day, a week and a month.

        As in `actives`, that follows from the gap to an id's previous day, and codes tell who keeps to one leaf.
        """
        measures = self.measures
        kinds = {measures.selections.index(rows): measures.column(rows) for rows in measures.counted_by(self.ids)}
        listed = " UNION ALL ".join(f"SELECT {kind} AS kind" for kind in kinds)
        flag = "CASE k.kind " + " ".join(f"WHEN {kind} THEN v.{name}" for kind, name in kinds.items()) + " END"
        firsts = [
            f"COUNT(CASE WHEN {self.period('day', grain)} > {self.period('day_before', grain)} THEN 1 END) AS {grain}_n"
            for grain in GRAINS
        ]
        return (
            f"SELECT kind, code, day,\n{_listed(firsts)}\nFROM (SELECT kind, code, day,\n"
            "COALESCE(LAG(day) OVER (PARTITION BY user_id, code, kind ORDER BY day), 0) AS day_before FROM (\n"
            f"SELECT k.kind AS kind, v.user_id AS user_id, v.day AS day, {self.segment('v.leaf')} AS code\n"
            f"FROM {VISITS} AS v LEFT JOIN {_SWITCHERS} AS p ON p.user_id = v.user_id\n"
            f"JOIN (\n{self.groupings()}\n) AS g ON g.switches = COALESCE(p.switches, 0)\n"
            f"CROSS JOIN ({listed}) AS k WHERE {self._has_any(measures.counted_by(self.ids))} AND {flag} = 1\n"
            ") AS seen) AS ordered GROUP BY kind, code, day"
        )

    def period_returns(self, *, has_curves: bool) -> str:
        """For each grain and period, the users who were back in it, by age in periods and first day's segment.

        Without `has_curves`, only the ages that are metrics are counted.
        """
        measures, parts = self.measures, []
        selections = list(dict.fromkeys(rows for grain in GRAINS for rows in measures.returning_by(grain)))
        names = [measures.column(rows) for rows in selections]
        flags = [f"{'1' if r == EVERYTHING else f'MAX(v.{n})'} AS {n}" for r, n in zip(selections, names, strict=True)]
        for grain in filter(measures.returning_by, GRAINS):
            period = self.period("v.day", grain)
            age = f"{self.period('p.day', grain)} - {self.period('p.first_day', grain)}"
            oldest = measures.oldest_age(grain) if has_curves else measures.ages(grain)[-1]
            # The first test only spares most rows the second.
            is_followed = f"v.day - p.first_day BETWEEN 1 AND {Retention(grain, oldest + 1).most_days} AND "
            is_followed += f"{period} - {self.period('p.first_day', grain)} BETWEEN 1 AND {oldest}"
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
            entered = f"SELECT r.leaf AS leaf, r.day AS day, 0 AS reached FROM (\n{entries}\n) AS r"
            for rows, least in ((entered, 0), (self._followed(entries, funnel), 1)):
                parts.append(
                    f"SELECT {place} AS funnel, f.leaf AS code, f.day AS day, f.reached AS reached, COUNT(*) AS n\n"
                    f"FROM (\n{rows}\n) AS f WHERE f.reached >= {least} GROUP BY f.leaf, f.day, f.reached"
                )
        return _union(parts)

    def _entries(self, funnel: int) -> str:
        """A row per user and day of entry, with the first entering event's time and leaf. Ties go to the lower code."""
        entry = f"v.entry_{funnel}"
        columns = f"v.user_id AS user_id, v.day AS day, v.leaf AS leaf, {entry} AS at_0"
        entering = f"{entry} IS NOT NULL AND v.day >= {self.start}"
        # Only a user who switches can enter twice on one day.
        again = (
            f"SELECT user_id, day, leaf, place FROM (\nSELECT {columns},\n"
            f"ROW_NUMBER() OVER (PARTITION BY v.user_id, v.day ORDER BY {entry}, v.leaf) AS place\n"
            f"FROM {VISITS} AS v JOIN {_SWITCHERS} AS p ON p.user_id = v.user_id\n"
            f"WHERE {entering}) AS ranked WHERE place > 1"
        )
        return (
            f"SELECT {columns} FROM {VISITS} AS v LEFT JOIN (\n{again}\n) AS a\n"
            f"ON a.user_id = v.user_id AND a.day = v.day AND a.leaf = v.leaf\n"
            f"WHERE {entering} AND COALESCE(a.place, 0) = 0"
        )

    def _followed(self, entries: str, funnel: Funnel) -> str:
        """The `leaf`, `day` and last step `reached` of the entries that have a later step in their window.

        Each step is taken at the earliest time `at_N` that follows the one before, which leaves the most room for the
        rest. The final step only has to exist, so its latest time is found together with the step before it.
        """
        window = f"l.day >= r.day AND l.day <= r.day + {funnel.within_days}" if funnel.within_days else "l.day = r.day"
        steps, final, rows = funnel.steps, len(funnel.steps) - 1, entries

        def follows(moment: str, step: int) -> str:
            return " AND ".join(funnel.order(step, moment, "r.at_"))

        for step in range(1, max(final, 2)):
            wanted = {step, final} if step >= final - 1 else {step}
            marks = "".join(
                f", CASE WHEN {self.matches([steps[i]])} THEN e.moment END AS step_{i}" for i in sorted(wanted)
            )
            events = (
                f"SELECT e.user_id, e.day{marks} FROM {LATER} AS e WHERE {self.matches([steps[i] for i in wanted])}"
            )
            times = [f"MIN(CASE WHEN {follows(f'l.step_{step}', step)} THEN l.step_{step} END) AS at_{step}"] * (
                step < final
            )
            times += [f"MAX(l.step_{final}) AS latest"] * (final in wanted)
            kept = ["leaf", *(f"at_{earlier}" for earlier in range(step))]
            rows = (
                f"SELECT r.user_id AS user_id, r.day AS day, {_each('MIN(r.{0}) AS {0}', kept)},\n{_listed(times)}\n"
                f"FROM (\n{rows}\n) AS r {'LEFT ' * (step > 1)}JOIN (\n{events}\n) AS l\n"
                f"ON l.user_id = r.user_id AND {window} GROUP BY r.user_id, r.day"
            )
        tests = [*(f"r.at_{step} IS NOT NULL" for step in range(1, final)), follows("r.latest", final)]
        reached = " + ".join(f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in tests)
        return f"SELECT r.leaf AS leaf, r.day AS day, {reached} AS reached FROM (\n{rows}\n) AS r"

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
