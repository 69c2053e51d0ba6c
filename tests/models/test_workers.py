import os
import signal
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib.externals import loky

from daybreak import api
from daybreak.analyses.fitting import pool_size, run_tasks
from daybreak.core.errors import DaybreakError
from tests.support.projects import write_project
from tests.support.sales import stores

CORES = joblib.cpu_count()
several_cores = pytest.mark.skipif(CORES < 2, reason="one core needs no pool")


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


@several_cores
def test_one_series_starts_no_pool_and_many_give_the_same_forecasts_in_one(monkeypatch):
    pools, start = [], loky.get_reusable_executor
    monkeypatch.setattr(loky, "get_reusable_executor", lambda size, **more: pools.append(size) or start(size, **more))
    sales, options = stores(40), {"by": "store", "model": "seasonal-naive"}
    last = sales[sales["store"] == "s9"]
    alone = api.forecast(last, **options)
    api.backtest(last, by="store", models="seasonal-naive", horizon=2, folds=12)
    assert not pools
    together = api.forecast(sales, **options)
    assert len(pools) == 1
    pd.testing.assert_frame_equal(together[together["store"] == "s9"].reset_index(drop=True), alone)


@several_cores
def test_a_pool_keeps_the_order_and_takes_a_bounded_number_of_tasks_ahead():
    count, ahead = 100 * CORES, 16 * CORES
    taken = []
    tasks = (taken.append(task) or task for task in range(count))
    for done, (task, process) in enumerate(run_tasks(lambda n: (n, os.getpid()), tasks, pool=CORES, scheduler=None)):
        assert task == done and process != os.getpid() and len(taken) <= done + ahead
    assert done == count - 1


@several_cores
def test_thousands_of_series_are_shared_with_another_process_and_keep_their_order_and_values():
    days, stores = pd.date_range("2025-01-01", periods=30), [f"s{number:04}" for number in range(3000)]
    sales = pd.MultiIndex.from_product([stores, days], names=["store", "date"]).to_frame(index=False)
    sales["value"] = np.random.default_rng(0).poisson(50, len(sales))
    assert pool_size(["default"], 3000) == 1 and pool_size(["default"], 1500) == 0

    halves = [api.forecast(half, by="store") for half in (sales[:45_000], sales[45_000:])]

    pd.testing.assert_frame_equal(api.forecast(sales, by="store"), pd.concat(halves, ignore_index=True))


@several_cores
def test_a_local_worker_that_dies_is_reported():
    with pytest.raises(DaybreakError, match="worker process died"):
        list(run_tasks(lambda _: os._exit(1), iter(range(9)), pool=CORES, scheduler=None))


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
    assert set(run_tasks(lambda _: os.getpid(), iter(range(3)), pool=0, scheduler=address)) == {cluster[1][1].pid}


def test_an_address_that_is_no_scheduler_names_the_setting():
    with pytest.raises(DaybreakError, match="dask_scheduler"):
        list(run_tasks(abs, iter([1]), pool=0, scheduler="nonsense://127.0.0.1"))
