"""A simulated shop's log, and what plain loops over its rows find in it."""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from daybreak.core.rollup import roll_up
from daybreak.core.segment import TOTAL, Segment

EVENTS = ["view", "cart", "pay", "buy", "Buy", "it's 100%: a \\ renewal", None]
RENEWAL = EVENTS[5]
METRICS = f"""
[metrics.purchases]
event = "buy"
[metrics.payments]
event = ["buy", '''{RENEWAL}''']
where = "amount > 20 -- and a comment"
[metrics.everything]
event = "*"
[metrics.revenue]
event = "buy"
value = "amount"
[metrics.buyers]
event = "buy"
distinct = "user_id"
[metrics.spenders]
where = "amount > 20"
distinct = "user_id"
lag_days = 2
[metrics.baskets]
event = ["cart", "buy"]
distinct = "basket"
[metrics.rebuy_d2]
event = "buy"
retention = "d2"
[metrics.rebuy_m1]
event = "buy"
retention = "m1"
[funnels.checkout]
steps = ["view", "cart", "pay", "buy"]
[funnels.slow]
steps = ["view", ["cart", "pay"], "buy"]
within_days = 2
[funnels.short]
steps = ["*", "buy"]
[funnels.again]
steps = ["buy", "view", "buy"]
within_days = 9
"""
RETENTION = 'retention = ["d1", "d95", "w1", "w3", "m1", "m2"]'
_ROWS = {
    "purchases": lambda row: row.event == "buy",
    "payments": lambda row: row.event in ("buy", RENEWAL) and row.amount > 20,
    "everything": lambda row: True,
    "spenders": lambda row: row.amount > 20,
    "baskets": lambda row: row.event in ("cart", "buy"),
}
_FUNNELS = {
    "checkout": ([{"view"}, {"cart"}, {"pay"}, {"buy"}], 0),
    "slow": ([{"view"}, {"cart", "pay"}, {"buy"}], 2),
    "short": ([{*EVENTS, ""}, {"buy"}], 0),
    "again": ([{"buy"}, {"view"}, {"buy"}], 9),
}


def shop_log(seed=0, users=40, days=125, start="2024-01-10"):
    """Visits in UTC, many near New York's midnight. Steps tie, repeat and come out of order, among nulls."""
    random, rows = np.random.default_rng(seed), []
    for user in range(1, users + 1):
        joined, home = random.integers(days) * (user > 1), random.choice(["US", "DE", None])
        later = [*random.exponential(12, 5).astype(int), 1, 2, 95]
        for day in [0, *(gap for gap in later if random.random() < 0.7)]:
            hour = random.choice([3.99, 4.99, random.uniform(5, 24)])
            time = pd.Timestamp(start) + pd.Timedelta(days=joined + day, seconds=int(hour * 3600))
            events = [*EVENTS[: random.integers(1, 5)], *random.choice(EVENTS, random.integers(3))]
            for event in random.permutation(events) if random.random() < 0.3 else events:
                time += pd.Timedelta(milliseconds=int(random.choice([0, 0, 125, 20_000, 40_000, -125])))
                platform = random.choice(["android", "ios"]) if user % 3 == 0 else ["android", "ios"][user % 2]
                amount = None if random.random() < 0.1 else random.integers(-500, 5000) / 100
                basket = random.choice([f"b{user}-{day // 9}", f"B{user}-{day // 9}", "", None])
                is_guest = random.random() < 0.04
                country = random.choice([home, "FR"]) if is_guest else home
                rows.append((None if is_guest else user, time, event, amount, basket, platform, country))
    log = pd.DataFrame(rows, columns=["user_id", "ts", "event", "amount", "basket", "platform", "country"])
    log = log[log["ts"] < pd.Timestamp(start) + pd.Timedelta(days=days)]
    return log.astype({"user_id": "Int64"}).sample(frac=1, random_state=seed, ignore_index=True)


