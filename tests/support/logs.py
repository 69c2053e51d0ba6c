"""A simulated log, and what a plain count with pandas and sets finds in it."""

from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from daybreak.core.cohorts import AGES
from daybreak.core.rollup import roll_up
from daybreak.core.segment import TOTAL, Segment

DAY = pd.Timedelta(days=1)


def simulated_log(seed=0, users=120, days=150, start="2023-12-20"):
    """Events at all hours, in UTC. A third of the users switch segments, and some countries are null."""
    random = np.random.default_rng(seed)
    user = random.integers(users, size=users * 12)
    joined = random.integers(days, size=users)[user]
    day = joined + (random.exponential(25, len(user)) * (random.random(len(user)) < 0.8)).astype(int)
    switches = (user % 3 == 0) & (random.random(len(user)) < 0.5)

    def dimension(*values):
        usual, other = (random.integers(len(values), size=size) for size in (users, len(user)))
        return np.array(values, object)[np.where(switches, other, usual[user])]

    log = pd.DataFrame(
        {
            "user_id": user + 1,
            "ts": pd.Timestamp(start) + pd.to_timedelta(day * 86400 + random.integers(86400, size=len(user)), unit="s"),
            "platform": dimension("android", "ios"),
            "country": dimension("US", "DE", None),
        }
    )
    return log[day < days].sort_values("ts", ignore_index=True)


class Tally:
    """Sets of users. `signups` maps each user to their first day and its segment; the default is their first event."""

    def __init__(self, log, by=(), zone="UTC", signups=None):
        log = log.sort_values("ts").astype(dict.fromkeys(by, object))
        days = log["ts"].dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None).dt.normalize()
        groupings = {grouping for size in (0, 1, 2, len(by)) for grouping in combinations(by, size)}
        self.visitors, firsts = defaultdict(lambda: defaultdict(set)), {}
        for day, row in zip(days, log.to_dict("records"), strict=True):
            values = {name: None if pd.isna(row[name]) else row[name] for name in by}
            firsts.setdefault(row["user_id"], (day, Segment.of(values)))
            for grouping in groupings:
                self.visitors[Segment.of({name: values[name] for name in grouping})][day].add(row["user_id"])
        self.firsts = firsts if signups is None else signups

    def active(self, segment, first, last):
        return set().union(*(users for day, users in self.visitors[segment].items() if first <= day <= last))

    def cohorts(self, segment):
        cohorts = defaultdict(set)
        for user, (day, leaf) in self.firsts.items():
            if leaf.is_within(segment):
                cohorts[day].add(user)
        return cohorts

    def check(self, snapshot, week_start=0):
        """Every metric, segment and day of the snapshot, its weeks and months, its cohorts and its accounting."""
        assert not snapshot.failures
        dau = snapshot.metrics["dau"]
        assert set(self.visitors) <= {TOTAL, *dau.segments.segments, *dau.leaves.segments}
        for part in ("total", "segments", "leaves"):
            for segment in getattr(dau, part).segments:
                self.check_metrics({name: getattr(o, part) for name, o in snapshot.metrics.items()}, segment)
        self.check_periods(dau, week_start)
        for segment, cohorts in snapshot.activity.cohorts.items():
            self._check_cohorts(cohorts, segment)
            for grain, table in snapshot.activity.accounting[segment].items():
                self._check_accounting(table, segment, grain)

    def check_periods(self, observed, week_start=0):
        for grain in ("day", "week", "month"):
            rolled = roll_up(observed, grain, week_start)
            for panel in (rolled.total, rolled.segments, rolled.leaves):
                spans = [(start, start + _length(grain) - DAY) for start in panel.dates]
                assert spans
                for segment in panel.segments:
                    assert_array_equal(panel.series(segment), [len(self.active(segment, *span)) for span in spans])

    def check_metrics(self, panels, segment):
        days, cohorts = panels["dau"].dates, self.cohorts(segment)
        visits = [self.visitors[segment][day] for day in pd.date_range(days[0] - 29 * DAY, days[-1])]
        expected = {
            name: np.array([len(set().union(*visits[t + 30 - length : t + 30])) for t in range(len(days))])
            for name, length in (("dau", 1), ("wau", 7), ("mau", 30))
        }
        expected["new_users"] = np.array([len(cohorts[day]) for day in days])
        with np.errstate(invalid="ignore"):
            expected["stickiness"] = expected["dau"] / expected["mau"]
            for age in (1, 7, 30):
                back = [
                    len(cohorts[day] & self.visitors[TOTAL][then]) for day, then in zip(days, days[age:], strict=False)
                ]
                expected[f"retention_d{age}"] = back / expected["new_users"][:-age]
        for name, values in expected.items():
            assert_array_equal(panels[name].series(segment), values, f"{name}, {segment}")

    def _check_cohorts(self, found, segment):
        days, cohorts = list(found.days), self.cohorts(segment)
        active = np.full((len(days), AGES), np.nan)
        young = np.zeros(len(days))
        for first, day in enumerate(days):
            back = [len(cohorts[day] & self.visitors[TOTAL][then]) for then in days[first : first + AGES]]
            active[first, : len(back)] = back
            young[first : first + len(back)] += back
        assert_array_equal(found.sizes, [len(cohorts[day]) for day in days])
        assert_array_equal(found.active, active)
        dau = [len(self.visitors[segment][day]) for day in days]
        assert_array_equal(found.old_active, np.maximum(dau - young, 0))
        assert (found.old_sizes >= found.old_active).all()

    def _check_accounting(self, table, segment, grain):
        cohorts, expected = self.cohorts(segment), []
        for start in table.index:
            last = start + _length(grain) - DAY
            now, before = self.active(segment, start, last), self.active(segment, start - _length(grain), start - DAY)
            new = set().union(*(cohorts[day] for day in pd.date_range(start, last))) & (now - before)
            expected.append([len(users) for users in (now, new, now & before, now - before - new, before - now)])
        assert table[["active", "new", "retained", "resurrected", "churned"]].to_numpy().tolist() == expected


def _length(grain):
    return {"day": DAY, "week": 7 * DAY, "month": pd.DateOffset(months=1)}[grain]


def assert_same(found, expected):
    """Two snapshots agree in every value."""
    assert found.failures == expected.failures
    assert list(found.metrics) == list(expected.metrics)
    for name, observed in expected.metrics.items():
        for one, other in zip(_panels(found.metrics[name]), _panels(observed), strict=True):
            assert one.segments == other.segments, name
            assert one.dates.equals(other.dates), name
            for part in ("values", "numerators", "denominators"):
                if getattr(other, part) is not None:  # a database adds up decimals in any order
                    assert_allclose(getattr(one, part), getattr(other, part), 1e-12, 1e-11, err_msg=name)
    if expected.activity:
        arrivals, expected_arrivals = found.metrics["dau"].arrivals, expected.metrics["dau"].arrivals
        if expected_arrivals:
            assert arrivals.last_event == expected_arrivals.last_event
            assert arrivals.hourly_events.equals(expected_arrivals.hourly_events)
        assert list(found.activity.cohorts) == list(expected.activity.cohorts)
        for segment, cohorts in expected.activity.cohorts.items():
            for part in ("sizes", "active", "old_active", "old_sizes"):
                assert_array_equal(getattr(found.activity.cohorts[segment], part), getattr(cohorts, part), part)
        for segment, tables in expected.activity.accounting.items():
            for grain, table in tables.items():
                assert found.activity.accounting[segment][grain].equals(table), grain


def _panels(observed):
    return observed.total, observed.segments, observed.leaves, *observed.periods.values()
