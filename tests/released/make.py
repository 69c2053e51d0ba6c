"""Makes this folder's files with the released code.

Copy the folder into a checkout of bb5b658, and there run `python -m tests.released.make`.
"""

import gzip
import json
import shutil
import sqlite3
import tempfile
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import time_machine

from daybreak import api
from tests.released.shop import day, open_shop
from tests.support.shops import morning_after
from tests.support.slack import FakeSlack
from tests.support.smtp import FakeSmtp

HERE = Path(__file__).parent
feedback = import_module(".pipeline.marks", "daybreak")  # where bb5b658 has it


def run_mornings(project, slack, smtp):
    """Returns the last run's result, and the timestamp of the post that announced the open incident."""
    for number in range(-29, 0):  # enough for the report to score its issued forecasts
        with time_machine.travel(morning_after(day(number))):
            api.run_report(project, "daily")
            for incident in api.status(project).incidents:
                feedback.mark(project, incident.id, "real" if incident.metric == "orders" else "expected", by="Ann")
    with time_machine.travel(morning_after(day(0))):
        feedback.mute(project, "visits", timedelta(days=7), by="Bob")
        feedback.note(project, "Trial page rebuilt", day(1), by="Ann", metrics=["trials"])
        slack.chaos, smtp.chaos = lambda method: "429", lambda address: "451 Try later"
        return api.run_report(project, "daily", wait=False), slack.posts()[-1]["ts"]


with tempfile.TemporaryDirectory() as name, FakeSlack() as slack, FakeSmtp(Path(name)) as smtp:
    project = open_shop(Path(name), slack, smtp)
    result, thread = run_mornings(project, slack, smtp)
    state = sqlite3.connect(project.folder() / "state.sqlite")
    state.execute("vacuum")
    (HERE / "state.sqlite.gz").write_bytes(gzip.compress(state.serialize()))
    shutil.copy(result.files[-1], HERE / "brief.json")
    (HERE / "slack.json").write_text(json.dumps({"thread": thread, "webhook_url": slack.webhook_url}) + "\n")
    shutil.make_archive(str(HERE / "templates"), "zip", HERE.parents[1] / "templates")
