import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
from distributed import Client, LocalCluster

from daybreak import api
from daybreak.analyses import workers
from daybreak.core.errors import DaybreakError
from tests.support.projects import write_project
from tests.support.sales import stores


@pytest.fixture
def pool_at_once(monkeypatch):
    monkeypatch.setattr(workers, "POOL_START_SECONDS", 0)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler on the loopback address, and two worker processes that nothing restarts."""
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as scheduler, Client(scheduler) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        options = ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        processes = [subprocess.Popen([*command, *options, "--local-directory", tmp_path]) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield scheduler.scheduler_address, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


def test_quick_work_stays_in_this_process():
    assert set(workers.run_tasks(lambda _: os.getpid(), range(50), count=50, scheduler=None)) == {os.getpid()}


def test_slow_work_moves_to_other_processes_in_order_and_a_few_tasks_at_a_time(pool_at_once):
    tasks = iter(range(1000))
    results = workers.run_tasks(lambda task: (task, os.getpid()), tasks, count=1000, scheduler=None)
    numbers, processes = zip(*(next(results) for _ in range(10)), strict=True)
    results.close()
    assert numbers == tuple(range(10))
    assert processes[0] == os.getpid() != processes[-1]
    assert next(tasks) <= 10 + 4 * os.cpu_count()


def test_a_local_worker_that_dies_is_reported(pool_at_once):
    here = os.getpid()
    with pytest.raises(DaybreakError, match="worker process died"):
        list(workers.run_tasks(lambda _: os.getpid() == here or os._exit(1), range(9), count=9, scheduler=None))


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(cluster, tmp_path):
    address, (victim, _) = cluster
    stores(24).to_csv(tmp_path / "sales.csv", index=False)
    config = write_project(tmp_path, f'dask_scheduler = "{address}"\n[metrics.sales]\nfile = "sales.csv"').config.file

    def kill_midway(done, total):
        if done == 2:
            victim.kill()

    options = {"by": "store", "model": "seasonal-naive"}
    on_cluster = api.forecast(stores(24), config=config, progress=kill_midway, **options)
    assert victim.wait() == -signal.SIGKILL
    pd.testing.assert_frame_equal(on_cluster, api.forecast(stores(24), **options))
    assert set(workers.run_tasks(lambda _: os.getpid(), range(3), count=3, scheduler=address)) == {cluster[1][1].pid}


def test_an_address_that_is_no_scheduler_names_the_setting():
    with pytest.raises(DaybreakError, match="dask_scheduler"):
        list(workers.run_tasks(abs, [1], count=1, scheduler="nonsense://127.0.0.1"))
