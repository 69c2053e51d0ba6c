"""The CPU time of replaying 90 mornings of the demo. With --live, also whether 90 live runs announce the same."""

import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from daybreak.demo.project import write_demo
from daybreak.jobs.replay import replay
from daybreak.project import Project, now
from tests.support.live_runs import live_news

MORNINGS, TARGET_SECONDS = 90, 60

with tempfile.TemporaryDirectory() as folder:
    config = write_demo(Path(folder), now())
    project = Project.open(config)
    last, started = project.yesterday(), time.process_time()
    mornings = list(replay(project.config, "daily", last - timedelta(days=MORNINGS - 1), last))
    seconds, alerts = time.process_time() - started, sum(len(morning.alerts) for morning in mornings)
    print(f"{len(mornings)} mornings, {alerts} alerts, {seconds:.1f} s of CPU (target {TARGET_SECONDS})", flush=True)
    if "--live" in sys.argv:
        live = live_news(config, "daily", mornings)
        same = sum(news == [alert.text for alert in m.alerts] for m, (news, _) in zip(mornings, live, strict=True))
        print(f"Live runs announce the same on {same} of {len(mornings)} mornings")
