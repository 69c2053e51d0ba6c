"""The steps that a log's queries share: `VISITS`, a row per user, day and leaf segment, and `PEOPLE`, a row per user.

`LATER` has a row per event that is a funnel's step after the first.
Days are numbered from 1970, and day 0 means "none".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from daybreak.warehouse.activity.codes import Codes
from daybreak.warehouse.activity.measures import EVERYTHING, Measures, Selection
from daybreak.warehouse.activity.plan import GRAINS, CountRequest, Window
from daybreak.warehouse.database import placeholder
from daybreak.warehouse.dialects import Dialect
from daybreak.warehouse.log import Log
from daybreak.warehouse.zones import DAY, day_number

# Prefixed, so that they hide none of the user's own tables.
VISITS, PEOPLE, EARLIER, SIGNUPS = "daybreak_visits", "daybreak_people", "daybreak_earlier", "daybreak_signups"
LATER = "daybreak_later"


def has_dimensions(signups: Log, log: Log) -> bool:
    """Whether the table of sign-ups itself says which segment each user joined in. The log has to."""
    return signups is log or all(name.lower() in signups.columns for name in log.source.by)


@dataclass(frozen=True)
class Steps:
    log: Log
    signups: Log | None
    codes: Codes
    request: CountRequest
    window: Window | None
    """None reads everything."""
    ids: str | None = None
    """Set where the log is keyed by another column than its users, for the distinct counts of that."""

    @property
    def measures(self) -> Measures:
        return self.request.measures

    @property
    def bound_values(self) -> list[str]:
        return [*self.codes.bound_values, *self.measures.event_names, *self._group_texts]

    @property
    def _group_texts(self) -> list[str]:
        pairs = (pair for group in self.log.groups.values() for pair in group.name_of.items())
        return list(dict.fromkeys(text for pair in pairs for text in pair))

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
            steps[SIGNUPS] = self._firsts(self.signups, self.window.joined if self.window else None, self.request.end)
        if self.needs_earlier and not self.log.is_file:
            steps[EARLIER] = self._firsts(self.log, None, self.scan)
        return steps | {VISITS: self._visits(), PEOPLE: self._people()}

    def later_steps(self) -> dict[str, str]:
        selections = [step for funnel in self.measures.funnels.values() for step in funnel.steps[1:]]
        selecting, start = self.selecting(selections), self.window.start if self.window else None
        events = self.log.events(start=start, end=self.request.end, computed={"moment": self.log.moment} | selecting)
        columns = ", ".join(f"e.{name} AS {name}" for name in ("user_id", "day", "moment", *selecting))
        return {LATER: f"SELECT {columns} FROM (\n{events}\n) AS e WHERE {self.matches(selections)}"}

    def leaf(self, log: Log) -> str:
        texts = [self._label(log, name) for name in self.codes.bases if has_dimensions(log, self.log)]
        return self.codes.leaf_sql(texts, self.dialect) if texts else "0"

    def _label(self, log: Log, dimension: str) -> str:
        """A row's value as text. In a group it is the name that lists the row's value, or else empty."""
        if not (group := self.log.groups.get(dimension)):
            return self.dialect.text(log.column(dimension))
        text, first = self.dialect.text(log.column(group.of)), len(self.bound_values) - len(self._group_texts)
        bound = {value: placeholder(place) for place, value in enumerate(self._group_texts, first)}
        branches = " ".join(
            f"WHEN {self.dialect.position(text, [bound[member] for member in members])} > 0 THEN {bound[name]}"
            for name, members in group.values.items()
        )
        return f"CASE {branches} WHEN {text} IS NOT NULL THEN '' END"

    def selecting(self, selections: Sequence[Selection]) -> dict[str, str]:
        """The columns that `matches` reads: the place of the event's name among those in use, and each condition."""
        wanted = {rows.where for rows in selections}
        columns = {f"where_{i}": self.log.flag(sql) for i, sql in enumerate(self.measures.conditions) if sql in wanted}
        if any(rows.events for rows in selections):
            names = [placeholder(len(self.codes.bound_values) + i) for i in range(len(self.measures.event_names))]
            columns["named"] = self.dialect.position(self.dialect.text(self.log.column(str(self.log.event))), names)
        return columns

    def matches(self, selections: Sequence[Selection]) -> str:
        """Whether the event `e` is in any of the selections."""
        if EVERYTHING in selections:
            return "1 = 1"
        measures, either = self.measures, []
        for where in dict.fromkeys(rows.where for rows in selections):
            alike = [rows.events for rows in selections if rows.where == where]
            places = sorted({measures.event_names.index(name) + 1 for names in alike for name in names})
            tests = [f"e.named IN ({', '.join(map(str, places))})"] if all(alike) else []
            tests += [f"e.where_{measures.conditions.index(where)} = 1"] if where else []
            either.append(" AND ".join(tests))
        return f"({' OR '.join(either)})"

    def _events(self, log: Log, start: date | None, end: date | None, more: Mapping[str, str] | None = None) -> str:
        computed = {"leaf": self.leaf(log), **(more or {})}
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
        signup, span = "", "e.day"
        if self.window and not self.log.signup and not self.signups:
            # Before the window, only a user's last day matters: the last of all, and the last before each break.
            edges = (f"WHEN e.day >= {day_number(day)} THEN {-place}" for place, day in enumerate(self.window.breaks))
            span = f"CASE WHEN e.day >= {self.start} THEN e.day {' '.join(edges)} END"
        if self.log.signup:
            since = self.window.joined if self.window else None
            seconds = self.log.local("MIN(e.signup)", self.log.signup, since, self.request.end)
            signup = f", {self.dialect.divide(seconds, DAY)} AS signup_day"
        measures = self.measures
        returning = [] if self.ids else [rows for grain in GRAINS for rows in measures.returning_by(grain)]
        flagged = [*measures.counted_by(self.ids), *(rows for rows in returning if rows != EVERYTHING)]
        entering = [] if self.ids else [funnel.steps[0] for funnel in measures.funnels.values()]
        marks = {measures.column(r): f"MAX(CASE WHEN {self.matches([r])} THEN 1 ELSE 0 END)" for r in flagged}
        marks |= {f"entry_{i}": f"MIN(CASE WHEN {self.matches([r])} THEN e.moment END)" for i, r in enumerate(entering)}
        more = self.selecting([*flagged, *entering]) | ({"moment": self.log.moment} if entering else {})
        marked = "".join(f",\n{sql} AS {name}" for name, sql in marks.items())
        only = f" WHERE {self.matches(flagged)}" if self.ids else ""
        return (
            f"SELECT user_id, MAX(e.day) AS day, leaf, MIN(e.seconds) AS seconds{signup}{marked}\n"
            f"FROM {self._events(self.log, self.scan, self.request.end, more)}{only} GROUP BY user_id, leaf, {span}"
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
            day, join = "MIN(s.first_day)", f" LEFT JOIN {SIGNUPS} AS s ON {self.same_user('v')}"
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

    def same_user(self, table: str) -> str:
        if self.signups and self.signups.has_text_ids != self.log.has_text_ids:
            return f"{self.dialect.text('s.user_id')} = {self.dialect.text(f'{table}.user_id')}"
        return f"s.user_id = {table}.user_id"
