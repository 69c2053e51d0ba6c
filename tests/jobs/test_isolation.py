import os
import signal
import threading

import pytest

from daybreak.core.errors import DaybreakError, InputError
from daybreak.jobs.worker import Interrupted, Worker
from daybreak.service.logs import log_as_json
from tests.support import chores
from tests.support.projects import write_project


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path, '[metrics.x]\nfile = "x.csv"\n[slack]\nbot_token = "xoxb-hush-hush"')


@pytest.fixture
def worker():
    with Worker(log_as_json) as worker:
        yield worker


def test_a_hang_or_a_crash_ends_the_child_and_the_next_call_gets_a_new_one(worker, project):
    first = worker.call(600, chores.process_id, project)
    assert worker.call(600, chores.process_id, project) == first
    with pytest.raises(DaybreakError, match=r"time limit of 0\.1 seconds"):
        worker.call(0.1, chores.hang, project)
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)
    with pytest.raises(DaybreakError, match=f"crashed .exit code -{signal.SIGKILL:d}"):
        worker.call(600, chores.die, project)
    assert worker.call(600, chores.process_id, project) != first


def test_errors_come_back_and_the_childs_log_holds_no_secret(project, capfd, worker):
    with pytest.raises(InputError, match="bad input"):
        worker.call(600, chores.fail, project, InputError("bad input"))
    with pytest.raises(DaybreakError, match="ValueError"):
        worker.call(600, chores.fail, project, ValueError("xoxb-hush-hush was refused"))
    log = capfd.readouterr().err
    assert "*** was refused" in log and "hush" not in log


def test_closing_interrupts_the_call_in_progress(worker, project):
    threading.Timer(0.1, worker.close).start()
    with pytest.raises(Interrupted):
        worker.call(600, chores.hang, project)
