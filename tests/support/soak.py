"""The soak: replicas, crashes and faults, then an audit of what the recipients hold."""

import random
import re
import sys
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import accumulate, pairwise, takewhile

from daybreak.state.outbox import pending_messages
from daybreak.state.runs import COMPLETE, find_run, scheduled_since
from tests.support.network import eventually
from tests.support.replicas import Replica, set_calendar, set_clock
from tests.support.shops import DAY, morning_after, open_shop, write_orders
from tests.support.slack import CHANNEL, OTHER_CHANNEL, FakeSlack
from tests.support.slack_limits import words
from tests.support.smtp import FakeSmtp

READERS, GONE, OWNER = ("ann@example.com", "bob@example.com"), "gone@example.com", "owner@example.com"
SLACK_FAULTS = ("429", "500", "drop", "stored_500", "stored_drop")
SMTP_FAULTS = ("451 Try again later", "drop", "stored_drop")
FAULT_RATE, PATIENCE = 0.12, 900
# A request that was on the wire may be stored just after its sender is killed.
IN_FLIGHT_SECONDS = 1


@dataclass
class Audit:
    counts: dict = field(default_factory=dict)
    violations: list = field(default_factory=list)


class Soak:
    """One period in `kill_every` loses a replica at a random moment, and another loses both in mid-send.

    As many periods come due with no reports folder, or with a full disk, or just after the clock was 60 days ahead.
    """

    def __init__(self, folder, state_url, periods, seed, kill_every=8):
        self.folder, self.state_url, self.random = folder, state_url, random.Random(seed)
        self.days = [DAY + timedelta(days=n - periods) for n in range(periods)]
        # At uneven gaps, or the forecaster would learn them as a cycle and rightly stop alerting.
        numbers = takewhile(lambda n: n < periods, accumulate(iter(lambda: self.random.randint(12, 30), 0), initial=1))
        self.outages = [self.days[n] for n in numbers]
        self.timed_kills = self.random.sample(self.days, max(1, periods // kill_every))
        self.send_kills = self.random.sample(self.days, max(1, periods // kill_every // 2))
        count = max(1, periods // kill_every // 2)
        troubled = self.random.sample(
            [day for day in self.days if day not in self.timed_kills + self.send_kills], 3 * count
        )
        self.troubles = dict(
            zip(troubled, [self._remove_reports, self._fill_disk, self._move_clock] * count, strict=True)
        )
        self.unrecorded = []
        """When a disk filled. A send that was then in progress may not have been recorded, as after a kill."""
        self.fuse, self.kills, self.killing = None, [], threading.Lock()

    def run(self):
        with FakeSlack() as self.slack, FakeSmtp(self.folder) as self.smtp:
            self.project = self._open_project()
            self.slack.chaos, self.smtp.chaos = self._slack_fault, self._smtp_fault
            set_calendar(self.folder, morning_after(self.days[0], hour=0))
            set_clock(self.folder, timedelta(0))
            with Replica(self.folder, "one") as one, Replica(self.folder, "two") as two:
                self.replicas = (one, two)
                eventually(lambda: all(self._read(scheduled_since, job) for job in ("alerts", "daily")), PATIENCE)
                for day in self.days:
                    self._live_through(day)
                eventually(lambda: not self._read(pending_messages), PATIENCE)
            return self._audit()

    def _open_project(self):
        self._load(self.days[0])
        config = f'{self.slack.config}{self.smtp.config}[state]\nurl = "{self.state_url}"\n[owner]\nemail = ["{OWNER}"]'
        daily = f"""
            schedule = "0 8 * * *"
            slack = {[CHANNEL, OTHER_CHANNEL]}
            webhooks = ["{self.slack.webhook_url}"]
            email = {[*READERS, GONE]}
        """
        alerts = f'schedule = "0 8 * * *"\nalerts_only = true\nslack = ["{CHANNEL}"]'
        service = "lease_seconds = 4\nkeep_days = 1000"
        return open_shop(self.folder, config, service, poll=0.4, daily=daily, alerts=alerts)

    def _load(self, day):
        write_orders(self.folder, day, self.outages, first=self.days[0] - timedelta(days=90))

    def _live_through(self, day):
        self._load(day)
        if day in self.send_kills:
            self.fuse = self.random.randint(1, 4)
        if day in self.troubles:
            self.troubles[day](day)
        set_calendar(self.folder, morning_after(day))
        if day in self.timed_kills:
            time.sleep(self.random.uniform(0, 3))
            self._kill(self.random.choice(self.replicas))

        self._await_reports(day)
        if (done := self.days.index(day) + 1) % 10 == 0:
            print(f"{done} periods", file=sys.stderr)

    def _await_reports(self, day):
        def is_made(job):
            run = self._read(find_run, job, str(day))
            assert not run or run.status != "failed" or run.retry_at, run
            return run and run.status in COMPLETE

        eventually(lambda: is_made("alerts") and is_made("daily"), PATIENCE, pause=0.2)

    def _remove_reports(self, day):
        """One replica restarts without them, and the other runs on with what it had read."""
        (self.folder / "reports").rename(self.folder / "away")
        self._kill(self.replicas[0])
        set_calendar(self.folder, morning_after(day))
        self._await_reports(day)
        eventually(lambda: self.replicas[0].logged("has no report files"), PATIENCE, pause=0.2)
        (self.folder / "away").rename(self.folder / "reports")

    def _fill_disk(self, day):
        """A state on PostgreSQL has room, so the reports go out meanwhile. One on SQLite holds them back."""
        with self.replicas[0].full_disk(), self.replicas[1].full_disk():
            self.unrecorded.append(time.monotonic())
            set_calendar(self.folder, morning_after(day))
            if self.state_url.startswith("sqlite"):
                time.sleep(3)
            else:
                self._await_reports(day)

    def _move_clock(self, day):
        """Ahead until the schedule has followed it. The reports that are then due find no data, and wait for it."""
        set_calendar(self.folder, morning_after(day, hour=7))
        set_clock(self.folder, timedelta(days=60, hours=1))
        eventually(lambda: self._read(scheduled_since, "alerts") > morning_after(day + timedelta(days=50)), PATIENCE)
        set_clock(self.folder, timedelta(0))
        time.sleep(1)

    def _kill(self, *replicas):
        with self.killing:
            for replica in replicas:
                replica.crash()
                self.kills.append(time.monotonic())

    def _slack_fault(self, method):
        if self.fuse and method in ("chat.postMessage", "webhook"):
            self.fuse -= 1
            if not self.fuse:  # Slack has the post, and its sender will never hear so
                self._kill(*self.replicas)
                return None
        return self.random.choice(SLACK_FAULTS) if self.random.random() < FAULT_RATE else None

    def _smtp_fault(self, address):
        if address == GONE:
            return "550 No such user"
        return self.random.choice(SMTP_FAULTS) if self.random.random() < FAULT_RATE else None

    def _read(self, query, *arguments):
        with self.project.state.connect() as connection:
            return query(connection, *arguments)

    def _audit(self):
        """From what arrived, not from Daybreak's own records."""
        audit = Audit({"Periods": len(self.days), "Replicas killed": len(self.kills)})
        audit.counts |= Counter(f"Troubles: {trouble.__name__[1:]}" for trouble in self.troubles.values())
        faults = Counter(fault.split()[0] for _, fault in self.slack.calls + self.smtp.calls if fault)
        audit.counts |= {f"Faults: {fault}": count for fault, count in sorted(faults.items())}
        self._audit_slack(audit)
        for channel in (CHANNEL, OTHER_CHANNEL):
            files = [file for file in self.slack.files if file["channel"] == channel]
            self._audit_copies(audit, "PDF uploads", [(_day_in(f["name"]), f["fault"], f["received"]) for f in files])
        posts = [(_day_in(post["text"]), post["fault"], post["received"]) for post in self.slack.webhook_posts]
        self._audit_copies(audit, "Webhook posts", posts)
        for reader in READERS:
            inbox = self.smtp.inbox(reader)
            self._audit_copies(audit, "E-mails", [(_day_in(m["Subject"]), m.fault, m.received) for m in inbox])
            if len({message["Message-ID"] for message in inbox}) != len(self.days):
                audit.violations.append(f"{reader} does not have one Message-ID for each period.")
        notices = " ".join(notice.get_content() for notice in self.smtp.inbox(OWNER))
        full = "the state cannot be used" if self.state_url.startswith("sqlite") else "The files cannot be written"
        causes = (GONE, "has no report files", "the clock has gone back", full)
        audit.violations += [f"The owner was not told: {cause}" for cause in causes if cause not in notices]
        return audit

    def _audit_slack(self, audit):
        messages = Counter((m["channel"], words(m)) for m in self.slack.messages)
        repeats = [message for message, count in messages.items() if count > 1]
        audit.counts |= {"Slack messages": messages.total(), "Slack messages repeated": len(repeats)}
        audit.violations += [f"Repeated in Slack: {message}" for message in repeats]
        for channel in (CHANNEL, OTHER_CHANNEL):
            posts = self.slack.posts(channel)
            digests = [_day_in(post["text"]) for post in posts if post["text"].startswith("Acme")]
            if digests != [f"{day:%b} {day.day}" for day in self.days]:
                audit.violations.append(f"{channel} does not have each digest once and in order: {digests}")
            for outage in self.outages:
                label = re.compile(rf"Recovered: .* on {outage:%b} {outage.day}\.")
                notes = [reply for post in posts for reply in self.slack.replies(post) if label.search(words(reply))]
                if len(notes) != 1 and outage + timedelta(days=4) <= self.days[-1]:
                    audit.violations.append(f"{channel} has {len(notes)} recovery notes for the outage of {outage}.")

    def _audit_copies(self, audit, what, arrivals):
        """Each period must arrive, and again only after a lost reply or a crash."""
        copies = defaultdict(list)
        for day, fault, received in arrivals:
            copies[day].append((fault, received))
        audit.violations += [f"{what}: {day} was lost." for day in self.days if f"{day:%b} {day.day}" not in copies]
        for day, found in copies.items():
            for (fault, first), (_, second) in pairwise(found):
                stops = self.kills + self.unrecorded
                if not fault and not any(first - IN_FLIGHT_SECONDS < stop < second for stop in stops):
                    audit.violations.append(f"{what}: {day} was repeated though its outcome was known.")
        repeated = f"{what} repeated after an unknown outcome"
        audit.counts[what] = audit.counts.get(what, 0) + len(arrivals)
        audit.counts[repeated] = audit.counts.get(repeated, 0) + len(arrivals) - len(copies)


def _day_in(text):
    """The first date in a heading or a file's name, as `Mar 9`."""
    if found := re.search(r"\d{4}-\d\d-\d\d", text):
        day = date.fromisoformat(found[0])
        return f"{day:%b} {day.day}"
    return re.search(r"[A-Z][a-z]{2} \d+", text)[0]
