"""How fast `daybreak serve` acknowledges and answers Slack commands, over both transports.

The service is a real process on the demo's simulated warehouse. Slack is the fake from the tests, on the loopback
interface, so the times leave out the network and Slack's own processing of a chart. An argument sets the shop's
sign-ups a day, of which the demo has 140.
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from threading import Barrier

sys.path.insert(0, str(Path(__file__).parents[1]))

from daybreak.demo.project import write_demo
from daybreak.jobs.due import next_runs
from daybreak.jobs.run import run_report
from daybreak.project import Project, now
from tests.support.network import eventually
from tests.support.replicas import Replica, set_calendar
from tests.support.slack import CHANNEL, FakeSlack
from tests.support.slack_users import SignedHttp, SocketMode

COMMANDS = (
    "",
    "forecast dau 30d country=US",
    "why revenue yesterday",
    "dau",
    "revenue last week by country vs last year",
    "forecast revenue next month by platform",
    "retention",
    "whatif new_users +20%",
    "report weekly",
)
WITHOUT_CHART = ("targets", "incidents", "today", "mute revenue 7d", "unmute revenue", "notes", "status", "help")
BURST, REPEATS = 50, 5
SIGNUPS = int(sys.argv[1]) if sys.argv[1:] else 140
ACK_TARGET, ANSWER_TARGET = 0.3, 1.0


def open_demo(folder, slack, people):
    """The demo after its morning run, with a report that is due in a few hours."""
    config = write_demo(folder, now(), SIGNUPS)
    for report in (folder / "reports").glob("*.toml"):
        report.unlink()
    (folder / "reports" / "daily.toml").write_text(f'slack = ["{CHANNEL}"]')
    (folder / "reports" / "weekly.toml").write_text(f'period = "week"\nschedule = "59 23 * * *"\nslack = ["{CHANNEL}"]')
    with config.open("a") as file:
        file.write(f"\n{slack.config}{people.config}commands_per_minute = 1000\n[service]\npoll_seconds = 1\n")
    project = Project.open(config)
    run_report(project, "daily")
    return project


def lone_answer(people, text):
    started = time.monotonic()
    answer = people.ask(text)
    assert text not in COMMANDS or "image" in [block["type"] for block in answer["blocks"]], answer
    return answer["received"] - started


def burst(people):
    together = Barrier(BURST)

    def send(number):
        together.wait()
        started = time.monotonic()
        refusal, answers = people.command(COMMANDS[number % len(COMMANDS)], user=f"U{number:010}")
        assert not refusal
        return started, time.monotonic(), answers

    with ThreadPoolExecutor(BURST) as pool:
        return list(pool.map(send, range(BURST)))


def measure(transport):
    with tempfile.TemporaryDirectory() as name, FakeSlack() as slack, transport(slack) as people:
        project = open_demo(Path(name), slack, people)
        set_calendar(Path(name), now())
        with Replica(Path(name)) as replica:
            eventually(lambda: people.is_ready() and replica.logged("Ready to answer"), pause=0.2)
            lone = {text: [lone_answer(people, text) for _ in range(REPEATS)] for text in COMMANDS}
            lone |= {text: [lone_answer(people, text) for _ in range(REPEATS)] for text in WITHOUT_CHART}
            lone |= {text: [lone_answer(people, text)] for text in (f'note {now():%Y-%m-%d} "Sale"', "unnote 1")}
            due = next_runs(project)["weekly"][0]
            set_calendar(Path(name), due + timedelta(seconds=1))
            eventually(lambda: replica.logged("Started"))
            sent = burst(people)
            assert not replica.logged("Finished"), "the report's run ended before the burst did"
            eventually(lambda: all(answers for *_, answers in sent), pause=0.2)
    start = min(started for started, *_ in sent)
    acks = [acknowledged - started for started, acknowledged, _ in sent]
    print(f"\n{transport.__name__}\n  {'':<46}{'median':>9}{'slowest':>10}")
    show(f"Acknowledging {BURST} at once during a run", acks, ACK_TARGET)
    for text, times in lone.items():
        show(f"/daybreak {text}", times, ANSWER_TARGET)
    print(f"  All {BURST} were answered within {max(answers[0]['received'] for *_, answers in sent) - start:.1f} s.")
    return max(acks) < ACK_TARGET and max(map(max, lone.values())) < ANSWER_TARGET


def show(what, seconds, target):
    verdict = "within" if max(seconds) < target else "OVER"
    print(
        f"  {what:<46}{statistics.median(seconds) * 1e3:>6.0f} ms{max(seconds) * 1e3:>7.0f} ms  {verdict} {target:g} s"
    )


if __name__ == "__main__":
    sys.exit(not all([measure(SocketMode), measure(SignedHttp)]))