class EventTally:
    """The metrics in METRICS and RETENTION, by their definitions. It shares no code with what it checks."""

    def __init__(self, log, by=(), zone="UTC", week_start=0):
        local = log["ts"].dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
        values = log[list(by)].astype(object).where(log[list(by)].notna(), None).to_dict("records")
        leaves = [Segment.of(each) for each in values] if by else [TOTAL] * len(log)
        self.rows = list(
            log.assign(
                event=log["event"].fillna(""), day=local.dt.normalize(), leaf=pd.Series(leaves, log.index)
            ).itertuples()
        )
        self.groupings = {grouping for size in (0, 1, 2, len(by)) for grouping in combinations(by, size)}
        self.week_start, self.of_user = week_start, defaultdict(list)
        # Among equal times, the first segment is the one whose values sort first, with null before all.
        for row in sorted(self.rows, key=lambda row: (row.ts, [value or "" for _, value in row.leaf])):
            if not pd.isna(row.user_id):
                self.of_user[row.user_id].append(row)

    def check(self, snapshot):
        assert set(snapshot.failures) == snapshot.too_young
        metrics = snapshot.metrics
        for grain in ("day", "week", "month"):
            for name in ("purchases", "payments", "everything"):
                self.equal(metrics[name], grain, self.total(_ROWS[name], grain))
            self.equal(metrics["revenue"], grain, self.total(_ROWS["purchases"], grain, "amount"))
            self.equal(metrics["buyers"], grain, self.distinct(_ROWS["purchases"], grain, "user_id"))
            self.equal(metrics["spenders"], grain, self.distinct(_ROWS["spenders"], grain, "user_id"))
            self.equal(metrics["baskets"], grain, self.distinct(_ROWS["baskets"], grain, "basket"))
        for name, (steps, within) in _FUNNELS.items():
            reached, funnel = self.funnel(steps, within), metrics[name]
            assert reached[-1]
            assert funnel.total.dates[-1] == metrics["dau"].total.dates[-1] - pd.Timedelta(days=within)
            self.equal(funnel, "day", reached[-1], reached[0])
            for place, step in enumerate(funnel.metric.step_metrics):
                self.equal(metrics[step], "day", reached[place + 1], reached[place])
        for name, observed in metrics.items():
            if observed.metric.retention:
                grain, age = {"d": "day", "w": "week", "m": "month"}[name.split("_")[1][0]], int(name.split("_")[1][1:])
                rows = _ROWS["purchases" if name.startswith("rebuy") else "everything"]
                self.equal(observed, grain, *self.retention(rows, grain, age))
                end = metrics["dau"].total.dates[-1] + pd.Timedelta(days=1)
                assert _later(observed.total.dates[-1], grain, age + 1) == self.start(end, grain), name
                for segment, cohorts in snapshot.activity.period_cohorts.get(name, {}).items():
                    self._check_cohorts(cohorts, segment, rows, end)

    def equal(self, observed, grain, counts, out_of=None):
        rolled = roll_up(observed, grain, self.week_start)
        panels = (rolled.total, rolled.segments, rolled.leaves)
        assert len(rolled.total.dates)
        assert {segment for segment, day in counts if day in rolled.total.dates} <= {
            s for p in panels for s in p.segments
        }
        for panel in filter(lambda panel: panel.segments, panels):
            pairs = [(panel.values, counts)] if out_of is None else zip(panel.parts, (counts, out_of), strict=True)
            for found, expected in pairs:
                table = [[expected.get((segment, day), 0) for day in panel.dates] for segment in panel.segments]
                assert_allclose(found, table, atol=1e-8, err_msg=f"{observed.metric.name} by {grain}")

    def start(self, day, grain):
        back = {"day": 0, "week": (day.weekday() - self.week_start) % 7, "month": day.day - 1}[grain]
        return day - pd.Timedelta(days=back) if back else day

    def cells(self, row, grain):
        start = self.start(row.day, grain)
        return [(Segment(pair for pair in row.leaf if pair[0] in grouping), start) for grouping in self.groupings]

    def total(self, wanted, grain, column=None):
        sums = Counter()
        for row in filter(wanted, self.rows):
            for cell in self.cells(row, grain):
                sums[cell] += np.nan_to_num(getattr(row, column)) if column else 1
        return sums

    def distinct(self, wanted, grain, column):
        rows = [row for row in filter(wanted, self.rows) if not pd.isna(getattr(row, column)) and getattr(row, column)]
        return Counter(cell for cell, _ in {(c, getattr(row, column)) for row in rows for c in self.cells(row, grain)})

    def funnel(self, steps, within):
        """Tries every way to pick the steps, and not just the earliest."""
        reached = [Counter() for _ in steps]

        def furthest(path, rows):
            if len(path) == len(steps):
                return len(path)
            options = [
                row
                for row in rows
                if row.event in steps[len(path)] and row.ts >= path[-1].ts
                if all(row.ts > taken.ts for taken, step in zip(path, steps, strict=False) if step & steps[len(path)])
            ]
            return max([len(path), *(furthest([*path, row], rows) for row in options)])

        for rows in self.of_user.values():
            entries = {row.day: row for row in reversed(rows) if row.event in steps[0]}
            for day, entry in entries.items():
                for step in range(furthest([entry], [row for row in rows if (row.day - day).days <= within])):
                    reached[step].update(self.cells(entry, "day"))
        return reached

    def retention(self, wanted, grain, age):
        back, sizes = Counter(), Counter()
        for rows in self.of_user.values():
            # A user's first segment is decided to the second.
            tied = [row for row in rows if row.ts.floor("s") == rows[0].ts.floor("s")]
            first = min(tied, key=lambda row: [value or "" for _, value in row.leaf])
            sizes.update(self.cells(first, grain))
            then = _later(self.start(first.day, grain), grain, age)
            if any(wanted(row) and self.start(row.day, grain) == then for row in rows):
                back.update(self.cells(first, grain))
        return back, sizes

    def _check_cohorts(self, cohorts, segment, wanted, end):
        for age in (1, 2, cohorts.back.shape[1]):
            back, sizes = self.retention(wanted, cohorts.grain, age)
            is_over = [_later(start, cohorts.grain, age + 1) <= end for start in cohorts.starts]
            assert_allclose(cohorts.sizes, [sizes[segment, start] for start in cohorts.starts])
            assert_allclose(
                cohorts.back[:, age - 1], np.where(is_over, [back[segment, s] for s in cohorts.starts], np.nan)
            )


def _later(start, grain, periods):
    return start + pd.DateOffset(**{f"{grain}s": periods})
